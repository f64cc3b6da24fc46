"""The time to change one line in a file of 5,000 lines, against one of 50.

python -m benchmarks.edit_size [MODEL]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from onbelay import Agent, load_model

ROUNDS = 3


def seconds(model, home: Path, lines: int, pump: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        text = "".join(f"pump_{n}_speed = {1000 + n}\n" for n in range(lines))
        (file := Path(name, "pumps.conf")).write_text(text)
        model.forget()
        started = time.perf_counter()
        Agent(model, workspace=name, home=home).run(f"Set the speed of pump {pump} to 870.")
        taken = time.perf_counter() - started
        if file.read_text() != text.replace(f"= {1000 + pump}\n", "= 870\n"):
            sys.exit(f"The edit in {lines} lines came out wrong.")
        return taken


def main() -> None:
    with load_model(*sys.argv[1:2]) as model, tempfile.TemporaryDirectory() as home:
        seconds(model, Path(home), 50, 20)  # it fills the cache of examples
        pairs = [[seconds(model, Path(home), n, 21 + i) for n in (50, 5000)] for i in range(ROUNDS)]
    short, long = map(statistics.median, zip(*pairs, strict=True))
    print(f"50 lines: {short:.1f} s. 5,000 lines: {long:.1f} s, {long / short:.2f} times as long.")


if __name__ == "__main__":
    main()
