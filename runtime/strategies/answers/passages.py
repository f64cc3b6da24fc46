"""A question to documents: which of them to read, and where to look if they lack the answer."""

import re
from collections.abc import Sequence

from onbelay.runtime.actions import GiveUp
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.reading import answer_from
from onbelay.runtime.strategies.steps import Steps, call, made, reads, within
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.display import one_line, some

_FIRST_ROOM, _SECOND_ROOM = 1800, 3000  # characters
_LONGEST_QUERY = 300
_MOST_LINKED = 2
_MOST_USES = 4
_ID = re.compile(r"\b(?=[\w-]*\d)[^\W\d][\w-]{3,}")
_WORDS = r'start: WORD (", " WORD){1,7}' + "\n" + r"WORD: /[^,\s][^,\n]{0,29}/"


def passages(context: Context, run: RunState, file: RankedFile) -> Steps:
    """If the likeliest files do not have the answer, it looks once more, and with other words."""
    ranking, scale = context.ranking, context.client.profile.scale
    likely = [file, *(f for f in ranking.files if f.score), *ranking.linked_to(file)[:_MOST_LINKED]]
    first = within(ranking.named or likely, scale(_SECOND_ROOM if ranking.named else _FIRST_ROOM))
    long = [f for f in ranking.named or [file] if f not in first and not f.is_data]
    found = yield from made(context, [*reads(first), *_looks_into(context, long, file)])
    yield from answer_from(context, run, found)

    rest = within((f for f in [*likely, *ranking.files] if f not in first), scale(_SECOND_ROOM))
    unread = [f for f in ranking.files if f not in (*first, *rest) and not f.is_data]
    searches = _further_searches(context, unread) if unread or not ranking.sees_all else []
    more = yield from made(context, [*reads(rest), *searches])
    if more := [attempt for attempt in more if attempt not in found]:
        yield from answer_from(context, run, more, found[:1] if first else ())


def _further_searches(context: Context, unread: Sequence[RankedFile]) -> list[Call]:
    """The model names what the files might call it, in their language."""
    samples = (one_line((file.text or "").lstrip("# "), 60) for file in unread[:3])
    asked = examples.TO_REWORD.format(sample=" ".join(samples), goal=_query(context))
    words = context.client.ask(examples.OTHER_WORDS, asked, grammar=_WORDS, max_tokens=60)
    return [call("search_files", query=query) for query in (_query(context), words) if query]


def not_found(run: RunState) -> GiveUp:
    places = [
        str(attempt.call.input.get("path") or attempt.call.input.get("sql") or "a search")
        for attempt in run.attempts()
    ]
    unread = [
        line
        for text in run.results()
        for line in text.split("\n")
        if line.startswith(("Skipped: ", "[Not read: "))
    ]
    where = f" Looked in: {some(list(dict.fromkeys(places)), 12)}." if places else ""
    return GiveUp(reason=" ".join([f"The answer was not found.{where}", *unread]))


def _looks_into(context: Context, long: Sequence[RankedFile], file: RankedFile) -> list[Call]:
    """The calls for files that are too long to read whole, and for what a tool must count."""
    ranking, query = context.ranking, _query(context)
    counts = "word_frequency" in context.approaches
    calls = [call("count_word_frequency", path=file.name)] if counts else []
    if "summarise" in context.approaches:
        return calls + [call("generate_summary", path=one.name) for one in long]
    if counts:
        return calls
    if ranking.named:
        calls += [call("search_files", query=query, path=one.name) for one in long]
    elif not ranking.sees_all or any(
        f.score and not (f.is_short or f.is_data) for f in ranking.files
    ):
        calls.append(call("search_files", query=query))
    return calls + [call("search_files", query=one) for one in _leads(context, file) if long]


def _leads(context: Context, file: RankedFile) -> list[str]:
    """A rare id in the likeliest line that also stands in another file."""
    ranking = context.ranking
    others = "\n".join(other.text or "" for other in ranking.files if other is not file)
    ids = (one for one in _ID.findall(ranking.closest_line(file)) if one not in context.task.goal)
    return [one for one in ids if 0 < others.count(one) <= _MOST_USES][:1]


def _query(context: Context) -> str:
    goal = context.task.goal
    for name in context.task.intent.named:
        goal = goal.replace(name, "")
    return one_line(goal, _LONGEST_QUERY) or context.task.goal
