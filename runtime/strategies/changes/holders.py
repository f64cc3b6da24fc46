"""The files in which a text stands, by whether it can be replaced there."""

import re
from dataclasses import dataclass, field

from onbelay.runtime.context import Context
from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.reading import (
    EDITED_AS_SOURCE,
    OFFICE,
    PICTURES,
    is_converted,
    workbook_text,
)
from onbelay.tools.errors import ToolError
from onbelay.tools.long_text import LARGE, pieces
from onbelay.tools.tables.grids import WORKBOOKS
from onbelay.tools.text import bound_to_words, normalise
from onbelay.tools.word_scan import words_held
from onbelay.tools.workspace import Workspace

_OPAQUE = (".doc", ".ppt", ".pages", ".key", ".numbers", ".parquet")
_DATABASES = (".sqlite", ".sqlite3", ".db")


@dataclass
class Holders:
    texts: dict[str, str] = field(default_factory=dict)
    """The files in which it can be replaced, with their text."""
    fixed: list[str] = field(default_factory=list)
    """It stands in these, and cannot be replaced there."""
    unread: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_holders(context: Context, old: str, new: str) -> Holders:
    workspace, check = context.dependencies.workspace(), context.client.guard.check
    names, words, holders = workspace.glob("."), set(normalise(old).split()), Holders()
    held, unknown = words_held(names, words, workspace, check)
    worth_reading = {*unknown, *(name for name, own in held.items() if own == words)}
    for name in names:
        suffix = f".{name.rpartition('.')[2].lower()}"
        if suffix not in PICTURES and (
            name in worth_reading or suffix in {*WORKBOOKS, *_OPAQUE, *_DATABASES}
        ):
            check()
            try:
                _search(holders, workspace, name, suffix, (old, new))
            except ToolError as error:
                if error.code != "not_text" or suffix in _OPAQUE:
                    holders.unread.append(name)
    holders.protected = [
        name
        for name, why in workspace.passed_over.items()
        if why == "protected" and name.rpartition("/")[2] != ".git"
    ]
    if set(workspace.passed_over.values()) - {"protected"}:
        holders.notes += workspace.left_out()
    return holders


def _search(
    holders: Holders, workspace: Workspace, name: str, suffix: str, pair: tuple[str, str]
) -> None:
    old = pair[0]
    pattern = re.compile(bound_to_words(re.escape(old), old))
    if suffix in OFFICE:
        from onbelay.tools.office.replacing import replace_text

        trial = replace_text(name, workspace.read_bytes(name), *pair, whole_words=True)
        if trial.count:
            holders.texts[name] = (
                workspace.redaction.source(name, trial.text) or f"{old}\n" * trial.count
            )
        else:
            holders.notes += trial.notes
    elif suffix in WORKBOOKS:
        text = workbook_text(name, workspace.read_bytes(name), Conversion(name))
        holders.fixed += [name] * bool(pattern.search(text))
    elif suffix in _DATABASES:
        holders.fixed += [name] * (old.encode() in workspace.read_bytes(name))
    elif suffix in _OPAQUE:
        holders.unread.append(name)
    elif is_converted(name) or _may_hold(workspace, name, old):
        shown = workspace.document(name)
        source = "" if is_converted(name) else shown.text
        source = (
            workspace.document(name, source=True).text if suffix in EDITED_AS_SOURCE else source
        )
        if found := pattern.findall(source):
            holders.texts[name] = source
        # A line of a PDF may end between two of its words.
        if len(pattern.findall(shown.text if found else " ".join(shown.text.split()))) > len(found):
            holders.fixed.append(name)
        elif shown.gap and is_converted(name):
            holders.unread.append(name)


def _may_hold(workspace: Workspace, name: str, text: str) -> bool:
    """A large file is looked through in pieces, which ends at once if it is binary."""
    path = workspace.paths.root / workspace.existing_file(name)
    return path.stat().st_size <= LARGE or any(text in one.text for one in pieces(path, name))
