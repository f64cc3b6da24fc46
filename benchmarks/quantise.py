"""How far the default model's file, and a Q4_K_M made from its Q8_0, stray from that Q8_0.

python -m benchmarks.quantise FOLDER

The files stay in FOLDER, for `onbelay eval`.
"""

import ctypes
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import llama_cpp
import numpy as np

from onbelay import load_model
from onbelay.models.catalogue.convert import convert, fetch_sources
from onbelay.models.catalogue.entries import CATALOGUE, DEFAULT_MODEL
from onbelay.models.gguf.engine import Pass
from onbelay.models.model import Message

TOKENS = 640


def log_odds(name):
    """For each next token of a report and a table."""
    examples, rows = Path(__file__).parents[1] / "examples", []
    text = "".join(
        (examples / file).read_text() for file in ("report/report.txt", "sales/sales.csv")
    )
    with load_model(name) as model:
        tokens = model.tokens([Message("user", text[:4000])])[:TOKENS]
        started = time.perf_counter()
        for end in range(1, TOKENS, 32):
            scored = Pass(0, tokens[:end], tokens[end : end + 31])
            rows += model._engine.logits([scored], lambda _: None)[0]
        middle = time.perf_counter()
        for end in range(1, 17):
            model._engine.logits([Pass(1, tokens[:end])], lambda _: None)
        speeds = TOKENS / (middle - started), 16 / (time.perf_counter() - middle)
    print("{}: {:.1f} tokens a second scored, {:.1f} written".format(Path(name).name, *speeds))
    scores = np.array(rows)
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    recipe = replace(CATALOGUE[DEFAULT_MODEL].recipe, quantisation="Q8_0")
    fetch_sources(recipe, folder, lambda *_: None)
    larger = convert(recipe, folder, lambda *_: None).replace(folder / "Q8_0.gguf")
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype, options.allow_requantize = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M, True
    names = map(os.fsencode, (larger, folder / "Q4_K_M.gguf"))
    assert llama_cpp.llama_model_quantize(*names, ctypes.byref(options)) == 0
    exact = log_odds(larger)
    for name in (folder / "Q4_K_M.gguf", DEFAULT_MODEL):
        rough = log_odds(name)
        divergence = (np.exp(exact) * (exact - rough)).sum(axis=1).mean()
        same = (exact.argmax(axis=1) == rough.argmax(axis=1)).mean()
        print(f"  KL divergence {divergence:.3f}, the same best token at {same:.1%}")


if __name__ == "__main__":
    main()
