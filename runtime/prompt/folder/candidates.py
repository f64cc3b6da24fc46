"""The order in which files are worth opening, where there are too many to open them all."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from onbelay.tools.builtin.word_scan import weights_of
from onbelay.tools.documents.reading import DOCUMENTS, EDITED_AS_SOURCE, OFFICE, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.files.rough_text import PACKAGES
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.words import has_stem, normalise, stems, words
from onbelay.tools.workspace import Workspace, in_cloud

LARGEST_OPENED = 300_000
MOST_TERMS = 32
_SHORTEST_START = 4
_MOST_SCANNED_BYTES = 400_000_000
_MOST_CONVERTED = 500
_LARGEST_SCANNED_TO_EDIT = 20_000_000
_EDITED = (*OFFICE, *EDITED_AS_SOURCE)
_HEAD = 8192  # bytes


@dataclass
class Scan:
    held: dict[str, frozenset[str]] = field(default_factory=dict)
    """The goal's words in each file that has any."""
    unscanned: list[str] = field(default_factory=list)
    """For an edit: the files that it could be for, and that a limit kept out."""


def by_relevance(names: Sequence[str], goal: str) -> list[str]:
    """Those that the goal names come first, then those that share a word with it."""
    wanted, folded = set(words(goal)), goal.casefold()
    any_wanted = re.compile("|".join(map(re.escape, wanted)))

    def distance(name: str) -> tuple[bool, bool]:
        base, stem = name.rpartition("/")[2], name.rpartition(".")[0]
        may_share = any_wanted.search(normalise(stem))  # far quicker than finding its words
        return base.casefold() not in folded, not may_share or wanted.isdisjoint(words(stem))

    return sorted(names, key=distance)


def by_content(names: Sequence[str], goal: str, scan: Scan) -> list[str]:
    """By the goal's rare words in their names and contents."""
    terms = stems(goal)[:MOST_TERMS]
    in_name = {
        name: found
        for name in names
        if (found := terms_in(normalise(name.rpartition(".")[0] or name), terms))
    }
    held = dict.fromkeys(names, frozenset[str]()) | scan.held
    weights = weights_of(held | {name: held[name] | found for name, found in in_name.items()})
    return sorted(names, key=lambda name: (-weights[name], -len(in_name.get(name, ()))))


def scan_files(
    names: Sequence[str], goal: str, workspace: Workspace, check: Callable[[], None], to_edit: bool
) -> Scan:
    """What it passes over for a question is left to a search. For an edit, it reads more."""
    terms, scan = stems(goal)[:MOST_TERMS], Scan()
    room, conversions = _MOST_SCANNED_BYTES, _MOST_CONVERTED
    largest = _LARGEST_SCANNED_TO_EDIT if to_edit else LARGEST_OPENED
    for name in names if terms else ():
        check()
        path, lowered, text = workspace.paths.locate(name), name.lower(), ""
        with suppress(OSError, ToolError):
            status = os.stat(path)  # noqa: PTH116  (a Path costs as much again)
            if lowered.endswith(PICTURES) or in_cloud(status):
                continue
            is_plain = lowered.endswith(PACKAGES) or not lowered.endswith(DOCUMENTS)
            if is_plain and status.st_size <= min(largest, room):
                text = workspace.paths.rough_texts.read(path, status)
            elif not is_plain and status.st_size <= LARGEST_OPENED and conversions:
                conversions -= 1
                text = normalise(workspace.document(name).text)
            elif to_edit and (lowered.endswith(_EDITED) or (is_plain and _starts_as_text(path))):
                scan.unscanned.append(name)
        room -= len(text)
        if found := terms_in(text, terms):
            scan.held[name] = found
    return scan


def _starts_as_text(path: str) -> bool:
    """Raises ToolError if it is binary."""
    with open(path, "rb") as file:  # noqa: PTH123
        return bool(decode(path, file.read(_HEAD))[0])


def terms_in(text: str, terms: Iterable[str]) -> frozenset[str]:
    """Those that a normalised text has."""
    return frozenset([t for t in terms if t in text and has_stem(text, t, _SHORTEST_START)])
