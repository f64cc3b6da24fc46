"""What a served model costs on this side: the wait until the first request, and the memory.

python -m benchmarks.served [MODEL URL]

The first figure needs no real server. With one, a question over a table is asked for the second.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from tests.models.remote.fake_server import HANG, replying

RUNS = 9
GOAL = "What is the total revenue?"
COMMAND = [sys.executable, "-m", "onbelay", "run", GOAL, "-w", "examples/sales", "--no-stdin"]


def until_first_request(*options: str) -> tuple[float, float]:
    """Seconds on the clock and on the processor, until the model is asked."""
    with replying(HANG) as server:
        started = time.perf_counter()
        command = [*COMMAND, "-m", "openai:tiny", "--url", server.url, *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not server.requests:
                assert process.poll() is None
                time.sleep(0.005)
            seconds = (
                time.perf_counter() - started,
                sum(psutil.Process(process.pid).cpu_times()[:2]),
            )
            process.kill()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["ONBELAY_HOME"] = home
        for options in ((), ("--no-memory",)):
            clock, busy = zip(*(until_first_request(*options) for _ in range(RUNS)), strict=True)
            clock, busy = statistics.median(clock), statistics.median(busy)
            print(f"First request {options}: {clock:.2f} s ({busy:.2f} s of processor time)")
        if sys.argv[1:]:
            model, url = sys.argv[1:]
            process = subprocess.Popen([*COMMAND, "-m", model, "--url", url, "--no-memory"])
            print(f"Peak memory: {os.wait4(process.pid, 0)[2].ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
