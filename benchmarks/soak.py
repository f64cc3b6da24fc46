"""Many scripted runs in one process, with failing, slow and oversized tools.

python -m benchmarks.soak [RUNS]
"""

import sys
import tempfile
import threading
import time

import psutil

from onbelay import Agent, ScriptedModel, tool
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.journal.lease import Lease
from tests.scripts import answer, call


def fail() -> str:
    raise RuntimeError("It broke.")


def dawdle() -> str:
    time.sleep(0.05)
    return "late"


def flood() -> str:
    return "A line of it.\n" * 5000


def timed(owner, name, spent):
    plain = getattr(owner, name)

    def measured(*arguments):
        started = time.perf_counter()
        try:
            return plain(*arguments)
        finally:
            spent[0] += time.perf_counter() - started

    setattr(owner, name, measured)


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 10_000
    process, spent, opening, steps = psutil.Process(), [0.0], [0.0], 0
    timed(Lease, "append", spent)
    timed(ExchangeLog, "take", spent)
    timed(Lease, "__enter__", opening)
    timed(Lease, "__exit__", opening)
    tools = [fail, tool(dawdle, timeout=0.001), flood]
    scripts = [[call(name), answer()] for name in ("fail", "flood", "dawdle", "missing")]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        agents = [Agent(ScriptedModel(script), tools, folder, home=home) for script in scripts]
        for number in range(1, runs + 1):
            result = agents[number % len(agents)].run("Do the job.")
            assert result.status == "done", result
            steps += result.steps
            if number % (runs // 10) == 0:
                time.sleep(0.2)  # for the last slow tool
                print(
                    f"{number} runs: {process.memory_info().rss / 1e6:.1f} MB, "
                    f"{threading.active_count()} threads, {process.num_fds()} open files, "
                    f"{1000 * spent[0] / steps:.2f} ms of journalling a step, "
                    f"{1000 * opening[0] / (runs // 10):.1f} ms a run to open and close the journal"
                )
                spent[0], opening[0], steps = 0.0, 0.0, 0


if __name__ == "__main__":
    main()
