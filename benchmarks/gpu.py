"""The decoder's speed against a bare `llama_decode` loop, which matters on a GPU.

python -m benchmarks.gpu

The weights are random, in the default model's shape and quantisation. Drafts are off.
"""

import statistics
import time

import gguf
import llama_cpp
import numpy as np

from onbelay import load_model
from onbelay.models.gguf import decoder
from onbelay.models.gguf.engine import quantise
from onbelay.models.model import ANY_TEXT, Message, Request
from tests.models.engine_source import CACHE
from tests.models.random_models import copy_vocabulary

WIDTH, INNER, LAYERS, HEADS, KV_HEADS, TOKENS, ROUNDS = 2048, 11008, 36, 16, 4, 200, 7
MESSAGES = [Message("user", "The wheel turns all day, and the stones grind the corn. " * 40)]
TEXT = {
    "type": "object",
    "properties": {"text": {"type": "string", "minLength": 9000}},
    "required": ["text"],
}


def weights():
    if (path := CACHE / "random-3b.gguf").exists():
        return path
    writer = gguf.GGUFWriter(large := path.with_suffix(".f16"), "llama")
    size = copy_vocabulary("llama-bpe", writer)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    keys = WIDTH * KV_HEADS // HEADS
    rows = {"attn_q": WIDTH, "attn_k": keys, "attn_v": keys, "attn_output": WIDTH}
    layer = {name: (n, WIDTH) for name, n in (rows | {"ffn_gate": INNER, "ffn_up": INNER}).items()}
    layer |= {"ffn_down": (WIDTH, INNER), "attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
    shapes = {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"token_embd": (size, WIDTH), "output": (size, WIDTH), "output_norm": (WIDTH,)}
    noise = np.random.default_rng(0).standard_normal(size * WIDTH + 1000, "f4").astype("f2") / 50
    for start, (name, shape) in enumerate(shapes.items()):
        tensor = noise[start : start + np.prod(shape)].reshape(shape)
        writer.add_tensor(f"{name}.weight", np.ones(shape, "f4") if "norm" in name else tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    quantise(large, path, "Q4_K_M")
    large.unlink()
    return path


def bare(model) -> float:
    """Tokens a second, each the best of the scores before it."""
    engine, prompt = model._engine, model.tokens(MESSAGES)
    model.forget()
    engine._read(0, prompt, lambda held: None)
    llama_cpp.llama_synchronize(engine._context)
    batch, token, started = engine._batch, prompt[-1], time.perf_counter()
    batch.n_tokens, batch.logits[0] = 1, True
    for place in range(len(prompt), len(prompt) + TOKENS):
        batch.token[0], batch.pos[0] = token, place
        assert llama_cpp.llama_decode(engine._context, batch) == 0
        row = llama_cpp.llama_get_logits_ith(engine._context, 0)
        token = int(np.ctypeslib.as_array(row, shape=(engine._width,)).argmax())
    return TOKENS / (time.perf_counter() - started)


def ours(model, request) -> float:
    """From the first token that is written to the last."""
    model.forget()
    seen = []

    def watch(progress):
        if progress.phase == "writing":
            seen.append((progress.done, time.perf_counter()))

    model.complete(Request(MESSAGES, request[0], TOKENS, pattern=request[1], watch=watch))
    return (seen[-1][0] - seen[0][0]) / (seen[-1][1] - seen[0][1])


def main() -> None:
    decoder.copied_on = lambda *_: []
    decoder.MOST_LOOP_BREAKS = TOKENS
    with load_model(weights()) as model:
        sides = {"bare": bare}
        sides["JSON"] = lambda model: ours(model, (TEXT, None))
        sides["plain text"] = lambda model: ours(model, ({}, ANY_TEXT))
        rounds = [{name: side(model) for name, side in sides.items()} for _ in range(ROUNDS)]
        speeds = {name: statistics.median(one[name] for one in rounds) for name in sides}
        print(f"On a GPU: {model._engine.on_gpu}")
        for name, speed in speeds.items():
            print(f"{name}: {speed:.1f} tokens a second, {speed / speeds['bare']:.0%} of bare")


if __name__ == "__main__":
    main()
