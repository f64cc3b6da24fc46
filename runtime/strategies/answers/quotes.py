"""Quotations: a grammar that allows only true ones, where they stand, and what they bear out."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from onbelay.runtime.checks import claims
from onbelay.runtime.context import Context
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.forms import Form
from onbelay.tools.documents.reading import DOCUMENTS, PAGES, PICTURES
from onbelay.tools.text.display import some, writable
from onbelay.tools.text.passages import passages_of, place_in, span_of
from onbelay.tools.text.words import plain_words, stems

_FOUND = re.compile(r"(?m)^(.+?):(\d+): (?:\(.*?\) )?")
_MARK = "\n> "
_COPIED = 3  # words
_MOST_TOKENS = 250
_NEARLY_ALL = 0.75
_PAGED = (".pdf", ".pptx", ".odp")


@dataclass(frozen=True)
class Source:
    """A text that the model was shown."""

    name: str
    text: str
    line: int = 1


@dataclass(frozen=True)
class Quote:
    source: Source
    text: str


@dataclass(frozen=True)
class Reading:
    answer: str
    quotes: Sequence[Quote] = ()

    @classmethod
    def of(cls, reply: str, sources: Sequence[Source]) -> "Reading":
        """A served model may have ignored the grammar, so each quotation is looked for."""
        before, _, answer = reply.strip().rpartition(prompts.SHORT_ANSWER)
        homes = {t: [s for s in sources if span_of(t, s.text)] for t in before.split(_MARK)[1:]}
        return cls(answer, [Quote(found[0], text) for text, found in homes.items() if found])


def sources_in(context: Context, attempts: Sequence[Attempt]) -> list[Source]:
    notes = context.task.notes("fact", "passage", "input")
    found = [Source(note.source or note.id or "the input", note.text) for note in notes]
    for attempt in (one for one in attempts if one.succeeded):
        if attempt.call.tool_name == "read_file":
            found.append(Source(attempt.call.input["path"], attempt.text))
        elif attempt.call.tool_name == "search_files":
            found += _passages_in(attempt.text)
    return [source for source in found if source.text.strip()]


def _passages_in(result: str) -> Iterator[Source]:
    _, *parts = _FOUND.split(result)
    for name, line, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield Source(name, text.strip("…\n"), int(line))


def quoting_form(sources: Sequence[Source]) -> Form:
    """One or two runs of the sources' own words, and then the answer."""
    texts = dict.fromkeys(" ".join(writable(source.text).split()) for source in sources)
    runs = " | ".join(f"%regex {json.dumps({'substring_words': text})}" for text in texts)
    opening, mark, closing = map(json.dumps, (prompts.QUOTING, _MARK, prompts.SHORT_ANSWER))
    grammar = (
        f"start: {opening} {mark} QUOTE ({mark} QUOTE)? {closing} /[^\\n]+/\n"
        f"QUOTE: ({runs}) & /.*\\w.*/"
    )
    return Form(_MOST_TOKENS, grammar=grammar)


def closest_quote(answer: str, goal: str, sources: Sequence[Source]) -> list[Quote]:
    """The sentence or line that has most of what the answer adds to the goal."""
    told, asked = news_in(answer, goal), set(stems(goal))
    figures = " ".join(claims.new_figures(answer, goal))
    quotes = [Quote(source, " ".join(text.split())) for source, text in _sentences(sources)]

    def fit(quote: Quote) -> tuple[bool, int, int]:
        held = set(stems(quote.text))
        has_the_figures = bool(figures) and not claims.new_figures(figures, quote.text)
        return has_the_figures, len(told & held), len(asked & held)

    best = max(quotes, key=fit, default=None)
    return [best] if best and any(fit(best)[:2]) else []


def is_drawn_from(answer: str, goal: str, sources: Sequence[Source]) -> bool:
    """Whether one sentence has nearly all that the answer adds to the goal."""
    news, closest = news_in(answer, goal), closest_quote(answer, goal, sources)
    return any(len(news.intersection(stems(q.text))) >= _NEARLY_ALL * len(news) for q in closest)


def _sentences(sources: Sequence[Source]) -> Iterator[tuple[Source, str]]:
    """Each line, or each sentence of a long one."""
    for source in sources:
        for passage in passages_of(source.text):
            for text in passage.sentences or passage.text.split("\n"):
                yield source, text


def news_in(answer: str, goal: str) -> set[str]:
    return set(stems(answer)) - set(stems(goal))


def as_evidence(context: Context, quote: Quote) -> Evidence:
    name = quote.source.name
    file = next((file for file in context.ranking.files if file.name == name), None)
    whole = file.text if file and file.text else ""
    is_paged = name.lower().endswith(_PAGED)
    if is_paged and not whole:  # it was too large to be ranked by its text
        whole = context.ranking.text_of(name) or ""
    start = len("\n".join(whole.split("\n")[: quote.source.line - 1]))
    has_no_lines = name.lower().endswith((*DOCUMENTS, *PAGES, *PICTURES)) and not is_paged
    if has_no_lines or not (file or quote.source.line > 1):
        place = name
    elif span := span_of(quote.text, whole[start:]):
        place = f"{name}, {place_in(whole, start + span[0])}"
    else:
        place = f"{name}, line {quote.source.line}"
    return Evidence(kind="quote", source=place, text=quote.text)


def agree(goal: str, one: Reading, other: Reading) -> bool:
    """The longer has the figures of the shorter, and most of what it adds to the goal."""
    short, long = sorted((one.answer, other.answer), key=lambda said: len(news_in(said, goal)))
    if claims.new_figures(short, f"{long} {goal}") or _names_missing(short, f"{long} {goal}"):
        return False
    if claims.new_figures(short, goal):
        return True
    news = news_in(short, goal)
    return len(news & news_in(long, goal)) * 3 >= len(news) * 2 and bool(news or short == long)


def find_support(
    readings: Sequence[Reading], sources: Sequence[Source], goal: str
) -> tuple[Sequence[Quote], list[str]]:
    """The quotations for readings that agree, and why those may be beside the point."""
    quoted = next((one for one in readings if one.quotes), readings[-1])
    answer, quotes, doubts = quoted.answer, quoted.quotes, []
    if not _has_the_answer(answer, quotes, goal):
        quotes = closest_quote(answer, goal, sources)
    if not _has_the_answer(answer, quotes, goal):
        return quotes, ["The quotation does not have the answer in it."]
    around = " ".join(f"{quote.source.name} {quote.source.text}" for quote in quotes)
    if not set(stems(goal)).intersection(stems(around)):
        doubts.append("The quoted text has none of the question's words.")
    elif names := claims.new_figures(goal, around) + _names_missing(goal, around):
        doubts.append(f"The quoted text does not mention {some(names)}.")
    if rival := _rival(quotes, sources, set(stems(goal)), news_in(answer, goal)):
        doubts.append(f"{rival} has a passage that fits as well, and says something else.")
    if _departs_from(readings[0].answer, answer, quotes, goal):
        doubts.append("The answer says more than the quotation, or something else.")
    return quotes, doubts


def _has_the_answer(answer: str, quotes: Sequence[Quote], goal: str) -> bool:
    """Its figures, if it has any. Or else most of what it adds to the goal."""
    quoted, news = " ".join(quote.text for quote in quotes), news_in(answer, goal)
    if claims.new_figures(answer, goal):
        return not claims.new_figures(answer, f"{quoted} {goal}")
    return len(news.intersection(stems(quoted))) * 2 > len(news)


def _departs_from(answer: str, short: str, quotes: Sequence[Quote], goal: str) -> bool:
    """Whether it copies a quotation but for a word inside it, or has a rival to its figure."""
    said = plain_words(answer)
    for quote in quotes:
        steps = SequenceMatcher(None, plain_words(quote.text), said, False).get_opcodes()
        for before, (step, start, end, *_), after in zip(steps, steps[1:], steps[2:], strict=False):
            copied = before[2] - before[1] + after[2] - after[1]
            if step == "delete" and end - start == 1 and copied >= _COPIED:
                return True
    known = " ".join([goal, *(f"{quote.source.name} {quote.text}" for quote in quotes)])
    if not claims.new_figures(short, goal):  # the answer is no figure, so others are only context
        known += " ".join(f" {quote.source.text}" for quote in quotes)
    return any(figure[0].isdigit() for figure in claims.new_figures(answer, known))


def _names_missing(goal: str, text: str) -> list[str]:
    known = set(stems(text))
    names = re.findall(r"(?<=[\w,] )[A-Z]\w{2,}", goal)
    return [name for name in names if not known.issuperset(stems(name))]


def _rival(
    quotes: Sequence[Quote], sources: Sequence[Source], asked: set[str], news: set[str]
) -> str | None:
    """The name of a source with a line that has all of the goal's words that the quotation has."""
    held = asked.intersection(stems(" ".join(f"{q.source.name} {q.text}" for q in quotes)))
    for source, line in _sentences(sources):
        has = set(stems(line))
        is_quoted = any(span_of(line, q.text) or span_of(q.text, line) for q in quotes)
        fits = has & asked and held <= has.union(stems(source.name))
        if fits and not is_quoted and not news & has and not line.startswith("#"):
            return source.name
    return None
