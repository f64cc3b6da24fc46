"""Text to unit vectors, with a MiniLM on this machine."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onbelay.memory.bert import Bert
from onbelay.memory.notes import RecallError
from onbelay.memory.store import Vectors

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
            self._encode = _onnx(graph) if graph else Bert(folder, _MOST_TOKENS)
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
