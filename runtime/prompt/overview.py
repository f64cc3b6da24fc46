"""The few facts about a workspace that keep a model from guessing names."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

from onbelay.runtime.prompt import prompts
from onbelay.tools.budget import Budget
from onbelay.tools.documents.converter import Converter
from onbelay.tools.executor import Toolbox
from onbelay.tools.paths import Paths
from onbelay.tools.tables.cache import Cache
from onbelay.tools.tables.catalogue import Catalogue, is_data
from onbelay.tools.tables.outline import Line, joins, outline
from onbelay.tools.text import some, words

MOST_NAMES = 200
_MOST_ENTRIES = 5000
_OUTLINE_TOKENS = 1500
_TO = " … "


class Overview:
    def __init__(
        self,
        box: Toolbox,
        goal: str,
        count: Callable[[str], int],
        files: Sequence[str] | None,
        named: Sequence[str],
        converter: Converter,
    ) -> None:
        """`files` are those that there were when the run began, if they were few."""
        self._box, self._goal, self._count = box, goal, count
        self.files, self.complete = first_files(box.paths) if files is None else (list(files), True)
        # A file that the goal names counts, also if .gitignore lists it.
        self.files += (n for n in named if n not in self.files and (box.paths.root / n).is_file())
        self._named, self._converter = named, converter

    @cached_property
    def tables(self) -> list[Line]:
        """A line for each of the tables that matter most."""
        box = self._box
        if not any("table" in tool.needs and not box.refusal(tool) for tool in box.tools.values()):
            return []
        cache = Cache(box.state, self._converter, box.policy.redact_secrets)
        budget = Budget(_OUTLINE_TOKENS, self._count)
        return outline(self.catalogue, cache, budget, self._goal, self._named)

    @cached_property
    def catalogue(self) -> Catalogue:
        root = self._box.paths.root
        left = [name for name in self.files if (root / name).is_file()]
        return Catalogue(root, by_relevance(left, self._goal), self._converter)

    @cached_property
    def documents(self) -> list[str]:
        """The files that are worth reading or searching as text."""
        tabled = {table.file for line in self.tables for table in line.tables}
        return [name for name in self.files if name not in tabled or not is_data(name)]

    def text(self, budget: Budget, with_data_files: bool) -> str:
        shown: list[Line] = []
        for line in self.tables:
            if budget.scaled(1.5).fits("\n".join(each.text for each in [*shown, line])):
                shown.append(line)
        tables = "\n".join([*(line.text for line in shown), *joins(shown)])
        names = self.files if with_data_files else self.documents
        files = describe_files(names, self._goal, budget) if names or not tables else ""
        return files + (prompts.TABLES.format(tables=tables) if tables else "")


def first_files(paths: Paths) -> tuple[list[str], bool]:
    """The files nearest the root, and whether they are all that `.gitignore` does not list."""
    entries = list(islice(paths.entries(ignoring=True), _MOST_ENTRIES))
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
    ranked, shown, used = by_relevance(_with_series_folded(files, goal), goal), [], 0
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


def _with_series_folded(files: Sequence[str], goal: str) -> list[str]:
    """Many names that differ only in their numbers are given as the first and the last."""
    series = defaultdict(list)
    for name in files:
        named = name.rpartition("/")[2].casefold() in goal.casefold()
        series[name if named else re.sub(r"\d+", "\0", name)].append(name)
    return [
        name
        for names in series.values()
        for name in ([f"{names[0]}{_TO}{names[-1]} ({len(names)} files)"] if names[6:] else names)
    ]


def _quoted(name: str) -> str:
    odd = set(name) & set(' ,"') and _TO not in name
    return json.dumps(name, ensure_ascii=False) if odd else name
