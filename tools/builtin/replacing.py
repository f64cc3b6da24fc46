"""Replacing a text across files: where it stands, and whether it can be replaced there."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from onbelay.tools.builtin.reading import match_files
from onbelay.tools.builtin.word_scan import scan_for_words
from onbelay.tools.builtin.writing import replace_in_file
from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.reading import (
    EDITED_AS_SOURCE,
    OFFICE,
    PICTURES,
    is_converted,
    workbook_text,
)
from onbelay.tools.errors import ToolError
from onbelay.tools.files.long_text import LARGE, read_pieces
from onbelay.tools.services import Services
from onbelay.tools.tables.grids import DATABASES, WORKBOOKS
from onbelay.tools.text.display import plural, some
from onbelay.tools.text.words import bound_to_words, normalise
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

_OPAQUE = (".doc", ".ppt", ".pages", ".key", ".numbers", ".parquet")
_MOST_NAMED = 20


@dataclass
class Holders:
    texts: dict[str, str] = field(default_factory=dict)
    """The files in which it can be replaced, with their text."""
    fixed: list[str] = field(default_factory=list)
    """It stands in these, and cannot be replaced there."""
    unread: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    alike: list[str] = field(default_factory=list)
    """It also stands in these in another case, or inside a longer word."""

    def describe_left(self, old: str, with_unsearched: bool = True) -> list[str]:
        groups = {f"{old} was left where it cannot be edited, in": self.fixed}
        if with_unsearched:
            groups["Not searched in full, and so left:"] = self.unread
            groups["Protected, and so not searched:"] = self.protected
        named = (f"{start} {some(names, _MOST_NAMED)}." for start, names in groups.items() if names)
        return [*named, *self.notes]


@tool(risk="write", needs=("edit",), timeout=1800)
def replace_in_files(
    old: str, new: str, path: str = ".", *, workspace: Workspace, services: Services
) -> str:
    """Replace a whole word or phrase in all files, also in docx, xlsx and pptx.

    Example: {"old": "Acme Ltd", "new": "Apex Ltd", "path": "contracts"}

    Args:
        old: The text, in its exact case. It is not replaced inside a longer word or number.
        new: What to put in its place.
        path: A file, folder or pattern to keep to.
    """
    if not old.strip():
        raise ToolError("invalid_input", "`old` is empty.", "Give the text to replace.")
    holders = find_holders(workspace, match_files(workspace, path), old, new, services.check)
    changed, refusals = [], []
    for name in holders.texts:
        services.check()
        try:
            changed.append(replace_in_file(workspace, name, old, new, True, True))
        except ToolError as error:
            refusals.append(f"{name} was left: {error.message}")
    left = [*refusals, *holders.describe_left(old)]
    if holders.alike:
        left.append(f"Left in another case or a longer word: {some(holders.alike, _MOST_NAMED)}.")
    if not changed:
        message = " ".join([f"{old} was replaced in no file.", *left])
        raise ToolError("no_match", message, "Find its spelling with search_files.")
    workspace.notes += left
    head = f"Replaced {old} in {plural(len(changed), 'file')}."
    return "\n".join([head, *(f"[{note}]" for note in left), *changed])


def find_holders(
    workspace: Workspace, names: list[str], old: str, new: str, check: Callable[[], None]
) -> Holders:
    words, holders = set(normalise(old).split()), Holders()
    held, unknown = scan_for_words(names, words, workspace, check)
    worth_reading = {*unknown, *(name for name, own in held.items() if own == words)}
    for name in names:
        suffix = f".{name.rpartition('.')[2].lower()}"
        if suffix not in PICTURES and (
            name in worth_reading or suffix in {*WORKBOOKS, *_OPAQUE, *DATABASES}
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
        holders.alike += [name] * _has_variants(trial.text, old, pattern)
        if trial.count:
            holders.texts[name] = (
                workspace.redaction.source(name, trial.text) or f"{old}\n" * trial.count
            )
        else:
            holders.notes += trial.notes
    elif suffix in WORKBOOKS:
        text = workbook_text(name, workspace.read_bytes(name), Conversion(name))
        holders.fixed += [name] * bool(pattern.search(text))
    elif suffix in DATABASES:
        holders.fixed += [name] * (old.encode() in workspace.read_bytes(name))
    elif suffix in _OPAQUE:
        holders.unread.append(name)
    elif is_converted(name) or _may_hold(workspace, name, old):
        shown = workspace.document(name)
        source = "" if is_converted(name) else shown.text
        source = (
            workspace.document(name, source=True).text if suffix in EDITED_AS_SOURCE else source
        )
        holders.alike += [name] * _has_variants(source, old, pattern)
        if found := pattern.findall(source):
            holders.texts[name] = source
        # A line of a PDF may end between two of its words.
        if len(pattern.findall(shown.text if found else " ".join(shown.text.split()))) > len(found):
            holders.fixed.append(name)
        elif shown.gap and is_converted(name):
            holders.unread.append(name)


def _has_variants(text: str, old: str, pattern: re.Pattern[str]) -> bool:
    return text.casefold().count(old.casefold()) > len(pattern.findall(text))


def _may_hold(workspace: Workspace, name: str, text: str) -> bool:
    """A large file is looked through in pieces, which ends at once if it is binary."""
    path = workspace.paths.at(workspace.existing_file(name))
    return path.stat().st_size <= LARGE or any(text in one.text for one in read_pieces(path, name))
