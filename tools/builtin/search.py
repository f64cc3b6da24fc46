"""Search that ranks passages by their words, and counts a literal exactly."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from onbelay.tools.builtin.reading import around, matching_files, skipped_note
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.units import totals, unit_within
from onbelay.tools.text import normalise, plural, some, stems, words
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_FILES = 20_000
MOST_LINES = 8
MOST_PASSAGES = 4
_EXAMPLES = 2
_PASSAGE = 240
_MOST_TERMS = 16
_MOST_KEPT, _LARGEST_KEPT = 300, 50_000
_ORDER = re.compile(r"first|last|final|latest|earliest|newest|oldest|most")
_CONSTANT = re.compile(r"\b[A-Z]+(?:_[A-Z0-9]+)+\b")
_AMOUNT = re.compile(r"(?<![\w.,:/-])-?\d{1,3}(?:,?\d{3})*\.\d\d(?![\w,:/%-]|\.\d)")
_SIGNED_APART = re.compile(r"[-−(][^\w\s]{0,2}$")  # as in -$5.00 and (5.00)


@dataclass
class _Findings:
    """Passages are grouped by the terms that they hold, so memory does not grow with matches."""

    literal: str
    terms: list[str]
    exact: Counter[str] = field(default_factory=Counter)
    exact_lines: int = 0
    same_case: int = 0
    exact_samples: list[str] = field(default_factory=list)
    exact_last: str = ""
    exact_passages: list[str] = field(default_factory=list)
    spread: Counter[str] = field(default_factory=Counter)
    samples: dict[frozenset[str], list[str]] = field(default_factory=lambda: defaultdict(list))
    last: dict[frozenset[str], str] = field(default_factory=dict)
    amounts: dict[frozenset[str], list[tuple[float, str | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    sizes: Counter[frozenset[str]] = field(default_factory=Counter)
    passages: int = 0

    def scan(self, name: str, text: str) -> bool:
        """Take in one file, and say whether any of it may be shown."""
        plain, literal = normalise(text), normalise(self.literal)
        self.passages += len(text) // _PASSAGE + 1
        present = [term for term in self.terms if term in plain]
        in_name = {term for term in self.terms if _holds(normalise(name), term)}
        if not present and not in_name and literal not in plain:
            return False
        self.same_case += _composed(text).count(_composed(self.literal))
        for number, passage in _passages(text):
            folded = normalise(passage)
            held = {term for term in present if term in folded and _holds(folded, term)}
            if literal in folded:
                self._count(name, number, passage, literal)
            if held or (in_name and number == 1):
                place = folded.find(max(held, key=len, default=""))
                shown = f"{name}:{number}: {around(passage, place, 2 * _PASSAGE)}"
                self._keep(frozenset(held | in_name), shown, passage)
                if literal in folded and len(self.exact_passages) < MOST_PASSAGES:
                    self.exact_passages.append(shown)
        return True

    def _count(self, name: str, first: int, passage: str, literal: str) -> None:
        for number, shown in enumerate(passage.split("\n"), first):
            if count := (line := normalise(shown)).count(literal):
                self.exact[name] += count
                self.exact_lines += 1
                self.exact_last = f"{name}:{number}: {around(shown, line.find(literal))}"
                if len(self.exact_samples) < MOST_LINES:
                    self.exact_samples.append(self.exact_last)

    def _keep(self, held: frozenset[str], shown: str, passage: str) -> None:
        self.spread.update(held)
        self.sizes[held] += 1
        self.last[held] = shown
        if len(self.samples[held]) < MOST_PASSAGES:
            self.samples[held].append(shown)
        found = list(_AMOUNT.finditer(passage))
        if len(found) == 1 and not _SIGNED_APART.search(passage[: found[0].start()][-3:]):
            value = float(found[0][0].replace(",", ""))
            self.amounts[held].append((value, unit_within(passage, *found[0].span())))

    def best(self) -> list[str]:
        """Rare terms weigh more. Passages with under half of the best weight are left out."""
        weights = {
            held: sum(math.log(2 + self.passages / self.spread[term]) for term in held)
            for held in self.samples
        }
        good = [held for held in weights if weights[held] >= max(weights.values()) / 2]
        good.sort(key=weights.__getitem__, reverse=True)
        shown = [re.sub(r"\n+", "\n", text) for held in good for text in self.samples[held]]
        if not good or (size := self.sizes[good[0]]) <= MOST_PASSAGES:
            # A rare word that stands only elsewhere is often the other half of the answer.
            rare = {t for t in self.terms if 0 < self.spread[t] <= 2}.difference(*good)
            others = sorted((h for h in weights if h & rare), key=weights.__getitem__, reverse=True)
            return shown[:MOST_PASSAGES] + [self.samples[held][0] for held in others[:1]]
        note = f"There are {size} such passages"
        if len(amounts := self.amounts[good[0]]) == size:
            note += f", each with one amount. All {size} add up to {totals(amounts)}"
        last = re.sub(r"\n+", "\n", self.last[good[0]])
        return ["The first:", shown[0], "The last:", last, f"[{note}.]"]


def _holds(text: str, term: str) -> bool:
    """Chinese has no spaces, so there a term may start anywhere."""
    edge = r"(?![a-z0-9])" * (len(term) < 3)
    return bool(
        re.search(rf"(?<![a-z0-9]){re.escape(term)}{edge}" if term.isascii() else term, text)
    )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _passages(text: str) -> Iterator[tuple[int, str]]:
    """With their first line's number. A short file is one; a heading starts one."""
    if len(text) <= _PASSAGE:
        yield 1, text.rstrip()
        return
    first, lines, size = 1, list[str](), 0
    for number, line in enumerate(text.split("\n"), 1):
        gap = bool(lines) and not lines[-1].strip()
        if (
            line.strip()
            and size
            and (size + len(line) > _PASSAGE or (gap and (size > 60 or line[0] in "#[")))
        ):
            yield first, "\n".join(lines).rstrip()
            first, lines, size = number, [], 0
        lines.append(line)
        size += len(line)
    yield first, "\n".join(lines).rstrip()


@tool(risk="read", pure=True, needs=("file", "text"), timeout=120)
def search_files(query: str, path: str = ".", *, workspace: Workspace, services: Services) -> str:
    """Search inside files for words or exact text, and count the matches.

    Example: {"query": "connection refused", "path": "logs"}

    Args:
        query: Exact text, some words, or a whole question. Case is ignored.
        path: A file, folder or pattern to search in.

    Returns:
        How often the exact text occurs, then the best places as file:line: text.
    """
    literal = query.strip()
    if not literal:
        raise ToolError("invalid_input", "The query is empty.", "Give words to look for.")
    names = matching_files(workspace, path)
    if len(names) > MOST_FILES:
        raise ToolError(
            "too_large", f"There are over {MOST_FILES} files to search.", "Give a narrower path."
        )
    found = _Findings(literal, (stems(literal) or words(literal))[:_MOST_TERMS])
    skipped, texts = workspace.skipped, dict[str, str]()
    for name in names:
        services.check()
        try:
            document = workspace.document(name)
        except ToolError as error:
            skipped.append(error.message)
            continue
        if document.gap:
            skipped.append(f"{name}: {document.gap}.")
        if len(texts) < _MOST_KEPT and len(document.text) < _LARGEST_KEPT:
            texts[name] = document.text
        if found.scan(name, document.text):
            workspace.shown.append((workspace.paths.resolve(name), None, 1))
    lines = _report(found, len(names))
    return "\n".join(lines + _definitions(lines, texts) + skipped_note(workspace))


def _definitions(lines: list[str], texts: dict[str, str]) -> list[str]:
    """Where the constants in the lines that were found get their values."""
    found: list[str] = []
    for _ in range(2):  # one may be made from another
        shown = "\n".join(lines + found)
        for name in list(dict.fromkeys(_CONSTANT.findall(shown)))[:4]:
            pattern = re.compile(rf"(?m)^.{{0,20}}\b{name}\b[\w: ]{{0,20}}=(?!=).{{0,120}}")
            hits = ((file, pattern.search(text)) for file, text in texts.items() if name in text)
            new = [f"{file}: {hit[0]}" for file, hit in hits if hit and hit[0] not in shown]
            found += new[:2]
    return found


def _report(found: _Findings, searched: int) -> list[str]:
    total = found.exact.total()
    if not total:
        if not (best := found.best()):
            return [f"No match in {plural(searched, 'file')}."]
        names = re.findall(r"(?<=\w )[A-Z][\w-]+|\b\w*\d\w*", found.literal)
        names += re.findall(r"\b(?:my|our|the) ([a-z]+) (?=[a-z]+ [a-z]+\W*$)", found.literal)
        names = [name for name in names if not _ORDER.fullmatch(name)]
        absent = [name for name in names if any(not found.spread[term] for term in stems(name)[:1])]
        return [
            "No exact match. Closest:",
            *best,
            *[f"[No file mentions {some(absent)}.]"] * bool(absent),
        ]
    head = (
        f'"{found.literal}" occurs {plural(total, "time")} in {plural(found.exact_lines, "line")}'
    )
    if found.same_case != total:
        head += f", ignoring case ({found.same_case} in this exact case)"
    if len(found.exact) > 1:
        head += f". By file: {some([f'{name} {n}' for name, n in found.exact.most_common()], 12)}"
    if found.exact_lines <= MOST_PASSAGES and found.exact_passages:
        return [f"{head}.", *found.exact_passages]
    if found.exact_lines > MOST_LINES:  # the count is the result, and more lines would bury it
        first = found.exact_samples[:_EXAMPLES]
        return [f"{head}. The first {_EXAMPLES}:", *first, "The last:", found.exact_last]
    return [f"{head}.", *found.exact_samples]
