"""Real tasks through our engine, and the same prompts and grammars through llama-server.

python -m benchmarks.speed LLAMA_SERVER [--every N] [--threads N] [--model M] [-- SERVER_OPTION...]

The two take turns at each task. Reading a fixed prefix for the first time counts for neither.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from statistics import median, quantiles
from unittest.mock import patch
from urllib.request import urlopen

from benchmarks.versions import timed
from onbelay import Agent, load_model
from onbelay.models.catalogue.entries import DEFAULT_MODEL
from onbelay.models.loading import usable_cores
from onbelay.models.model import ANY_TEXT, TEXT, Message, Request
from onbelay.runtime.evals.suite.built_in import built_in
from onbelay.runtime.evals.trials import task_trial


@contextmanager
def serving(program, gguf, threads, options):
    """llama-server's address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", gguf, "--port", str(port), "-t", str(threads), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            else:
                sys.exit("llama-server did not start.")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def ours(model, task):
    """The requests of each call to the model, with its seconds."""
    calls, original = [], model.candidates

    def candidates(requests):
        spent, started = Counter(), time.perf_counter()
        with timed(spent, "warming", (model._engine, "save_prefix")):
            replies = original(requests)
        calls.append((requests, time.perf_counter() - started - spent["warming"]))
        return replies

    with patch.object(model, "candidates", candidates):
        task_trial(task, 0).attempt(partial(Agent, model))
    return calls


def theirs(served, requests, known):
    fixed = tuple(requests[0].messages[: requests[0].fixed])
    if fixed[0].role == "system" and fixed not in known:
        known.add(fixed)
        served.complete(Request([*fixed, Message("user", "a")], TEXT, 1, pattern=ANY_TEXT))
    started = time.perf_counter()
    served.candidates([replace(request, watch=lambda _: None) for request in requests])
    return time.perf_counter() - started


def spread(values):
    low, _, high = quantiles(values, method="inclusive") if values[1:] else list(values) * 3
    return f"{median(values):.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("server")
    parser.add_argument("options", nargs="*")
    parser.add_argument(
        "--every", type=int, default=2, help="Take every Nth task of the dev split."
    )
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--model", default=DEFAULT_MODEL)
    given = parser.parse_intermixed_args()
    tasks, every, steps, known = [], [], [], set()
    with load_model(given.model, threads=given.threads) as model:
        options = ["-c", str(model.context), "-np", "1", "-fa", "on", *given.options]
        with (
            serving(given.server, model.path, given.threads, options) as url,
            load_model(f"openai:{model.path.stem}", url=url) as served,
        ):
            for task in [task for task in built_in(0) if task.split == "dev"][:: given.every]:
                calls = ours(model, task)
                pairs = [(seconds, theirs(served, requests, known)) for requests, seconds in calls]
                tasks.append(tuple(map(sum, zip(*pairs, strict=True))))
                every += pairs
                steps += [
                    p for p, (r, _) in zip(pairs, calls, strict=True) if r[0].decision is not None
                ]
                print(task.id, json.dumps([pairs, len(steps)]), file=sys.stderr, flush=True)
    for title, pairs in (
        ("A task", tasks),
        ("A call to the model", every),
        ("A step in action JSON", steps),
    ):
        if pairs:
            own, other = zip(*pairs, strict=True)
            ratios = [b / a for a, b in pairs]
            print(
                f"{title}, {len(pairs)} times. Median (quartiles): ours {spread(own)} s,", end=" "
            )
            print(f"llama-server {spread(other)} s, {spread(ratios)} times ours")


if __name__ == "__main__":
    main()
