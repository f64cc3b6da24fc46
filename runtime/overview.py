"""The few facts about a workspace that keep a model from guessing names."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from onbelay.runtime import prompts
from onbelay.tools.budget import Budget
from onbelay.tools.paths import Paths
from onbelay.tools.tables.cache import Cache
from onbelay.tools.tables.catalogue import Catalogue
from onbelay.tools.tables.outline import outline
from onbelay.tools.text import some, words

MOST_NAMES = 200
_MOST_ENTRIES = 5000


def first_files(paths: Paths) -> tuple[list[str], bool]:
    """The files nearest the root, and whether they are all that there are."""
    entries = list(islice(paths.entries(), _MOST_ENTRIES))
    files = [name for name, entry in entries if entry.is_file() and name.isprintable()]
    return files, len(files) <= MOST_NAMES and len(entries) < _MOST_ENTRIES


def by_relevance(names: Sequence[str], goal: str) -> list[str]:
    """Those that the goal names come first, then those that share a word with it."""
    wanted, folded = set(words(goal)), goal.casefold()

    def distance(name: str) -> tuple[bool, bool]:
        base = name.rpartition("/")[2]
        return base.casefold() not in folded, wanted.isdisjoint(words(name.rpartition(".")[0]))

    return sorted(names, key=distance)


def describe_files(files: Sequence[str], goal: str, budget: Budget) -> str:
    if not files:
        return prompts.NO_FILES
    ranked, shown, used = by_relevance(files, goal), [], 0
    for name in ranked:
        used += budget.count(name) + 1
        if used > budget.tokens:
            break
        shown.append(name)
    listing = ", ".join(map(_quoted, sorted(shown)))
    if rest := ranked[len(shown) :]:
        tops = dict.fromkeys(name.partition("/")[0] + "/" if "/" in name else "./" for name in rest)
        folders = budget.scaled(0.3).head(some(sorted(map(_quoted, tops)), 10))
        listing = prompts.MORE_FILES.format(shown=listing, folders=folders)
    return prompts.FILES.format(files=listing)


def describe_tables(
    root: Path, files: Sequence[str], goal: str, state: Path, budget: Budget
) -> str:
    catalogue = Catalogue(root, files)
    ranked = by_relevance(catalogue.files, goal)
    lines = outline(root, catalogue, ranked, Cache(state, lambda: None), budget)
    return prompts.TABLES.format(tables=lines) if lines else ""


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if set(name) & set(' ,"') else name
