"""A publisher's safetensors become a GGUF with the same weights."""

import json

import gguf
import numpy as np
import pytest

from onbelay.models.catalogue.convert import convert
from onbelay.models.catalogue.entries import Recipe

WIDTH, HEADS = 32, 4
CONFIG = {
    "vocab_size": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "hidden_size": WIDTH,
    "intermediate_size": 64,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
    "bos_token_id": 0,
    "eos_token_id": 1,
}


def write_safetensors(path, tensors, kind):
    header, data = {}, b""
    for name, weights in tensors.items():
        stored = gguf.quantize(weights, gguf.GGMLQuantizationType[kind]).tobytes()
        span = [len(data), len(data) + len(stored)]
        header[name] = {"dtype": kind, "shape": weights.shape, "data_offsets": span}
        data += stored
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize("kind", ["BF16", "F16", "F32"])
def test_weights_keep_their_values_and_a_heads_halves_are_interleaved(tmp_path, kind):
    norm = np.arange(WIDTH, dtype=np.float32)
    query = norm.repeat(WIDTH).reshape(WIDTH, WIDTH)  # each row holds its own number
    tensors = {"model.norm.weight": norm, "model.layers.0.self_attn.q_proj.weight": query}
    write_safetensors(tmp_path / "model.safetensors", tensors, kind)
    vocabulary = {"model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}, "added_tokens": []}
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (tmp_path / "tokenizer.json").write_text(json.dumps(vocabulary))
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    path = convert(Recipe("owner/repo", "llama", "smollm", "F16"), tmp_path, lambda *_: None)
    made = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}
    assert made["output_norm.weight"].tolist() == norm.tolist()
    assert made["blk.0.attn_q.weight"][:8, 0].tolist() == [0, 4, 1, 5, 2, 6, 3, 7]
