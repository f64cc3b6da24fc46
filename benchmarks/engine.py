"""What the engine's settings cost, at the start of the window and deep in it.

python -m benchmarks.engine [MODEL]

Filling the window takes minutes, so this uses a copy of the model with only its first layers.
"""

import sys
import tempfile
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

from onbelay.models.catalogue.entries import DEFAULT_MODEL
from onbelay.models.catalogue.store import pull
from onbelay.models.gguf.engine import CPU_BATCH
from onbelay.models.loading import usable_cores

LAYERS, DEPTHS, PASSES = 3, (256, 2304), (1, 2, 3, 4, 8)
Q8_0 = llama_cpp.GGML_TYPE_Q8_0
SETTINGS = {
    "as shipped": {},
    "batch 32": {"n_ubatch": 32},
    "batch 64": {"n_ubatch": 64},
    "batch 256": {"n_ubatch": 256},
    "no flash attention": {"flash_attn": False},
    "KV in Q8_0": {"type_k": Q8_0, "type_v": Q8_0},
    "half the threads": dict.fromkeys(("n_threads", "n_threads_batch"), usable_cores() // 2 or 1),
}


def shortened(source: Path, target: Path) -> None:
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, reader.fields["general.architecture"].contents())
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.", "tokenizer.")):
            sizes = {"block_count": LAYERS, "vocab_size": 32}
            value = sizes.get(name.rpartition(".")[2], field.contents())
            writer.add_key_value(name, value, field.types[0])
    writer.add_tokenizer_model("none")
    for tensor in reader.tensors:
        parts = tensor.name.split(".")
        if parts[0] != "blk" or int(parts[1]) < LAYERS:
            data = tensor.data[:32] if parts[0] in ("token_embd", "output") else tensor.data
            writer.add_tensor(tensor.name, np.array(data), raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def milliseconds(engine, depth: int, count: int, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        engine.n_tokens, started = depth, time.perf_counter()
        engine.eval([n % 32 for n in range(count)])
        times.append(time.perf_counter() - started)
    return min(times) * 1000


def main() -> None:
    shipped = {"n_ctx": 4096, "n_ubatch": CPU_BATCH, "flash_attn": True, "verbose": False}
    shipped |= dict.fromkeys(("n_threads", "n_threads_batch"), usable_cores())
    print(f"ms for {LAYERS} layers: a token of a prompt, then passes of {PASSES} tokens")
    with tempfile.TemporaryDirectory() as folder:
        shortened(pull(sys.argv[1] if sys.argv[1:] else DEFAULT_MODEL), path := Path(folder, "m"))
        for name, changes in SETTINGS.items():
            engine = llama_cpp.Llama(str(path), **shipped | changes)
            for depth in DEPTHS:
                engine.n_tokens = 0
                engine.eval([n % 32 for n in range(depth)])
                reading = milliseconds(engine, depth, 256, 2) / 256
                passes = (f"{milliseconds(engine, depth, count, 9):6.1f}" for count in PASSES)
                print(f"{name:20} at {depth:4}: {reading:5.2f} ", *passes, flush=True)
            engine.close()


if __name__ == "__main__":
    main()
