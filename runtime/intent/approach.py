"""What kind of work a job takes. It chooses a strategy, and grants nothing."""

import json
from typing import Literal, get_args

from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.client import ModelClient
from onbelay.tools.text.display import one_line

Approach = Literal[
    "find_fact",
    "calculate",
    "write_text",
    "summarise",
    "word_frequency",
    "analyse",
    "draw_chart",
    "list_files",
    "each_file",
    "follow_chain",
    "follow_until",
    "recall_run",
]
APPROACHES: tuple[Approach, ...] = get_args(Approach)
EditKind = Literal[
    "change",
    "add",
    "remove",
    "several",
    "sort",
    "replace_all",
    "fix_bug",
    "write_test",
    "file_names",
]
_BOTH = "summarise, word_frequency"
_LONGEST_READ = 600  # characters


def read_approaches(client: ModelClient, goal: str) -> list[Approach]:
    grammar = f"start: {' | '.join(map(json.dumps, [*APPROACHES, _BOTH]))}"
    said = client.ask(examples.APPROACH, one_line(goal, _LONGEST_READ), grammar=grammar) or ""
    return [one for one in APPROACHES if one in said.split(", ")] or ["find_fact"]


def read_edit_kind(client: ModelClient, goal: str) -> EditKind:
    said = client.classify(examples.EDIT_KIND, one_line(goal, _LONGEST_READ))
    kind: EditKind = next(known for known in get_args(EditKind) if known == said)
    return kind
