"""A question to documents: which of them to read, and where to look if they lack the answer."""

from collections.abc import Sequence

from onbelay.runtime.actions import MOST_CALLS
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.strategies.answers.reading import answer_from
from onbelay.runtime.strategies.sources import read_files, short_files
from onbelay.runtime.strategies.steps import Steps, call
from onbelay.tools.calling.calls import Call
from onbelay.tools.code.views import ranges_to_read
from onbelay.tools.text.display import one_line, some

_FIRST_ROOM, _SECOND_ROOM = 1800, 3000  # characters
_LONGEST_QUERY = 300
_MOST_LINKED = 2
_WORDS = r'start: WORD (", " WORD){1,7}' + "\n" + r"WORD: /[^,\s][^,\n]{0,29}/"


def passages(context: Context, run: RunState, file: RankedFile) -> Steps:
    """If the likeliest files do not have the answer, it looks once more, and with other words."""
    ranking = context.ranking
    likely = [file, *(f for f in ranking.files if f.score), *ranking.linked_to(file)[:_MOST_LINKED]]
    first = short_files(
        context, ranking.named or likely, _SECOND_ROOM if ranking.named else _FIRST_ROOM
    )
    long = [f for f in ranking.named or [file] if f not in first and not f.is_data]
    looks = _looks_into(context, long, file, MOST_CALLS - len(first))
    found = yield from read_files(context, first, *looks)
    yield from answer_from(context, run, found)

    rest = short_files(
        context, (f for f in [*likely, *ranking.files] if f not in first), _SECOND_ROOM
    )
    unread = [f for f in ranking.files if f not in (*first, *rest) and not f.is_data]
    searches = _further_searches(context, unread) if unread or not ranking.sees_all else []
    more = yield from read_files(context, rest, *searches)
    if more := [attempt for attempt in more if attempt not in found]:
        yield from answer_from(context, run, [*more, *found[: bool(first)]])


def _further_searches(context: Context, unread: Sequence[RankedFile]) -> list[Call]:
    """The model names what the files might call it, in their language."""
    samples = (one_line((file.text or "").lstrip("# "), 60) for file in unread[:3])
    asked = examples.TO_REWORD.format(sample=" ".join(samples), goal=_query(context))
    words = context.client.ask(examples.OTHER_WORDS, asked, grammar=_WORDS, max_tokens=60)
    return [call("search_files", query=query) for query in (_query(context), words) if query]


def describe_search(run: RunState) -> str:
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
    return " ".join([f"The answer was not found.{where}", *unread])


def _looks_into(
    context: Context, long: Sequence[RankedFile], file: RankedFile, most: int
) -> list[Call]:
    """The calls for files that are too long to read whole, and for what a tool must count."""
    ranking, query = context.ranking, _query(context)
    counts = "word_frequency" in context.approaches
    calls = [call("count_word_frequency", path=file.name)] if counts else []
    if "summarise" in context.approaches:
        return calls + [call("generate_summary", path=one.name) for one in long]
    if counts:
        return calls
    room, goal = max(most // (len(long) or 1) - 1, 0), context.task.goal
    for one in long:
        ranges, is_all = ranges_to_read(one.name, one.text or "", goal, one.read_whole, room)
        calls += [call("read_file", path=one.name, lines=f"{r.start + 1}-{r.stop}") for r in ranges]
        if ranking.named and not is_all:
            calls.append(call("search_files", query=query, path=one.name))
    is_any_long = any(f.score and not (f.is_short or f.is_data) for f in ranking.files)
    if not ranking.named and (is_any_long or not ranking.sees_all):
        calls.append(call("search_files", query=query))
    return calls


def _query(context: Context) -> str:
    goal = context.task.goal
    for name in context.task.intent.named:
        goal = goal.replace(name, "")
    return one_line(goal, _LONGEST_QUERY) or context.task.goal
