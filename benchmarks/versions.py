"""Seconds for each right answer, of this version and of others, on the same tasks in turn.

python -m benchmarks.versions TASKS.py RESULTS.jsonl SET... [--old FOLDER] [--smolagents KIND URL]

TASKS.py has `interleaved(sets)`, which gives (set, name, task), and `trial(model, task, seed, home,
seconds)`, which gives a record with `right` and `seconds`. FOLDER holds another release, from
`pip install --target`. KIND is `code` or `tools`, and URL is llama-server's. Repeat the command to
resume it. All sides count as warm: loading, and reading a fixed prefix for the first time, are left
out of their times.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def timed(spent, key, *methods):
    def wrap(original):
        def wrapper(*arguments, **options):
            started = time.perf_counter()
            try:
                return original(*arguments, **options)
            finally:
                spent[key] += time.perf_counter() - started

        return wrapper

    with ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(patch.object(owner, name, wrap(getattr(owner, name))))
        yield


def our_split(stack, model, spent):
    from onbelay.models.gguf.reply import Reply
    from onbelay.models.grammar.compiler import Grammars

    def candidates(requests, original=model.candidates):
        replies = original(requests)
        spent["reading"] += sum(reply.reading_seconds for reply in replies)
        return replies

    stack.enter_context(patch.object(model, "candidates", candidates))
    stack.enter_context(timed(spent, "model", (model, "candidates")))
    grammar = [(Grammars, "matcher"), (Reply, "allowed"), (Reply, "add_forced")]
    stack.enter_context(timed(spent, "grammar", *grammar))


def work(given, tasks):
    """One side, in a process of its own. Each line of its input is the number of a task."""
    import onbelay

    spent, chosen = Counter(), tasks.interleaved(given.sets)
    home = given.results.with_suffix(f".{given.side}")
    with ExitStack() as stack:
        answers = stack.enter_context(os.fdopen(os.dup(1), "w", buffering=1))
        os.dup2(2, 1)
        model = stack.enter_context(onbelay.load_model(threads=given.threads))
        stack.enter_context(timed(spent, "warming", (model._engine, "save_prefix")))
        if given.side == "this":
            our_split(stack, model, spent)
        elif given.side != "old":
            from benchmarks.peers import smolagents_as_agent

            stack.enter_context(
                patch.object(onbelay, "Agent", smolagents_as_agent(model, *given.smolagents))
            )
        for line in sys.stdin:
            spent.clear()
            record = tasks.trial(model, chosen[int(line)][2], given.seed, home, given.seconds)
            record["seconds"] -= spent["warming"]
            print(json.dumps(record | {"spent": spent}), file=answers)


def report(records):
    sides = defaultdict(dict)
    for record in records:
        sides[record["side"]][record["set"], record["name"]] = record

    def cost(side, keys):
        right, seconds = (sum(sides[side][k][what] for k in keys) for what in ("right", "seconds"))
        each = seconds / right if right else float("inf")
        return each, f"{side} {right} right in {seconds:.0f} s, {each:.1f} s for each"

    for side in sides.keys() - {"this"}:
        keys = sides[side].keys() & sides["this"].keys()
        (ours, we), (theirs, they) = cost("this", keys), cost(side, keys)
        print(f"Of {len(keys)} tasks: {we}; {they}. Ours is {ours / theirs:.2f} of that.")
    spent = sum((Counter(record["spent"]) for record in sides["this"].values()), Counter())
    whole = sum(record["seconds"] for record in sides["this"].values())
    split = {
        "reading prompts": spent["reading"] - spent["warming"],
        "writing": spent["model"] - spent["reading"] - spent["grammar"],
        "grammar": spent["grammar"],
        "tools and the rest": whole - spent["model"] + spent["warming"],
    }
    print(", ".join(f"{part} {seconds / whole:.1%}" for part, seconds in split.items()))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--old")
    parser.add_argument("--smolagents", nargs=2)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    sys.path.append(str(given.tasks.parent))
    tasks = importlib.import_module(given.tasks.stem)
    if given.side:
        return work(given, tasks)
    sides = {"this": {}}
    if given.old:
        sides["old"] = {"PYTHONPATH": given.old}
    if given.smolagents:
        sides[f"smolagents-{given.smolagents[0]}"] = {}
    given.results.touch()
    records = [json.loads(line) for line in given.results.read_text().splitlines()]
    with ExitStack() as stack, given.results.open("a", buffering=1) as file:
        workers = {}
        for number, (group, name, _) in enumerate(tasks.interleaved(given.sets)):
            done = {r["side"] for r in records if (r["set"], r["name"]) == (group, name)}
            for side in sorted(sides.keys() - done, reverse=bool(number % 2)):
                if side not in workers:
                    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--side", side]
                    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
                    started = subprocess.Popen(
                        command, env=os.environ | sides[side], text=True, **pipes
                    )
                    workers[side] = stack.enter_context(started)
                print(number, file=workers[side].stdin, flush=True)
                record = json.loads(workers[side].stdout.readline())
                records.append({"side": side, "set": group, "name": name, **record})
                print(json.dumps(records[-1]), file=file)
    return report(records)


if __name__ == "__main__":
    main()
