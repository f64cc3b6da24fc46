"""The order in which files are worth opening, where there are too many to open them all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from onbelay.tools.documents.reading import DOCUMENTS, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.rough_text import PACKAGES
from onbelay.tools.text import has_stem, normalise, stems, words
from onbelay.tools.word_scan import weights_of
from onbelay.tools.workspace import Workspace, in_cloud

LARGEST_OPENED = 300_000
MOST_TERMS = 32
_SHORTEST_START = 4
_MOST_SCANNED_BYTES = 400_000_000
_MOST_CONVERTED = 500


def by_relevance(names: Sequence[str], goal: str) -> list[str]:
    """Those that the goal names come first, then those that share a word with it."""
    wanted, folded = set(words(goal)), goal.casefold()
    any_wanted = re.compile("|".join(map(re.escape, wanted)))

    def distance(name: str) -> tuple[bool, bool]:
        base, stem = name.rpartition("/")[2], name.rpartition(".")[0]
        may_share = any_wanted.search(normalise(stem))  # far quicker than finding its words
        return base.casefold() not in folded, not may_share or wanted.isdisjoint(words(stem))

    return sorted(names, key=distance)


def by_content(
    names: Sequence[str], goal: str, workspace: Workspace | None, check: Callable[[], None]
) -> list[str]:
    """By the goal's rare words in their names and contents. Without a workspace, in their names."""
    terms = stems(goal)[:MOST_TERMS]
    in_name = {
        name: found
        for name in names
        if (found := terms_in(normalise(name.rpartition(".")[0] or name), terms))
    }
    held = dict.fromkeys(names, frozenset[str]()) | in_name
    for name, text in _texts(names, workspace) if workspace and terms else ():
        check()
        if found := terms_in(text, terms):
            held[name] |= found
    weights = weights_of(held)
    return sorted(names, key=lambda name: (-weights[name], -len(in_name.get(name, ()))))


def _texts(names: Sequence[str], workspace: Workspace) -> Iterator[tuple[str, str]]:
    """What this passes over is left to a search, which reads everything."""
    root, room, conversions = str(workspace.paths.root), _MOST_SCANNED_BYTES, _MOST_CONVERTED
    for name in names:
        path, lowered = f"{root}/{name}", name.lower()
        try:
            status = os.stat(path)  # noqa: PTH116  (a Path costs as much again)
            size = status.st_size
            if size > min(LARGEST_OPENED, room) or lowered.endswith(PICTURES) or in_cloud(status):
                continue
            if lowered.endswith(PACKAGES) or not lowered.endswith(DOCUMENTS):
                text = workspace.paths.rough_texts.read(path, status)
            elif (conversions := conversions - 1) >= 0:
                text = normalise(workspace.document(name).text)
            else:
                continue
        except (OSError, ToolError):
            continue
        room -= len(text)
        yield name, text


def terms_in(text: str, terms: Iterable[str]) -> frozenset[str]:
    """Those that a normalised text has."""
    return frozenset([t for t in terms if t in text and has_stem(text, t, _SHORTEST_START)])
