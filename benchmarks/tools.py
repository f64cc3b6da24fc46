"""What a call to the sandbox costs, with no model.

python -m benchmarks.tools
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onbelay import Agent, Sandbox, ScriptedModel
from onbelay.tools.access.sandbox_settings import BACKENDS
from onbelay.tools.sandbox.confinement.choice import self_test


def sandbox(work: Path) -> None:
    """A whole direct call (journal, copy, start, comparison) in a workspace of 20 files."""
    for number in range(20):
        (work / f"{number}.txt").write_text("some text\n" * 1000)
    for backend in (name for name in BACKENDS if self_test(name) is None):
        agent = Agent(ScriptedModel([]), workspace=work, sandbox=Sandbox(backend=backend))
        times = []
        for _ in range(31):
            started = time.perf_counter()
            assert agent.call("run_python", {"code": "print(1)"}).result().answer == "1"
            times.append(1000 * (time.perf_counter() - started))
        print(f"{backend}: median {statistics.median(times):.0f} ms a call")


def write_gigabyte(path: Path) -> None:
    chance = random.Random(0)
    tails = [
        f",2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02},{chance.choice('NESW')},"
        f"customer {chance.randrange(10**6)},{chance.randrange(10**6) / 100}\n"
        for _ in range(100_000)
    ]
    with path.open("w") as file:
        file.write("id,day,region,customer,amount\n")
        rows = 0
        while file.tell() < 10**9:
            file.writelines(f"{number}{tail}" for number, tail in enumerate(tails, rows))
            rows += len(tails)


def command(*arguments: object) -> tuple[float, int]:
    """The seconds and the peak memory in MB."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "onbelay", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.stderr.read()
    return time.perf_counter() - started, usage.ru_maxrss // 1000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ONBELAY_HOME"] = f"{folder}/home"
        Path(folder, "work").mkdir()
        sandbox(Path(folder, "work"))
