"""Text to unit vectors, with a MiniLM on this machine."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onbelay.memory.notes import RecallError
from onbelay.memory.shelf import Vectors

_MOST_TOKENS = 256

# ONNX Runtime would report to Microsoft, on Linux too. It reads this once, as it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Embedder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        try:
            tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
            tokenizer.truncation, tokenizer.padding = Truncation(_MOST_TOKENS), None
            self._tokenizer = tokenizer.compile()
            graph = next(folder.glob("*.onnx"), None)
            self._encode = _onnx(graph) if graph else _Bert(folder)
        except Exception as error:  # neither library has a base class for its errors
            raise RecallError(
                f"The embedder in {folder} is damaged ({error}). Remove it with `onbelay models "
                f"rm {folder.name}`, and fetch it again."
            ) from None

    def __call__(self, texts: Sequence[str]) -> Vectors:
        """One at a time: in a quantised batch, each vector would depend on its neighbours."""
        tokens = (self._tokenizer.encode(text[: _MOST_TOKENS * 16]).ids for text in texts)
        means = np.array([self._encode(ids).mean(axis=0) for ids in tokens], np.float32)
        units: Vectors = means / np.linalg.norm(means, axis=1, keepdims=True)
        return units


def _onnx(graph: Path) -> Callable[[list[int]], Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1  # it runs beside the model, whose threads must not wait
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def encode(tokens: list[int]) -> Any:
        ids = np.array([tokens], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, inputs)[0][0]

    return encode


class _Bert:
    """The same network from its publisher's safetensors, for a model with no ONNX file."""

    def __init__(self, folder: Path) -> None:
        from safetensors.numpy import load_file

        self._weights = load_file(folder / "model.safetensors")
        self._config = json.loads((folder / "config.json").read_bytes())

    def __call__(self, tokens: list[int]) -> Any:
        rows: dict[str, Any] = {"word": tokens, "position": slice(len(tokens)), "token_type": 0}
        x = sum(self._weights[f"embeddings.{k}_embeddings.weight"][at] for k, at in rows.items())
        x = self._norm(x, "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            x = self._joined(x, self._attend(x, layer), f"{layer}.attention.output")
            wide = self._dense(x, f"{layer}.intermediate.dense")
            gelu = wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))) / 2
            x = self._joined(x, gelu, f"{layer}.output")
        return x

    def _attend(self, x: Any, layer: str) -> Any:
        heads = (len(x), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(x, f"{layer}.attention.self.{part}").reshape(heads).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        return (odds / odds.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(len(x), -1)

    def _joined(self, x: Any, update: Any, name: str) -> Any:
        return self._norm(x + self._dense(update, f"{name}.dense"), name)

    def _dense(self, x: Any, name: str) -> Any:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, x: Any, name: str) -> Any:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return x * scale + shift
