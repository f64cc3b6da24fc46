"""Cases of the Berkeley Function Calling Leaderboard, scored on the first decision."""

import json
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from onbelay.runtime.actions import calls_of
from onbelay.runtime.evals.tasks import TODAY
from onbelay.runtime.evals.trials import MakeAgent, Trial, Tried, fingerprint
from onbelay.runtime.journal.events import Decided, Event
from onbelay.tools.calling.calls import Call
from onbelay.tools.errors import SetupError
from onbelay.tools.tool import Tool

_SINGLE_TURN = re.compile(r"(?:live_)?(?:simple(?:_python)?|multiple|parallel\w*|irrelevance)")
_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
Truth = list[dict[str, dict[str, list[Any]]]]


def bfcl_trials(
    folder: Path, categories: Sequence[str], limit: int | None, seed: int
) -> list[Trial]:
    """With `limit`, a sample of each category that depends only on the seed."""
    named = {
        re.sub(r"^BFCL_v\d+_", "", file.stem): file for file in sorted(folder.glob("BFCL_*.json"))
    }
    files = {name: file for name, file in named.items() if _SINGLE_TURN.fullmatch(name)}
    if not files:
        raise SetupError(f"{folder} has no single-turn BFCL files, such as BFCL_v4_multiple.json.")
    if unknown := set(categories) - files.keys():
        raise SetupError(f"There is no category {min(unknown)}. There are: {', '.join(files)}.")
    trials = []
    for category in categories or files:
        try:
            found = list(_category(category, files[category]))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise SetupError(
                f"{files[category]} or its possible_answer is not in BFCL's layout: {error!r}."
            ) from None
        random.Random(seed).shuffle(found)
        trials += found[:limit]
    return trials


def _category(category: str, file: Path) -> Iterator[Trial]:
    def lines(path: Path) -> list[Any]:
        return [
            json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()
        ]

    wants_none = "irrelevance" in category
    answers = [] if wants_none else lines(file.parent / "possible_answer" / file.name)
    truths = {answer["id"]: answer["ground_truth"] for answer in answers}
    for case in lines(file):
        goal = "\n".join(message["content"] for message in case["question"][0])
        truth = [] if wants_none else truths[case["id"]]
        attempt = partial(_attempt, goal, case["function"], truth)
        yield Trial(case["id"], 0, category, category, goal, fingerprint(case, truth), attempt)


def _attempt(goal: str, functions: list[Any], truth: Truth, make_agent: MakeAgent) -> Tried:
    tools = [
        Tool.from_schema(f["name"], f["description"], _schema(f["parameters"]), dict)
        for f in functions
    ]
    events: list[Event] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(make_agent(tools=tools, workspace=folder, today=TODAY).stream(goal)) as run,
    ):
        for event in run:
            events.append(event)
            if isinstance(event, Decided):
                return Tried(events, fault(calls_of(event.action), truth))
    return Tried(events, ("failed", "It made no decision."))


def _schema(node: dict[str, Any]) -> dict[str, Any]:
    schema = {key: value for key, value in node.items() if key != "optional"}
    if (kind := schema.pop("type", "any")) != "any":
        schema["type"] = _TYPES.get(kind, kind)
    if "properties" in schema:
        schema["properties"] = {name: _schema(part) for name, part in schema["properties"].items()}
    if isinstance(schema.get("items"), dict):
        schema["items"] = _schema(schema["items"])
        if "enum" in schema:  # meant for the items
            schema["items"]["enum"] = schema.pop("enum")
    return schema


def fault(calls: Sequence[Call], truth: Truth) -> tuple[str, str] | None:
    given = [{call.tool_name: call.input} for call in calls]
    wanted = "Got {}, wanted {}.".format(
        *(json.dumps(x, ensure_ascii=False) for x in (given, truth))
    )
    if len(calls) != len(truth):
        return "no_call" if not calls else "wrong_count" if truth else "needless_call", wanted
    if sorted(call.tool_name for call in calls) != sorted(name for one in truth for name in one):
        return "wrong_tool", wanted
    return None if _pairs_up(calls, truth) else ("wrong_arguments", wanted)


def _pairs_up(calls: Sequence[Call], truth: Truth) -> bool:
    return not calls or any(
        calls[0].tool_name in one
        and _same(calls[0].input, one[calls[0].tool_name])
        and _pairs_up(calls[1:], truth[:index] + truth[index + 1 :])
        for index, one in enumerate(truth)
    )


def _same(value: Any, wanted: Any) -> bool:
    """In a wanted object, each key lists its accepted values, and "" lets it be left out."""
    if isinstance(wanted, dict):
        options = {key: each if isinstance(each, list) else [each] for key, each in wanted.items()}
        return (
            isinstance(value, dict)
            and value.keys() <= options.keys()
            and all(
                any(_same(value[key], one) for one in each) if key in value else "" in each
                for key, each in options.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(value, list) and len(value) == len(wanted) and all(map(_same, value, wanted))
        )
    if isinstance(wanted, str):
        return isinstance(value, str) and _plain(value) == _plain(wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
