"""The workspace's files, ranked by the goal's rare words in them, and by what they define."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from onbelay.runtime.prompt.folder.candidates import LARGEST_OPENED, MOST_TERMS, terms_in
from onbelay.runtime.prompt.folder.overview import (
    MOST_CONVERTED,
    MOST_NAMES,
    MOST_OPENED_BYTES,
    Overview,
)
from onbelay.tools.code.mentions import find_definers
from onbelay.tools.disk.stamps import stamp
from onbelay.tools.documents.reading import DOCUMENTS, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.executor import Toolbox
from onbelay.tools.tables.schema.catalogue import is_data
from onbelay.tools.tables.schema.outline import Line
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import normalise, stems
from onbelay.tools.workspace import Workspace

_SHORT_TABLE = 1500  # characters. A longer one is queried, however large the window is
_NAME_WEIGHT, _DEEP_WEIGHT = 1.5, 0.5
_NAMED_SCORE = 100.0
_PREVIEW = 90
_CODE = {
    *(".py", ".js", ".mjs", ".jsx", ".ts", ".tsx", ".sh", ".rb", ".go", ".rs", ".java", ".kt"),
    *(".c", ".h", ".cpp", ".cs", ".php", ".swift", ".r", ".lua", ".pl", ".ps1"),
}


def is_code(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _CODE


@dataclass(frozen=True)
class RankedFile:
    name: str
    size: int
    text: str | None
    """With its secrets hidden. None if it was not opened, or is not text."""
    tables: tuple[Line, ...]
    read_whole: int
    """The most characters of a short text."""
    terms: frozenset[str] = frozenset()
    """The goal's words that it has. `name_terms` are those in its path."""
    name_terms: frozenset[str] = frozenset()
    score: float = 0.0

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def is_data(self) -> bool:
        return bool(self.tables) and is_data(self.name)

    @property
    def is_code(self) -> bool:
        return is_code(self.name)

    @property
    def length(self) -> int:
        return self.size if self.text is None else len(self.text)

    @property
    def is_short(self) -> bool:
        most = _SHORT_TABLE if self.is_data else self.read_whole
        return 0 < self.length <= most and not (self.text is None and self.tables)


class Ranking:
    def __init__(
        self,
        goal: str,
        named: Collection[str],
        overview: Overview,
        workspace: Workspace | None,
        box: Toolbox,
    ) -> None:
        """Without a workspace, only names and columns count."""
        self._workspace, self._box, self._profile = workspace, box, overview.profile
        present = [name for name in named if box.paths.at(name).is_file()]
        names = list(dict.fromkeys([*present, *overview.likeliest[:MOST_NAMES]]))[:MOST_NAMES]
        self.sees_all = overview.complete
        """Whether every text was opened. If not, only a search can tell what the others hold."""
        files = list(self._opened(names, overview.tables))
        self.sees_all &= all(
            file.text is not None or file.is_data or file.size <= LARGEST_OPENED for file in files
        )
        self._terms = stems(goal)[:MOST_TERMS]
        scanned = overview.scan.held if overview.seeks_a_file_to_edit else {}
        scored = _lift_definers(_scored(files, self._terms, scanned), goal)
        self.files = sorted(
            (replace(f, score=f.score + _NAMED_SCORE) if f.name in present else f for f in scored),
            key=lambda file: -file.score,
        )
        self.named = [file for file in self.files if file.name in present]

    @property
    def leads_to_a_table(self) -> bool:
        return any(file.score and file.is_data for file in self.files[:1])

    @property
    def leads_to_a_file(self) -> bool:
        """Whether the best has several of the goal's words."""
        return any(len(file.terms) > 1 for file in self.files[:1])

    def _opened(self, names: Sequence[str], lines: Sequence[Line]) -> Iterable[RankedFile]:
        room, conversions = MOST_OPENED_BYTES, MOST_CONVERTED
        for name in names:
            if (status := stamp(self._box.paths.at(name))) is None:
                continue
            size, text = status[1], None
            conversions -= (converted := name.lower().endswith(DOCUMENTS))
            if size <= LARGEST_OPENED and not name.lower().endswith(PICTURES):
                if size <= room and (conversions >= 0 or not converted):
                    room, text = room - size, self.text_of(name)
                else:
                    self.sees_all = False
            tables = (line for line in lines if any(name in t.files for t in line.tables))
            yield RankedFile(name, size, text, tuple(tables), self._profile.read_whole)

    def text_of(self, name: str, source: bool = False) -> str | None:
        with suppress(ToolError):
            if self._workspace:
                text = self._workspace.document(name, source).text
                return self.filtered(text)
        return None

    def filtered(self, text: str) -> str:
        return str(self._box.policy.filter_result(text))

    def line_terms(self, lines: Sequence[str]) -> list[frozenset[str]]:
        return [terms_in(normalise(line), self._terms) for line in lines]

    def line_scores(self, lines: Sequence[str]) -> list[float]:
        """A word weighs more the longer it is, and the fewer of the lines have it."""
        held = self.line_terms(lines)
        spread = Counter(term for terms in held for term in terms)
        return [sum(min(len(term), 6) / spread[term] for term in terms) for terms in held]

    def closest_line(self, file: RankedFile) -> str:
        lines = [line for line in (file.text or "").split("\n") if line.strip()]
        scores = self.line_scores(lines)
        return lines[scores.index(max(scores))] if lines else ""

    def preview(self, file: RankedFile) -> str:
        if file.is_data and file.text is None:
            return one_line(self._box.policy.filter_result(file.tables[0].text), _PREVIEW)
        start, closest = one_line(file.text or "", _PREVIEW), one_line(self.closest_line(file), 70)
        return start if closest in start else f"{one_line(start, 45)} {closest}"

    def linked_to(self, file: RankedFile) -> list[RankedFile]:
        """The others that share its rare words, or that it names. A second fact is often there."""
        text = (file.text or "") if file.is_short else self.closest_line(file)
        others = [other for other in self.files if other is not file]
        scored = _scored(others, [t for t in stems(text) if t[2:]][: 2 * MOST_TERMS], {})
        best = sorted((other for other in scored if other.score), key=lambda other: -other.score)
        return [next(one for one in others if one.name == other.name) for other in best]


def _lift_definers(files: Sequence[RankedFile], goal: str) -> list[RankedFile]:
    """A file that defines a name in the goal goes just above those that only have its words."""
    by_name = {file.name: file for file in files}
    for name, below in find_definers(goal, {f.name: f.text or "" for f in files if not f.is_data}):
        file = by_name[name]  # it does not pass one whose path has other words of the goal
        rivals = (f.score for f in files if f.name in below and f.name_terms <= file.terms)
        score = max(rivals, default=0) + (1 + file.score) / 100
        by_name[name] = replace(file, score=max(file.score, score))
    return list(by_name.values())


def _scored(
    files: Sequence[RankedFile], terms: Sequence[str], scanned: Mapping[str, frozenset[str]]
) -> list[RankedFile]:
    """Words that were only `scanned` weigh less, as a long file has many by chance."""
    found, deep = [], {}
    for file in files:
        columns = " ".join(stem for line in file.tables if file.is_data for stem in line.stems)
        in_name = terms_in(normalise(file.name.removesuffix(file.suffix)), terms)
        held = in_name | terms_in(normalise(f"{file.text or ''} {columns}"), terms)
        deep[file.name] = scanned.get(file.name, held) - held if file.text is None else frozenset()
        found.append(replace(file, terms=held | deep[file.name], name_terms=in_name))
    spread = Counter(term for file in found for term in file.terms)
    weights = {term: math.log(1 + len(files) / count) for term, count in spread.items()}

    def score(file: RankedFile) -> float:
        whole, in_name, in_depth = (
            sum(map(weights.__getitem__, some))
            for some in (file.terms, file.name_terms, deep[file.name])
        )
        return whole + in_name * (_NAME_WEIGHT - 1) + in_depth * (_DEEP_WEIGHT - 1)

    return [replace(file, score=score(file)) for file in found]
