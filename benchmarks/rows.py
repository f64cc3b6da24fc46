"""Categories for model-labelled bank lines: python -m benchmarks.rows [--split tune] [--sample 40]

`fill_column` labels all the lines. The baseline makes one call for each of a sample of them, with
the same task and choices, and its prefix cached. Times are CPU seconds.
"""

import argparse
import csv
import random
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from onbelay import Agent, Message, Model, Request, load_model
from onbelay.models.model import TEXT
from onbelay.runtime.prompt.forms import one_of
from onbelay.tools.tables.filling.labels import ASKING_SYSTEM, drop_references

TASK = "Categorise each line of my business's bank statement."
CHOICES = [
    *("Sales", "Wages", "Rent", "Utilities", "Software"),
    *("Travel", "Meals", "Supplies", "Tax", "Bank fees"),
]
Line = dict[str, str]


def read_lines(file: Path) -> list[Line]:
    with file.open(encoding="utf-8", newline="") as opened:
        return list(csv.DictReader(opened))


def label_all(model: Model, lines: list[Line], using: list[str]) -> tuple[list[str], str]:
    """The labels, and what the tool said."""
    with TemporaryDirectory() as name:
        (folder := Path(name, "work")).mkdir()
        with (folder / "bank.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["date", "description", "amount"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(lines)
        agent = Agent(model, workspace=folder, home=Path(name, "home"), approver=lambda _: True)
        given = {"path": "bank.csv", "column": "category", "task": TASK, "choices": CHOICES}
        said = agent.call("fill_column", given | {"using": using}).result().answer
        return [line["category"] for line in read_lines(folder / "bank.csv")], str(said)


def label_one(model: Model, line: Line, using: list[str]) -> str:
    words = {"task": TASK, "column": "category", "choices": ", ".join(CHOICES)}
    system = Message("system", ASKING_SYSTEM.format(names=", ".join(using), **words))
    row = Message("user", ", ".join(line[name] for name in using))
    return model.complete(
        Request([system, row], TEXT, 20, grammar=f"start: {one_of(CHOICES)}")
    ).text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    parser.add_argument("--sample", type=int, default=40, help="lines for the baseline, or 0")
    parser.add_argument("--using", nargs="+", default=["description"])
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    lines = read_lines(Path(__file__).with_name("bank") / f"{given.split}.csv")
    with load_model(threads=given.threads) as model:
        started = time.process_time()
        labels, said = label_all(model, lines, given.using)
        seconds = time.process_time() - started
        right = [label == line["category"] for label, line in zip(labels, lines, strict=True)]
        keys = [tuple(drop_references(line[name]) for name in given.using) for line in lines]
        distinct = dict(zip(keys, right, strict=True))
        named = re.search(r"Check rows? ([\d, ]+)", said)
        doubted = [right[int(number) - 2] for number in named[1].split(",")] if named else []
        for line, label in zip(lines, labels, strict=True):
            if label != line["category"]:
                print(f"wrong: {line['description']} -> {label}")
        print(f"{said}\n\nRight: {sum(right)} of {len(lines)} lines, in {seconds:.0f} s")
        print(f"Distinct: {sum(distinct.values())} right of {len(distinct)}")
        print(f"Doubtful: {len(doubted)}, with {doubted.count(False)} of the wrong", flush=True)
        if sample := random.Random(0).sample(lines, given.sample):
            label_one(model, dict.fromkeys(given.using, "-"), given.using)  # caches the prefix
            started = time.process_time()
            hits = sum(label_one(model, line, given.using) == line["category"] for line in sample)
            each = (time.process_time() - started) / len(sample)
            print(f"One call for each: {hits} right of {len(sample)}, in {each:.2f} s a line")
            ratios = (seconds / each / len(lines), seconds / each / len(distinct))
            print("Time against that: {:.2f}, or {:.2f} for distinct lines".format(*ratios))


if __name__ == "__main__":
    main()
