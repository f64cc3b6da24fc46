"""Llama-style safetensors to a quantised GGUF, one tensor at a time and without torch."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from onbelay.models.catalogue.download import NotServed, Report, download
from onbelay.models.catalogue.entries import Recipe
from onbelay.models.gguf.engine import quantise

Kind = gguf.GGMLQuantizationType


def fetch_sources(recipe: Recipe, folder: Path, report: Report) -> None:
    def fetch(file: str) -> Path:
        return download(recipe.repository, file, folder, report)

    for file in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        fetch(file)
    with suppress(NotServed):
        fetch("chat_template.jinja")
    try:
        shards = set(_json(fetch("model.safetensors.index.json"))["weight_map"].values())
    except NotServed:
        shards = {"model.safetensors"}
    for shard in sorted(shards):
        fetch(shard)


def convert(recipe: Recipe, folder: Path, report: Report) -> Path:
    """Write a GGUF beside the sources in `folder`, and return its path."""
    exact, target = folder / "bfloat16.part", folder / "converted.part"
    try:
        _write_unquantised(recipe, folder, exact, report)
        report("quantising", 0, 1)
        quantise(exact, target, recipe.quantisation)
        report("quantising", 1, 1)
    finally:
        exact.unlink(missing_ok=True)
    with target.open("rb+") as written:
        os.fsync(written.fileno())
    return target


def _write_unquantised(recipe: Recipe, folder: Path, target: Path, report: Report) -> None:
    config = _json(folder / "config.json")
    writer = gguf.GGUFWriter(target, recipe.architecture)
    _describe_model(writer, recipe, config)
    _describe_vocabulary(writer, recipe, folder, config["vocab_size"])
    architecture = next(k for k, v in gguf.MODEL_ARCH_NAMES.items() if v == recipe.architecture)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    plan = []
    for path in sorted(folder.glob("*.safetensors")):
        for key, tensor in SafetensorsLocal(path).tensors.items():
            name = names.get_name(key, try_suffixes=(".weight",)) or key
            kind = Kind.F32 if len(tensor.shape) == 1 else Kind.BF16
            stored = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            writer.add_tensor_info(name, stored, np.dtype("uint8"), int(np.prod(stored)), kind)
            plan.append((tensor, name, kind))
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (tensor, name, kind) in enumerate(plan, 1):
            writer.write_tensor_data(_for_rope(_read_rows(tensor, kind), name, config))
            report("converting", done, len(plan))


def _read_rows(tensor: LocalTensor, kind: Kind) -> NDArray[np.uint8]:
    """As bytes, since numpy has no bfloat16."""
    rows = np.array(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    if (given := gguf.GGMLQuantizationType[tensor.dtype]) != kind:
        rows = gguf.quantize(gguf.dequantize(rows, given), kind)
    return rows.view(np.uint8)


def _for_rope(weights: NDArray[Any], name: str, config: dict[str, Any]) -> NDArray[Any]:
    """Transformers rotates the two halves of a head against each other; llama.cpp, neighbours."""
    if not name.endswith(("attn_q.weight", "attn_k.weight")):
        return weights
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    return weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _describe_model(writer: gguf.GGUFWriter, recipe: Recipe, config: dict[str, Any]) -> None:
    writer.add_name(recipe.repository)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _describe_vocabulary(writer: gguf.GGUFWriter, recipe: Recipe, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    texts = [f"[PAD{token}]" for token in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, token in tokenizer["model"]["vocab"].items():
        texts[token], kinds[token] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        texts[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(recipe.pre_tokenizer)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    template = folder / "chat_template.jinja"
    writer.add_chat_template(
        template.read_text(encoding="utf-8")
        if template.exists()
        else _json(folder / "tokenizer_config.json")["chat_template"]
    )


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
