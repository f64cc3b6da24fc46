"""Which tables a workspace has, and every name by which a query may call them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import PurePosixPath

from onbelay.tools.access.permissions import lineage
from onbelay.tools.changes.draft import Locate
from onbelay.tools.disk.stamps import stamp
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import ToolError
from onbelay.tools.files.paths import matches
from onbelay.tools.tables import grids
from onbelay.tools.tables.converting.cache import explained
from onbelay.tools.tables.reading import forms, logs, sources
from onbelay.tools.text.display import some
from onbelay.tools.text.words import normalise

MOST_JOINED = 500
MOST_FORMS = 20_000
_TOP = "documents"  # the table of the forms that are in no folder
_MOST_OPENED = 50
_MOST_SIZED = 500
_SHORT_TEXT = 500  # bytes
_RESERVED = frozenset(
    """all and any as asc at both by case check column default desc distinct do else end for from
    group having in into is join left like limit not null offset on only or order primary right
    select show table then to union unique using when where window with""".split()  # noqa: SIM905
)


@lru_cache(20_000)
def key(name: str) -> str:
    """What all spellings of a name share: `Unit Price` and `unit_price`."""
    return "_".join(re.findall(r"[^\W_]+", normalise(name)))


def compact_key(name: str) -> str:
    """As `key`, and also the same for `UnitPrice`."""
    return key(name).replace("_", "")


def _stem_key(file: str) -> str:
    """Without pathlib, which is slow for 100,000 names."""
    name = file.rpartition("/")[2]
    return key(name.rpartition(".")[0] or name)


def is_reserved(name: str) -> bool:
    return name.lower() in _RESERVED


def as_sql(name: str) -> str:
    return name if name.isidentifier() and not is_reserved(name) else grids.quoted(name)


def is_table(file: str) -> bool:
    stem, dot, suffix = file.rpartition("/")[2].rpartition(".")
    is_known = (dot + suffix).lower() in grids.SUFFIXES or logs.is_named_as_log(file)
    return is_known and not stem.startswith(("~$", "._"))


def is_data(file: str) -> bool:
    """Whether it is a table and nothing else. A log is also text."""
    return is_table(file) and not logs.is_named_as_log(file)


@dataclass(frozen=True)
class Table:
    file: str
    part: str = ""
    alone: bool = True
    """Whether it is its file's only table."""
    forms: tuple[str, ...] = ()
    """If `file` is a folder, the texts in it that are each a row, or the files of a series."""

    @property
    def is_a_series(self) -> bool:
        return bool(self.forms and self.part)

    @property
    def is_inner(self) -> bool:
        """It stands within or below its file's own table."""
        suffix = PurePosixPath(self.file).suffix.lower() if self.part else ""
        return suffix in grids.JSON | grids.DELIMITED

    @property
    def files(self) -> tuple[str, ...]:
        return self.forms or (self.file,)

    @property
    def label(self) -> str:
        return self.file if self.alone else f"{self.file}:{self.part}"

    def aliases(self) -> list[tuple[str, int]]:
        """From the one to show to the longest, each with its rank: a lower one wins a clash."""
        path = PurePosixPath(self.file)
        ranked = [(path.stem, 2), (path.with_suffix(""), 1), (path.name, 2), (path, 1)]
        if path.suffix[1:].isdigit():  # app.log.1 is not to be called app.log
            del ranked[:2]
        whole = [(key(str(name)), rank + 3 * (not self.alone)) for name, rank in ranked]
        if not self.part:
            return whole
        own = [(key(f"{name} {self.part}"), rank) for name, rank in ranked]
        bare = [(key(self.part), 3)]
        if path.suffix.lower() in grids.DATABASES | grids.JSON:
            return bare + own + whole
        if path.suffix.lower() in grids.DELIMITED:  # the file's own name is its first table's
            return own + bare
        if path.suffix.lower() in sources.WITH_TABLES:  # a file of data has the better claim
            return [(name, rank + 3) for name, rank in (whole + own if self.alone else own + whole)]
        return whole + own + bare if self.alone else own + bare + whole


def rank_tables(tables: Iterable[Table], name: str) -> tuple[int, list[Table]]:
    """Those with the best claim to a name, after that claim's rank."""
    wanted = key(name)
    ranked = [(rank, t) for t in tables for alias, rank in t.aliases() if alias == wanted]
    best = min((rank for rank, _ in ranked), default=99)
    return best, list(dict.fromkeys(table for rank, table in ranked if rank == best))


class Catalogue:
    def __init__(self, at: Locate, files: Iterable[str], converter: Converter) -> None:
        self.at, self.files = at, []
        """The files and folders that may hold tables."""
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._unmarked: list[str] = []
        self.documents: list[str] = []
        """They are opened only if a name points to them."""
        self._converter = converter
        for file in files:
            if file.lower().endswith(sources.WITH_TABLES) and "/~$" not in f"/{file}":
                self.documents.append(file)
            if os.path.splitext(file)[1] in logs.UNMARKED:  # noqa: PTH122  (much quicker)
                self._unmarked.append(file)
            if is_table(file):
                self.files.append(file)
            elif file.lower().endswith((".txt", ".md")):
                folder = file.rpartition("/")[0] or _TOP
                self._texts[folder].append(file)
                self.files += [folder] * (len(self._texts[folder]) == 3)
        self._tables: dict[str, list[Table]] = {}
        self.faults: dict[str, ToolError] = {}

    def tables_in(self, file: str) -> list[Table]:
        if file not in self._tables and file in self._texts:
            texts = tuple(sorted(self._texts[file]))
            first = [self.at(name) for name in texts[:3]]
            is_regular = len(texts) <= MOST_FORMS and forms.are_forms(first)
            self._tables[file] = [Table(file, forms=texts)] if is_regular else []
        if file not in self._tables:
            try:
                with explained(file):
                    parts = sources.list_parts(self.at(file), self._converter)
            except ToolError as error:
                parts, self.faults[file] = [], error
            self._tables[file] = [Table(file, part, not part or not parts[1:]) for part in parts]
        return self._tables[file]

    @cached_property
    def long_texts(self) -> list[str]:
        """The first, which may be logs or have tabs between their cells."""
        names = sorted(self._unmarked, key=lambda name: not name.endswith(".txt"))[:_MOST_SIZED]
        return list(islice(filter(self._may_be_a_table, names), _MOST_OPENED))

    def _may_be_a_table(self, name: str) -> bool:
        with suppress(OSError):
            if status := stamp(path := self.at(name)):
                return status[1] > _SHORT_TEXT or (name.endswith(".txt") and grids.has_tabs(path))
        return False

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in [*self.files, *self.long_texts]:
            found[_stem_key(file)].append(file)
        return found

    @cached_property
    def _containers(self) -> list[str]:
        suffixes = tuple(grids.WORKBOOKS | grids.DATABASES | grids.JSON)
        return [file for file in self.files if file.lower().endswith(suffixes)][:_MOST_OPENED]

    def _candidates(self, name: str) -> list[Table]:
        """Workbooks are opened only if the name points to them, or to nothing else."""
        wanted = key(name)
        files = [f for stem, some in self._by_stem.items() if stem in wanted for f in some]
        stems = ((file, _stem_key(file)) for file in self.documents)
        documents = [file for file, stem in stems if f"_{stem}_" in f"_{wanted}_"]
        for group in (files, [*files, *documents, *self._containers]):
            tables = [table for file in dict.fromkeys(group) for table in self.tables_in(file)]
            if exact := [table for table in tables if table.label == name.removeprefix("./")]:
                return exact
            rank, found = rank_tables(tables, name)
            if rank < 3 or (found and group is not files):
                return found
        return []

    def find(self, name: str) -> list[Table]:
        """The table of this name, or all that a pattern or a folder's name stands for."""
        if set(name) & set("*?"):
            named = [file for file in self.documents if file.endswith(name[-3:])]
            every = [*self.files, *self.long_texts, *named]
            files = [file for file in every if matches(file, name.removeprefix("./"))]
        elif len(found := self._candidates(name)) > 1:
            names = some([as_sql(self.name_of(table)) for table in found[:12]], 12)
            raise ToolError("ambiguous", f"Several tables are called {name}.", f"Use: {names}.")
        elif found:
            return found
        else:
            files = [f for f in self.files if key(name) in map(key, lineage(f)[:-1]) and key(name)]
            files += [f for f in self.faults if key(name) in dict(Table(f).aliases())]
        files = [file for file in files if file not in self._texts]
        if len(files) > MOST_JOINED:
            raise ToolError("too_large", f"{name} is over {MOST_JOINED} files.", "Take fewer.")
        tables = [table for file in files for table in self.tables_in(file) if not table.is_inner]
        if faults := [self.faults[file] for file in files if file in self.faults]:
            raise faults[0]
        return tables

    def rotations(self, table: Table) -> list[Table]:
        """Of a log: itself and its older parts, such as app.log.1, whatever their columns."""
        if not logs.is_named_as_log(table.file):
            return []
        base = table.file.rstrip("0123456789").removesuffix(".")
        names = (name for name in self.files if re.fullmatch(rf"{re.escape(base)}(\.\d+)?", name))
        return [one for name in sorted(names) for one in self.tables_in(name)]

    def name_of(self, table: Table) -> str:
        """The shortest name that stands for this table alone."""
        aliases = (alias for alias, _ in table.aliases() if alias)
        return next((name for name in aliases if self._candidates(name) == [table]), table.label)
