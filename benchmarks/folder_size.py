"""What a large folder adds to a question, outside the model.

python -m benchmarks.folder_size [FILES]

The question names no file, and only the last file has its answer. A stub stands in for the model.
Each run is a new process, and the files are in the system's cache.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onbelay import Agent
from tests.scripts import Actor

ROUNDS = 3
GOAL = "What is the rent for the zeppelin hangar?"
FACT = "The rent for the zeppelin hangar is 4417."
MOMENTS = ("first request", "first request with content", "end")


class Stub(Actor):
    def __init__(self) -> None:
        super().__init__(intent="search_files.", read="4417", reply="I do not know.")
        self.moments: dict[str, tuple[float, float]] = {}

    def note(self, moment: str) -> None:
        self.moments.setdefault(moment, (time.perf_counter(), time.process_time()))

    def complete(self, request):
        self.note(MOMENTS[0])
        if any(FACT in message.content for message in request.messages):
            self.note(MOMENTS[1])
        return super().complete(request)


def fill(folder: Path, count: int) -> None:
    """Notes of 80 words, 50 to a folder. About one in eight has the word "rent"."""
    chance = random.Random(0)
    words = ["rent", *("".join(chance.choices("aeioubdklmnst", k=6)) for _ in range(600))]
    for number in range(count):
        file = folder / f"box{number // 2500:03}/folder{number // 50:04}/note{number:06}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(FACT if number == count - 1 else " ".join(chance.choices(words, k=80)))


def ask(folder: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        (model := Stub()).note("start")
        Agent(model, workspace=folder, home=home).run(GOAL)
        model.note(MOMENTS[2])
    wall, cpu = model.moments.pop("start")
    print(json.dumps({name: (at[0] - wall, at[1] - cpu) for name, at in model.moments.items()}))


def measure(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), count)
        command = [sys.executable, "-m", "benchmarks.folder_size", "--ask", folder]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS + 1)][1:]
    for moment in MOMENTS:
        if times := [run[moment] for run in runs if moment in run]:
            wall, cpu = map(statistics.median, zip(*times, strict=True))
            print(f"{count:>9,} files, {moment}: {wall:.2f} s ({cpu:.2f} s of CPU)")
        else:
            print(f"{count:>9,} files, {moment}: never")


def main() -> None:
    if sys.argv[1:2] == ["--ask"]:
        ask(sys.argv[2])
    else:
        measure(10)
        measure(int(sys.argv[1]) if sys.argv[1:] else 100_000)


if __name__ == "__main__":
    main()
