"""Search that ranks passages by their words, and counts a literal exactly."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from heapq import nlargest
from itertools import chain, islice

from onbelay.tools.builtin.reading import (
    cut_around,
    describe_skipped,
    is_large_text,
    match_files,
    number_lines,
)
from onbelay.tools.builtin.word_scan import scan_for_words, weights_of
from onbelay.tools.code.grammars import grammar_for
from onbelay.tools.code.outline import outline_of
from onbelay.tools.documents.reading import BY_OCR, PAGES, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.files import long_text
from onbelay.tools.services import Services
from onbelay.tools.tables.grids import DATABASES, WORKBOOKS
from onbelay.tools.tables.values.units import find_only_unit, format_totals
from onbelay.tools.text.display import plural, some
from onbelay.tools.text.passages import SIZE, Passage, passages_of
from onbelay.tools.text.words import has_stem, normalise, stems, words
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_PICTURES = 10
_LEAST_LINES, _TOKENS_A_LINE = 8, 73
MOST_PASSAGES = 4
_EXAMPLES = 2
_MOST_LISTED = 5000
_GOOD_SHARE = 0.6
_MOST_TERMS = 16
_MOST_NOTES = 5
_ALL_READ, _LIKELIEST, _FOR_A_TERM = 500, 150, 20  # files
_MOST_COUNTED, _MOST_ADDED = 1000, 20_000
_MOST_DEFINED, _MOST_PARSED = 3, 3_000_000  # definitions, characters
_MOST_KEPT, _LARGEST_KEPT = 300, 50_000
_CONSTANT = re.compile(r"\b[A-Z]+(?:_[A-Z0-9]+)+\b")
_AMOUNT = re.compile(r"(?<![\w.,:/-])-?\d{1,3}(?:,?\d{3})*\.\d\d(?![\w,:/%-]|\.\d)")
_SIGNED_APART = re.compile(r"[-−(][^\w\s]{0,2}$")  # as in -$5.00 and (5.00)


@dataclass(frozen=True)
class _Match:
    """The terms that a passage holds, and those that only stand near it."""

    held: frozenset[str]
    near: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Sample:
    short: str
    long: str
    """With the sentences beside it."""


@dataclass
class _Findings:
    """Passages are grouped by the terms that they hold, so memory does not grow with matches."""

    literal: str
    terms: list[str]
    most_lines: int
    exact: Counter[str] = field(default_factory=Counter)
    exact_lines: int = 0
    same_case: int = 0
    exact_samples: list[str] = field(default_factory=list)
    exact_last: str = ""
    exact_passages: list[str] = field(default_factory=list)
    spread: Counter[str] = field(default_factory=Counter)
    samples: dict[_Match, list[_Sample]] = field(default_factory=lambda: defaultdict(list))
    last: dict[_Match, _Sample] = field(default_factory=dict)
    amounts: dict[_Match, list[tuple[float, str | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    sizes: Counter[_Match] = field(default_factory=Counter)
    encoding_notes: list[str] = field(default_factory=list)
    in_markup: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    parsed: int = 0
    passages: int = 0
    unranked: int = 0
    """How many files that may hold passages as good as the best were not read."""

    def scan(self, name: str, text: str, first_line: int = 1) -> bool:
        """Take in one file or a piece of it, and say whether any of it may be shown."""
        plain, literal = normalise(text), normalise(self.literal)
        self.passages += len(text) // SIZE + 1
        present = [term for term in self.terms if term in plain]
        in_name = _find_terms(name, self.terms) if first_line == 1 else frozenset()
        if not present and not in_name and literal not in plain:
            return False
        self.same_case += _compose_accents(text).count(_compose_accents(self.literal))
        for own in passages_of(text):
            passage = own if first_line == 1 else replace(own, line=own.line + first_line - 1)
            if literal in normalise(passage.text):
                self._count_literal(name, passage.line, passage.text, literal)
            held, above = _find_terms(passage.text, present), _find_terms(passage.heading, present)
            if held or above or (in_name and passage.line == 1):
                self._add_passage(name, passage, held, in_name | above)
        return True

    def add_definitions(self, name: str, text: str) -> None:
        """Where the file defines the literal, if that is a name and the file is source code."""
        is_wanted = self.literal.isidentifier() and self.literal in text and grammar_for(name)
        if not is_wanted or len(self.definitions) >= _MOST_DEFINED or self.parsed > _MOST_PARSED:
            return
        self.parsed += len(text)
        outline = outline_of(name, text)
        for one in (one for one in outline.definitions if one.name == self.literal):
            first, last, line = one.lines.start + 1, one.lines.stop, outline.lines[one.line]
            place = f"lines {first}-{last}" if last > first else f"line {first}"
            shown = cut_around(line, line.find(one.name))
            self.definitions.append(f"Defined in {name}, {place}: {shown}")

    def tally(self, name: str, lines: list[str], last: int) -> None:
        """Only count, in lines that have the literal. `last` is the number of the last of them."""
        text, literal = "\n".join(lines), normalise(self.literal)
        self.exact[name] += normalise(text).count(literal)
        self.same_case += _compose_accents(text).count(_compose_accents(self.literal))
        self.exact_lines += len(lines)
        shown = cut_around(lines[-1], normalise(lines[-1]).find(literal))
        self.exact_last = f"{name}:{last}: {shown}"

    def _add_passage(
        self, name: str, passage: Passage, held: frozenset[str], above: frozenset[str]
    ) -> None:
        """`above` are the terms in its heading and in its file's name."""
        label = f"{name}:{passage.line}: " + (f"({passage.heading}) " if passage.heading else "")
        parts = passage.sentences or (passage.text,)
        for index, part in enumerate(parts):
            if (own := _find_terms(part, held)) or not (index or held):
                sample = _Sample(
                    label + _make_excerpt(part, own),
                    label + _make_excerpt(" ".join(parts[max(index - 1, 0) : index + 2]), own, 3),
                )
                self._add_sample(_Match(own | above, held - own - above), sample, part)
                is_exact = normalise(self.literal) in normalise(part)
                if is_exact and len(self.exact_passages) < MOST_PASSAGES:
                    self.exact_passages.append(sample.long)

    def _count_literal(self, name: str, first: int, passage: str, literal: str) -> None:
        for number, shown in enumerate(passage.split("\n"), first):
            if count := (line := normalise(shown)).count(literal):
                self.exact[name] += count
                self.exact_lines += 1
                self.exact_last = f"{name}:{number}: {cut_around(shown, line.find(literal))}"
                if len(self.exact_samples) < self.most_lines:
                    self.exact_samples.append(self.exact_last)

    def _add_sample(self, match: _Match, sample: _Sample, passage: str) -> None:
        self.spread.update(match.held)
        self.sizes[match] += 1
        self.last[match] = sample
        if len(self.samples[match]) < MOST_PASSAGES:
            self.samples[match].append(sample)
        found = list(_AMOUNT.finditer(passage))
        if len(found) == 1 and not _SIGNED_APART.search(passage[: found[0].start()][-3:]):
            value = float(found[0][0].replace(",", ""))
            self.amounts[match].append((value, find_only_unit(passage, *found[0].span())))

    def ranked(self) -> list[tuple[_Match, float]]:
        """With their weights, the best first. Rare terms weigh more."""

        def weight(terms: frozenset[str]) -> float:
            return sum(math.log(2 + self.passages / (self.spread[term] or 1)) for term in terms)

        weights = {match: weight(match.held) + weight(match.near) / 2 for match in self.samples}
        return sorted(weights.items(), key=lambda pair: pair[1], reverse=True)

    def best(self) -> list[str]:
        """Passages that weigh much less than the best are left out."""
        weights = dict(self.ranked())
        if not (ranked := list(weights)):
            return []
        if (size := self.sizes[top := ranked[0]]) > MOST_PASSAGES:
            note = f"There are {size} such passages"
            if self.unranked:
                note += f", and {plural(self.unranked, 'more file')} with these words went unread"
            elif len(amounts := self.amounts[top]) == size:
                note += f", each with one amount. All {size} add up to {format_totals(amounts)}"
            start, end = self.samples[top][0].short, self.last[top].short
            return ["The first:", start, "The last:", end, f"[{note}.]"]
        good = [match for match in ranked if weights[match] >= weights[top] * _GOOD_SHARE]
        first, *others = (sample for match in good for sample in self.samples[match])
        shown = [first.long]
        shown += [s.short for s in others if s.short.partition(": ")[2] not in first.long]
        # A rare word that stands only elsewhere is often the other half of the answer.
        rare = {t for t in self.terms if 0 < self.spread[t] <= 2}
        rare = rare.difference(*(match.held | match.near for match in good))
        halves = [self.samples[match][0].short for match in ranked if match.held & rare]
        return shown[:MOST_PASSAGES] + halves[:1]


def _find_terms(text: str, terms: Iterable[str]) -> frozenset[str]:
    folded = normalise(text)
    return frozenset(term for term in terms if has_stem(folded, term, shortest_start=3))


def _make_excerpt(text: str, held: frozenset[str], sizes: int = 2) -> str:
    place = normalise(text).find(max(held, key=len, default=""))
    return re.sub(r"\n+", "\n", cut_around(text, place, sizes * SIZE))


def _compose_accents(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@tool(risk="read", pure=True, needs=("file",), timeout=1800)
def search_files(
    query: str, path: str = ".", every: bool = False, *, workspace: Workspace, services: Services
) -> str:
    """Search inside files for words or exact text. With `every`, list each line that has the text.

    Example: {"query": "connection refused", "path": "logs"}

    Args:
        query: Exact text, some words, or a whole question. Case is ignored.
        path: A file, folder or pattern to search in.
        every: List all the lines with this very text, also those of markup and workbooks.

    Returns:
        How often the exact text occurs, then the best places as file:line: text.
    """
    literal = query.strip()
    if not literal:
        raise ToolError("invalid_input", "The query is empty.", "Give words to look for.")
    names = match_files(workspace, path, ignoring=True)
    most_lines = max(services.step_budget().tokens // _TOKENS_A_LINE, _LEAST_LINES)
    found = _Findings(literal, (stems(literal) or words(literal))[:_MOST_TERMS], most_lines)
    texts, large = dict[str, str](), list[str]()
    pictures = [name for name in names if name.lower().endswith(PICTURES)]
    if unread := set(pictures if pictures[MOST_PICTURES:] else ()):
        cure = f"as a search reads at most {MOST_PICTURES}. Give a narrower path"
        workspace.skipped.append(f"{plural(len(unread), 'picture')}, {cure}.")
    readable = [name for name in names if name not in unread]
    if every:
        return _list_every_line(literal, readable, workspace, services)
    for name in _choose_files(readable, found, workspace, services):
        services.check()
        try:
            if is_large_text(workspace, name) or _is_large_mailbox(workspace, name):
                _scan_for_literal(workspace, name, found, services)
                large.append(name)
                if found.exact[name] or not literal.isascii():
                    note = long_text.file_encoding_note(workspace.paths.at(name))
                    workspace.skipped += [f"{name}: {note}"] if note else []
            elif (
                len(text := _scan_file(workspace, name, found)) < _LARGEST_KEPT
                and len(texts) < _MOST_KEPT
            ):
                texts[name] = text
        except ToolError as error:
            workspace.skipped.append(error.message)
    for name in large if not found.exact else ():
        for piece in _read_pieces(workspace, name, services):
            if any(term in piece.plain for term in found.terms):
                found.scan(name, piece.hidden(workspace.redaction).text, piece.first_line)
    lines = found.definitions[:_MOST_DEFINED] + _format_findings(found, len(names))
    lines += found.encoding_notes[:_MOST_NOTES]
    if found.in_markup:
        lines.append(f"[It stands in the markup of {some(found.in_markup)}. See with every=true.]")
    return "\n".join(lines + _find_definitions(lines, texts) + describe_skipped(workspace))


def _list_every_line(
    literal: str, names: list[str], workspace: Workspace, services: Services
) -> str:
    wanted, counts, lines = normalise(literal), Counter[str](), list[str]()
    plain = [name for name in names if not name.lower().endswith((*WORKBOOKS, *DATABASES))]
    held, _ = scan_for_words(plain, [wanted], workspace, services.check)
    for name in (name for name in names if held.get(name, True)):
        services.check()
        try:
            for number, line in number_lines(workspace, name, services):
                if (place := normalise(line).find(wanted)) >= 0:
                    counts[name] += 1
                    if len(lines) < _MOST_LISTED:
                        lines.append(f"{name}:{number}: {cut_around(line, place)}")
        except ToolError as error:
            workspace.skipped.append(error.message)
    workspace.shown += [(workspace.paths.resolve(name), None, 1) for name in counts]
    head = f"No match in {plural(len(names), 'file')}."
    if total := counts.total():
        files = some([f"{name} {count}" for name, count in counts.items()], 12)
        head = f'"{literal}" is in {plural(total, "line")}, ignoring case. By file: {files}.'
        head += f" The first {len(lines)}:" if total > len(lines) else ""
    return "\n".join([head, *describe_skipped(workspace), *lines])


def _choose_files(
    names: list[str], found: _Findings, workspace: Workspace, services: Services
) -> Iterator[str]:
    """Of many files: all that may have the literal, and those that may have the best passages."""
    if not names[_ALL_READ:]:
        yield from names
        return
    literal = normalise(found.literal)
    held, unknown = scan_for_words(names, {*found.terms, literal}, workspace, services.check)
    weights = weights_of(held)
    first = {*unknown, *(name for name, terms in held.items() if literal in terms)}
    # Markup may stand between the words of the literal.
    needed = {term for term in found.terms if term in literal}
    first.update(name for name in held if needed <= held[name] and name.lower().endswith(PAGES))
    first.update(nlargest(_LIKELIEST, filter(held.get, held), weights.__getitem__))
    for term in found.terms:  # or the result would say that no file mentions it
        first.update(islice((name for name, terms in held.items() if term in terms), _FOR_A_TERM))
    yield from (name for name in names if name in first)
    # A word weighs by how rare it is in all the files, of which each unread one is one passage.
    found.passages += len(names) - len(first)
    found.spread.update(chain.from_iterable(held[name] for name in held if name not in first))
    if found.exact or not (ranked := found.ranked()):
        return
    # The passages like the best one are counted and added up, so none may be missed.
    best = ranked[0][0]
    rest = [name for name, terms in held.items() if best.held <= terms and name not in first]
    most = _MOST_ADDED if len(found.amounts[best]) == found.sizes[best] else _MOST_COUNTED
    for name in rest[:most]:
        found.spread.subtract(held[name])
        yield name
    found.unranked = len(rest[most:])


def _scan_file(workspace: Workspace, name: str, found: _Findings) -> str:
    document = workspace.document(name)
    if is_shown := found.scan(name, document.text):
        workspace.shown.append((workspace.paths.resolve(name), None, 1))
    found.add_definitions(name, document.text)
    if name.lower().endswith(PAGES) and not found.exact[name]:
        markup = workspace.document(name, source=True).text
        found.in_markup += [name] * (normalise(found.literal) in normalise(markup))
    # A guess at the encoding can hide no word that is plain ASCII.
    if document.encoding_note and (is_shown or not found.literal.isascii()):
        found.encoding_notes.append(f"[{name}: {document.encoding_note}]")
    idle = (document.encoding_note, "" if is_shown else BY_OCR)
    notes = (note for note in document.notes if note not in idle)
    workspace.skipped += (f"{name}: {note}" for note in notes)
    return document.text


def _is_large_mailbox(workspace: Workspace, name: str) -> bool:
    """One that is too large to be decoded is still text."""
    try:
        if name.lower().endswith(".mbox"):
            workspace.document(name)
    except ToolError as error:
        if error.code == "too_large":
            workspace.skipped.append(f"{name}: It is too large for its encoded parts to be read.")
            return True
    return False


def _scan_for_literal(
    workspace: Workspace, name: str, found: _Findings, services: Services
) -> None:
    """The words matter only if the literal is nowhere, and take far longer to rank."""
    literal = normalise(found.literal)
    for piece in _read_pieces(workspace, name, services):
        if literal not in piece.plain:
            continue
        if found.exact_lines <= found.most_lines:
            found.scan(name, piece.hidden(workspace.redaction).text, piece.first_line)
            continue
        # From here on only the count and the last line are shown.
        lines, last = piece.lines_with(literal)
        if piece.may_have_a_secret_in(lines):
            lines, last = piece.hidden(workspace.redaction).lines_with(literal)
        if lines:
            found.tally(name, lines, last)


def _read_pieces(workspace: Workspace, name: str, services: Services) -> Iterator[long_text.Piece]:
    workspace.shown.append((real := workspace.paths.resolve(name), None, 1))
    for piece in long_text.read_pieces(workspace.paths.at(real), name):
        services.check()
        yield piece


def _find_definitions(lines: list[str], texts: dict[str, str]) -> list[str]:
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


def _format_findings(found: _Findings, searched: int) -> list[str]:
    total = found.exact.total()
    if not total:
        if not (best := found.best()):
            return [f"No match in {plural(searched, 'file')}."]
        names = re.findall(r"(?<=\w )[A-Z][\w-]+|\b\w*\d\w*", found.literal)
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
    if found.exact_lines > found.most_lines:  # the count is the result: more lines would bury it
        first = found.exact_samples[:_EXAMPLES]
        return [f"{head}. The first {_EXAMPLES}:", *first, "The last:", found.exact_last]
    return [f"{head}.", *found.exact_samples]
