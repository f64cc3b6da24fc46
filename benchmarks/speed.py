"""Real tasks through onbelay, and their prompts again through it and through the baselines.

python -m benchmarks.speed LLAMA_SERVER [--every N] [--model M] [--chart FILE.svg]

The sides take turns at each task, in an order that rotates. Before its turn, each one reads the
task's system messages, so all start warm.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from benchmarks import sides
from onbelay import Agent, load_model
from onbelay.models.catalogue.entries import DEFAULT_MODEL
from onbelay.models.gguf.engine import Engine, Pass
from onbelay.models.gguf.reply import Reply
from onbelay.models.grammar.compiler import Grammars
from onbelay.models.loading import usable_cores
from onbelay.models.model import Message
from onbelay.runtime.evals.suite.built_in import built_in
from onbelay.runtime.evals.trials import task_trial
from onbelay.runtime.journal.steps import steps_of

DRAFTING = "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3"
SERVERS = {"llama-server": "", "llama-server, drafting": DRAFTING}
MOST_TOKENS = 300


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


def record(model, tasks, home):
    """Each task's requests with their replies, and where the time of the real runs went."""
    recorded, spent, complete = {}, Counter(), model.complete

    def listen(request):
        before, reply = spent["engine"], complete(request)
        spent["prompt"] += min(reply.reading_seconds, spent["engine"] - before)
        plain = replace(request, watch=lambda _: None, max_tokens=MOST_TOKENS)
        if sides.can_take(request):
            recorded.setdefault(task.id, []).append((plain, reply.text))
        return reply

    grammar = [(Grammars, "matcher"), (Reply, "allowed"), (Reply, "add_forced")]
    with (
        patch.object(model, "complete", listen),
        timed(spent, "engine", (Engine, "_decode")),
        timed(spent, "grammar", *grammar),
    ):
        for task in tasks:
            started = time.perf_counter()
            events = task_trial(task, 0).attempt(partial(Agent, model, home=home)).events
            spent["all"] += time.perf_counter() - started
            spent["tools"] += sum(step.seconds["tools"] for step in steps_of(events))
    spent["generation"] = spent["engine"] - spent["prompt"]
    spent["the rest"] = spent["all"] - spent["engine"] - spent["grammar"] - spent["tools"]
    for part in ("prompt", "generation", "grammar", "tools", "the rest"):
        print(f"{part:10} {spent[part]:6.1f} s {spent[part] / spent['all']:6.1%}")
    return recorded


def seconds_of(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def turn(side, exchanges):
    """Seconds for a task and for writing each of its tool calls, and its replies that agree."""
    for request, _ in reversed(exchanges):
        if request.messages[0].role == "system":
            side.read(replace(request, messages=[request.messages[0], Message("user", "a")]))
    whole, calls, same = 0.0, [], 0
    for request, ours in exchanges:
        if isinstance(side, sides.Outlines):
            side.build(request)
        is_call = ours.startswith('{"calls"') and not isinstance(side, sides.ResponseFormat)
        whole += seconds_of(side.read, request)[0] if is_call else 0
        seconds, text = seconds_of(side.answer, request)
        whole, calls = whole + seconds, calls + [seconds] * is_call
        same += "".join(text.split()) == "".join(ours.split())
    return whole, calls, same


def spread(values):
    low, _, high = quantiles(values, method="inclusive") if values[1:] else values * 3
    return f"{median(values):5.2f} ({low:.2f} to {high:.2f})"


def compare(everyone, recorded):
    tasks, calls = ({name: [] for name in everyone} for _ in range(2))
    same, names = Counter(), list(everyone)
    for number, (task, exchanges) in enumerate(recorded.items()):
        everyone["onbelay"].model.forget()
        for name in names[number % len(names) :] + names[: number % len(names)]:
            whole, written, agreed = turn(everyone[name], exchanges)
            tasks[name].append(whole)
            calls[name] += written
            same[name] += agreed
        row = {name: round(times[-1], 2) for name, times in tasks.items()}
        print(task, len(exchanges), json.dumps(row), file=sys.stderr, flush=True)
    for title, table in (("A task", tasks), ("Writing a tool call", calls)):
        print(f"\n{title}, {len(table['onbelay'])} times: median (quartiles)")
        for name, times in filter(lambda entry: entry[1], table.items()):
            ratios = [theirs / mine for theirs, mine in zip(times, table["onbelay"], strict=True)]
            total = sum(times) / sum(table["onbelay"])
            print(f"{name:24}{spread(times)} s, {spread(ratios)} times ours, {total:.2f} in all")
    print(f"\nOf {sum(map(len, recorded.values()))} replies, as recorded: {dict(same)}")
    return tasks


def raw_speeds(model, server):
    tokens, engine = list(range(1000, 1256)), model._engine
    engine.forget()
    reading, *steps = (
        seconds_of(engine.logits, [Pass(0, [*tokens, *range(n)])], lambda _: None)[0]
        for n in range(33)
    )
    writing = sum(steps)
    theirs = server.post(tokens, n_predict=33, ignore_eos=True)["timings"]
    print(
        f"\nTokens a second, read and written. Our build: {256 / reading:.1f}, {32 / writing:.1f}"
    )
    print(
        f"llama-server's: {theirs['prompt_per_second']:.1f}, {32_000 / theirs['predicted_ms']:.1f}"
    )


def whole_processes(name, server):
    """Two runs in processes of their own, of which the second finds the first one's prefix."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        for number in ("First", "Second"):
            goal, started = f"Write the word {number} to a.txt.", time.perf_counter()
            command = [sys.executable, "-m", "onbelay", "run", goal, "-m", name, "-w", folder]
            run = subprocess.Popen(
                [*command, "--no-memory", "--json", "--yes"],
                env=os.environ | {"ONBELAY_HOME": home},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            usage, peak = json.load(run.stdout)["usage"], 0
            with suppress(ChildProcessError):
                peak = os.wait4(run.pid, 0)[2].ru_maxrss
            outside = time.perf_counter() - started - usage["seconds"]
            print(f"{number} process: {usage}, {outside:.1f} s to start and end, {peak >> 10} MB")
            Path(folder, "a.txt").unlink(missing_ok=True)
    status = Path(f"/proc/{server.pid}/status").read_text()
    print(f"llama-server: {int(status.split('VmHWM:')[1].split()[0]) >> 10} MB")


def chart(tasks, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.4), layout="constrained")
    axes = figure.subplots()
    for row, (name, times) in enumerate(tasks.items()):
        axes.barh(name, median(times), color="#1f6f5c" if name == "onbelay" else "#b8c0c4")
        axes.plot(times, [row] * len(times), "|", color="#222222")
    axes.invert_yaxis()
    axes.set_xlabel("Seconds a task: the median, and a mark for each task")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    from llama_cpp import Llama

    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("server")
    parser.add_argument(
        "--every", type=int, default=6, help="Take every Nth task of the dev split."
    )
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--chart", type=Path)
    given = parser.parse_args()
    tasks = [task for task in built_in(0) if task.split == "dev"][:: given.every]
    with ExitStack() as stack:
        model = stack.enter_context(load_model(given.model))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        recorded = record(model, tasks, home)
        everyone, processes = {"onbelay": sides.Ours(model, home / "prefixes")}, []
        for name, more in SERVERS.items():
            options = f"-c {model.context} -np 1 -fa on {more}".split()
            started = sides.serving(given.server, model.path, options, subprocess.DEVNULL)
            url, process = stack.enter_context(started)
            everyone[name], processes = sides.Server(model, url), [*processes, process]
        raw_speeds(model, everyone["llama-server"])
        whole_processes(given.model, processes[0])
        threads = dict.fromkeys(("n_threads", "n_threads_batch"), usable_cores())
        stock = Llama(
            str(model.path), n_ctx=model.context, flash_attn=True, verbose=False, **threads
        )
        stock("Say yes.", max_tokens=1)
        everyone["response_format"] = sides.ResponseFormat(model, stock)
        everyone["outlines.Generator"] = sides.Outlines(model, stock)
        times = compare(everyone, recorded)
    if given.chart:
        chart(times, given.chart)


if __name__ == "__main__":
    main()
