"""How often the Intent has the right jobs, on model-labelled goals.

python -m benchmarks.intent tune|test [MODEL]

Prompts are tuned on `tune`, whose misses are printed. `test` gives only its figures.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from onbelay import Limits, Permissions, load_model
from onbelay.runtime.intent.names import named_files
from onbelay.runtime.intent.reading import read_intent
from onbelay.runtime.jobs import CHANGING_JOBS
from onbelay.runtime.journal.exchanges import ExchangeLog
from onbelay.runtime.limits import Guard
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.files.paths import Paths


def measure(model, cases, folder):
    client = ModelClient(model, Guard(Limits()), ExchangeLog(str), lambda _: None, folder / "kv")
    (folder / "work").mkdir()
    paths = Paths(folder / "work", Permissions(), [])
    for case in cases:
        earlier = [turn["goal"] for turn in case.get("earlier", ())]
        named = named_files(case["goal"], paths, [])
        intent = read_intent(client, case["goal"], earlier, named, case.get("tools", ()))
        usage = client.take_side_usage()
        yield case, intent, usage.read - sum(map(model.count, [case["goal"], *earlier])), usage


def main() -> None:
    if sys.argv[1:2] not in (["tune"], ["test"]):
        sys.exit(__doc__)
    lines = (Path(__file__).with_name("goals") / f"{sys.argv[1]}.jsonl").read_text("utf-8")
    cases = [json.loads(line) for line in lines.splitlines()]
    right, apart, foreign, beyond, seconds = [], [], [], [], []
    with load_model(*sys.argv[2:3]) as model, tempfile.TemporaryDirectory() as folder:
        for case, intent, extra, usage in measure(model, cases, Path(folder)):
            right.append(list(dict.fromkeys(intent.jobs)) == case["jobs"])
            apart.append(bool(intent.changing_jobs) == bool(CHANGING_JOBS & {*case["jobs"]}))
            if case["language"] != "en":
                foreign.append(right[-1])
            if beyond or usage.cached:  # the first goal reads the prefix
                beyond.append(extra)
                seconds.append(usage.seconds)
            if sys.argv[1] == "tune" and not right[-1]:
                print(case["jobs"], intent.jobs, case["goal"], flush=True)
    for name, marks in (("Jobs", right), ("Not English", foreign), ("Telling or changing", apart)):
        print(f"{name}: {sum(marks)} of {len(marks)}")
    print(f"Tokens read beyond the user's words: median {statistics.median(beyond)}")
    print(f"Seconds: median {statistics.median(seconds):.1f}")


if __name__ == "__main__":
    main()
