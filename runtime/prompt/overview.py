"""The few facts about a workspace that keep a model from guessing names."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from onbelay.runtime.profile import Profile
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.candidates import (
    LARGEST_OPENED,
    Scan,
    by_content,
    by_relevance,
    scan_files,
)
from onbelay.tools.budget import Budget
from onbelay.tools.documents.converter import Converter
from onbelay.tools.documents.reading import DOCUMENTS, PICTURES
from onbelay.tools.executor import Toolbox
from onbelay.tools.hidden import is_hidden
from onbelay.tools.paths import Paths
from onbelay.tools.stamps import stamp
from onbelay.tools.tables.cache import Cache
from onbelay.tools.tables.catalogue import Catalogue, is_data
from onbelay.tools.tables.outline import MOST_TABLES, Line, joins, outline
from onbelay.tools.text import some
from onbelay.tools.workspace import Workspace

MOST_NAMES = 200
MOST_OPENED_BYTES = 3_000_000
MOST_CONVERTED = 12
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
        workspace: Workspace | None,
        seeks_a_file_to_edit: bool,
        profile: Profile | None = None,
    ) -> None:
        """`files` are those that there were when the run began, if they were few.

        Without a workspace, no file is opened for its words.
        """
        self._box, self._goal, self._count = box, goal, count
        self.profile = profile or Profile(4096)
        now, is_few = first_files(box.paths) if files != () else ([], True)
        self.files, self.complete = (now, is_few) if files is None else (list(files), True)
        # A file that the goal names counts, also if it is hidden or .gitignore lists it.
        listed, hidden = set(self.files), filter(is_hidden, now if files else ())
        more = (name for name in dict.fromkeys([*named, *hidden]) if name not in listed)
        self.files += (name for name in more if box.paths.at(name).is_file())
        self._named, self._converter, self._workspace = named, converter, workspace
        self.seeks_a_file_to_edit = seeks_a_file_to_edit

    @cached_property
    def by_name(self) -> list[str]:
        """The files, by what their names share with the goal."""
        return by_relevance(self.files, self._goal)

    @cached_property
    def likeliest(self) -> list[str]:
        """The files in the order in which they are opened. If all of them are, names decide it."""
        if self._are_few():
            return self.by_name
        ranked = by_content(self.by_name, self._goal, self.scan)
        named = set(self._named)
        return sorted(ranked, key=lambda name: name not in named)

    @cached_property
    def scan(self) -> Scan:
        if self._workspace is None:
            return Scan()
        check, to_edit = self._converter.check, self.seeks_a_file_to_edit
        return scan_files(self.by_name, self._goal, self._workspace, check, to_edit)

    def _are_few(self) -> bool:
        if not self.complete or sum(map(is_data, self.files)) > MOST_TABLES:
            return False
        opened = (name for name in self.files if not name.lower().endswith(PICTURES))
        sizes = (at[1] for name in opened if (at := stamp(self._box.paths.at(name))))
        return (
            sum(size for size in sizes if size <= LARGEST_OPENED) <= MOST_OPENED_BYTES
            and sum(name.lower().endswith(DOCUMENTS) for name in self.files) <= MOST_CONVERTED
        )

    @cached_property
    def tables(self) -> list[Line]:
        """A line for each of the tables that matter most."""
        box = self._box
        if not any("table" in tool.needs and not box.refusal(tool) for tool in box.tools.values()):
            return []
        cache = Cache(box.state, self._converter, box.policy.redact_secrets)
        scale = self.profile.scale
        budget = Budget(scale(_OUTLINE_TOKENS), self._count)
        return outline(self.catalogue, cache, budget, self._goal, self._named, scale(MOST_TABLES))

    @cached_property
    def catalogue(self) -> Catalogue:
        at = self._box.paths.at
        # Few files are those of the run's start, and some may have gone.
        left = [name for name in self.likeliest if not self.complete or at(name).is_file()]
        return Catalogue(at, left, self._converter)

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
    """All that `.gitignore` does not list, nearest first, and whether they are few."""
    entries = paths.entries(ignoring=True)
    files = [name for name, entry in entries if entry.is_file() and name.isprintable()]
    return files, len(files) <= MOST_NAMES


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
    series, folded = defaultdict(list), goal.casefold()
    for name in files:
        named = name.rpartition("/")[2].casefold() in folded
        series[name if named else re.sub(r"\d+", "\0", name)].append(name)
    return [
        name
        for names in series.values()
        for name in ([f"{names[0]}{_TO}{names[-1]} ({len(names)} files)"] if names[6:] else names)
    ]


def _quoted(name: str) -> str:
    odd = set(name) & set(' ,"') and _TO not in name
    return json.dumps(name, ensure_ascii=False) if odd else name
