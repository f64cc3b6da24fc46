"""Generate from random weights under random schemas, and count what is not valid.

python -m benchmarks.validity [GENERATIONS]
"""

import sys
from collections import Counter

from onbelay import load_model
from tests.models.random_models import random_model
from tests.models.random_schemas import verdict

VOCABULARIES = ["llama-spm", "phi-3", "llama-bpe", "qwen2"]


def main() -> None:
    each = int(sys.argv[1] if sys.argv[1:] else 1000) // len(VOCABULARIES)
    total: Counter[str] = Counter()
    for index, vocabulary in enumerate(VOCABULARIES):
        with load_model(random_model(vocabulary)) as model:
            found = Counter(
                verdict(model, seed) for seed in range(index * each, (index + 1) * each)
            )
        print(vocabulary, dict(found), flush=True)
        total += found
    faults = total.total() - total["valid"] - total["cut"] - total["refused"]
    print(f"{total.total()} generations, {total['valid']} valid, {faults} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
