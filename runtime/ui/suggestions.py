"""What a newcomer might ask about a folder, from the names and the headings of its first files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from onbelay.runtime.ui.previews import preview
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.grids import DELIMITED, WORKBOOKS
from onbelay.tools.tables.layout.headers import classify
from onbelay.tools.workspace import Workspace

_MOST_FILES, _LARGEST_OPENED = 200, 1_000_000
_TEXTS = {".md", ".txt", ".docx", ".pdf", ".odt", ".rtf", ".eml", ".pptx"}
# A suggestion becomes the user's own words, so it takes only what cannot be a sentence.
_SHORT = re.compile(r"[\w./()-]{1,60}(?: [\w./()-]{1,30}){0,2}")


def suggest(workspace: Workspace) -> list[str]:
    names = [
        name for name in islice(workspace.paths.files(), _MOST_FILES) if _SHORT.fullmatch(name)
    ]
    tables, texts = (
        [name for name in names if PurePosixPath(name).suffix.lower() in kinds]
        for kinds in (DELIMITED | WORKBOOKS, _TEXTS)
    )
    found = [goal for name in tables[:2] for goal in _ask_of_table(workspace, name)][:3]
    found += [f"Summarise {name}." for name in texts[:2]]
    return (
        [*found, "Which files are in this folder, and which is the largest?"][:4] if names else []
    )


def _ask_of_table(workspace: Workspace, name: str) -> Iterator[str]:
    with suppress(ToolError, OSError):
        is_small = workspace.paths.at(name).stat().st_size <= _LARGEST_OPENED
        for sheet in preview(workspace, name).sheets[:1] if is_small else ():
            start = len(sheet.rows) if sheet.header is None else sheet.header
            rows = [row for row in sheet.rows[start : start + 100] if any(row)]
            columns = {c[0]: c[1:] for c in zip(*rows, strict=False) if _SHORT.fullmatch(c[0])}
            kinds = {title: set(map(classify, filter(None, c))) for title, c in columns.items()}
            amounts = [title for title in columns if kinds[title] == {"number"}]
            labels = [
                t for t, c in columns.items() if kinds[t] == {"word"} and 1 < len({*c}) < len(c)
            ]
            if amounts and labels:
                yield f"In {name}, what is the total {amounts[-1]} for each {labels[0]}?"
            if amounts:
                yield f"Sort {name} by {amounts[-1]}, highest first."
    yield f"How many rows does {name} have?"
