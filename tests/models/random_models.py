"""Tiny GGUF files with random weights: they know no JSON, so all validity is the decoder's."""

import gguf
import numpy as np

from tests.models.engine_source import CACHE, samples

WIDTH = 64
PLAIN_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def random_model(vocabulary, architecture="llama"):
    path = CACHE / f"random-{architecture}-{vocabulary}.gguf"
    if path.exists():
        return path
    source = gguf.GGUFReader(samples() / f"ggml-vocab-{vocabulary}.gguf")
    writer = gguf.GGUFWriter(path.with_suffix(".part"), architecture)
    for name, field in source.fields.items():
        if name.startswith("tokenizer.ggml."):
            item_type = field.types[1] if field.types[1:] else None
            writer.add_key_value(name, field.contents(), field.types[0], item_type)
    writer.add_chat_template(PLAIN_TEMPLATE)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    size = len(source.fields["tokenizer.ggml.tokens"].data)
    shapes = {
        "token_embd.weight": (size, WIDTH),
        "output.weight": (size, WIDTH),
        "output_norm.weight": (WIDTH,),
        "blk.0.attn_norm.weight": (WIDTH,),
        **(_attention(writer) if architecture == "llama" else _recurrence(writer)),
    }
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = random.normal(size=shape, scale=0.3).astype(np.float32)
        weights = np.ones_like(weights) if "norm" in name else weights
        writer.add_tensor(name, -abs(weights) if name.endswith("ssm_a") else weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.with_suffix(".part").rename(path)


def _attention(writer):
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    return {f"blk.0.{name}.weight": (WIDTH, WIDTH) for name in square} | {
        "blk.0.ffn_norm.weight": (WIDTH,)
    }


def _recurrence(writer):
    inner, state, kernel, rank = 2 * WIDTH, 16, 4, 4
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_time_step_rank(rank)
    return {
        "blk.0.ssm_in.weight": (2 * inner, WIDTH),
        "blk.0.ssm_conv1d.weight": (inner, kernel),
        "blk.0.ssm_conv1d.bias": (inner,),
        "blk.0.ssm_x.weight": (rank + 2 * state, inner),
        "blk.0.ssm_dt.weight": (inner, rank),
        "blk.0.ssm_dt.bias": (inner,),
        "blk.0.ssm_a": (inner, state),
        "blk.0.ssm_d": (inner,),
        "blk.0.ssm_out.weight": (WIDTH, inner),
    }
