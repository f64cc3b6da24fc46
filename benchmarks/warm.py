"""What staying warm and batching save, on the default model.

python -m benchmarks.warm [commands] [candidates] [items] [--threads N]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from onbelay import load_model
from onbelay.models.grammar.schema import record
from onbelay.models.loading import usable_cores
from onbelay.models.model import ANY_TEXT, CANDIDATE_TEMPERATURE, TEXT, Message, Request

EXAMPLES = Path(__file__).parents[1] / "examples"
REPORT = (EXAMPLES / "report" / "report.txt").read_text()
QUESTIONS = ["In report.txt, what caused the delays?", "What does report.txt advise for winter?"]


def command(*arguments):
    """Its result, its seconds and its peak memory in MB."""
    started = time.perf_counter()
    given = [sys.executable, "-m", "onbelay", *map(str, arguments)]
    with subprocess.Popen(given, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        peak = os.wait4(process.pid, 0)[2].ru_maxrss >> 10
    return json.loads(output or "{}"), time.perf_counter() - started, peak


def commands(threads):
    """The first command also fills the prefix cache, if it is empty."""
    with tempfile.TemporaryDirectory() as work:
        os.environ["XDG_RUNTIME_DIR"] = work
        shutil.copytree(EXAMPLES / "report", folder := Path(work, "report"))
        runs = {
            "Without --keep-alive, and with --no-memory": [QUESTIONS[0], "--no-memory"],
            "A first question with --keep-alive": [QUESTIONS[0], "--keep-alive", 60],
            "A second question": [QUESTIONS[1], "--keep-alive", 60],
        }
        for title, given in runs.items():
            result, seconds, peak = command(
                "run", *given, "-w", folder, "--json", "--threads", threads
            )
            usage = result["usage"]
            share = usage["seconds"] / seconds
            print(f"{title}: {seconds:.1f} s, {share:.0%} in the model,", end=" ")
            print(f"{usage['read']} tokens read, {peak} MB. {result['answer']}", flush=True)
        command("models", "stop")


def compared(title, threads, slow, quick):
    with load_model(threads=threads) as model:
        model.generate("Is ice cold?", bool)
        pairs = []
        for _ in range(3):
            pairs.append([])
            for work in (slow, quick):
                model.forget()
                started = time.perf_counter()
                work(model)
                pairs[-1].append(time.perf_counter() - started)
    one, other = map(median, zip(*pairs, strict=True))
    print(f"{title}: {one:.1f} s and {other:.1f} s, {median(a / b for a, b in pairs):.2f} times")


def candidates(threads):
    asked = [Message("user", f"{REPORT[:1000]}\n\nIn one sentence: {QUESTIONS[0]}")]
    four = [Request(asked, TEXT, 40, CANDIDATE_TEMPERATURE, n, pattern=ANY_TEXT) for n in range(4)]
    compared(
        "Four candidates and one",
        threads,
        lambda model: model.candidates(four),
        lambda model: model.candidates(four[:1]),
    )


def items(threads):
    schema = record({"topic": TEXT, "summary": TEXT})
    system = Message("system", "Give the topic of the text, and a summary of ten words.")
    texts = [line[:200] for line in REPORT.split("\n\n") if line[100:]][:4]
    four = [Request([system, Message("user", text)], schema, 250) for text in texts]
    compared(
        f"{len(four)} items of a map, one by one and together",
        threads,
        lambda model: [model.complete(request) for request in four],
        lambda model: model.candidates(four),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measures", nargs="*")
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    for measure in (commands, candidates, items):
        if measure.__name__ in (options.measures or [measure.__name__]):
            measure(options.threads)
