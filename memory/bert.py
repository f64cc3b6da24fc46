"""A BERT from its publisher's safetensors, run by llama.cpp, for a model with no ONNX file."""

import atexit
import json
import os
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

_LAYER = {
    "attention.self.query": "attn_q",
    "attention.self.key": "attn_k",
    "attention.self.value": "attn_v",
    "attention.output.dense": "attn_output",
    "attention.output.LayerNorm": "attn_output_norm",
    "intermediate.dense": "ffn_up",
    "output.dense": "ffn_down",
    "output.LayerNorm": "layer_output_norm",
}
_EMBEDDINGS = {
    "word_embeddings": "token_embd",
    "position_embeddings": "position_embd",
    "token_type_embeddings": "token_types",
    "LayerNorm": "token_embd_norm",
}


class Bert:
    """It takes tokens, so its GGUF needs no vocabulary."""

    def __init__(self, folder: Path, most_tokens: int) -> None:
        from llama_cpp import LLAMA_POOLING_TYPE_NONE
        from llama_cpp._internals import LlamaBatch, LlamaContext, LlamaModel
        from llama_cpp._logger import set_verbose
        from llama_cpp.llama_cpp import llama_context_default_params, llama_model_default_params

        set_verbose(False)
        on_cpu, options = llama_model_default_params(), llama_context_default_params()
        on_cpu.n_gpu_layers = 0
        options.embeddings, options.pooling_type = True, LLAMA_POOLING_TYPE_NONE
        options.n_ctx = options.n_batch = options.n_ubatch = most_tokens
        options.n_threads = options.n_threads_batch = 1  # the model's threads must not wait
        self._model = LlamaModel(path_model=str(_gguf(folder)), params=on_cpu, verbose=False)
        self._context = LlamaContext(model=self._model, params=options, verbose=False)
        self._batch = LlamaBatch(n_tokens=most_tokens, embd=0, n_seq_max=1, verbose=False)
        self._turn = threading.Lock()

    def __call__(self, tokens: list[int]) -> Any:
        with self._turn:
            self._batch.set_batch(tokens, 0, logits_all=True)
            self._context.decode(self._batch)
            shape = len(tokens), self._model.n_embd()
            return np.ctypeslib.as_array(self._context.get_embeddings(), shape).copy()


def _gguf(folder: Path) -> Path:
    """Made once, beside the weights or, if that folder cannot be written, for this process."""
    if (target := folder / "model.gguf").exists():
        return target
    scratch = Path(tempfile.mkdtemp(dir=folder if os.access(folder, os.W_OK) else None))
    _convert(folder, made := scratch / "model.gguf")
    if scratch.parent != folder:
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        return made
    made.replace(target)
    scratch.rmdir()
    return target


def _convert(folder: Path, target: Path) -> None:
    import gguf
    from gguf.utility import SafetensorsLocal

    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "bert")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_pooling_type(gguf.PoolingType.NONE)
    writer.add_causal_attention(False)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_token_type_count(config["type_vocab_size"])
    names = {f"embeddings.{theirs}": ours for theirs, ours in _EMBEDDINGS.items()}
    for n in range(config["num_hidden_layers"]):
        names |= {
            f"encoder.layer.{n}.{theirs}": f"blk.{n}.{ours}" for theirs, ours in _LAYER.items()
        }
    for name, tensor in SafetensorsLocal(folder / "model.safetensors").tensors.items():
        part, _, kind = name.rpartition(".")
        if part in names:
            weights = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype])
            stored = weights.astype("f2" if names[part] == "token_embd" else "f4")
            writer.add_tensor(f"{names[part]}.{kind}", np.asarray(stored).reshape(tensor.shape))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
