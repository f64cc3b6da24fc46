"""A question to documents: read the likeliest, and answer from a prompt that has nothing else."""

from collections.abc import Generator, Sequence

from onbelay.runtime.actions import Action, FinalAnswer, GiveUp
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.actions import objection, unsupported
from onbelay.runtime.checks.answers import is_refusal, with_every_unit
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.strategy import (
    Steps,
    ToGeneralLoop,
    call,
    labelled,
    made,
    reads,
    told,
    within,
)
from onbelay.tools.calls import Call
from onbelay.tools.tables.units import units_in
from onbelay.tools.text import one_line, some

_FIRST_ROOM, _SECOND_ROOM = 1600, 3000  # characters
_ANSWER_TOKENS = 300
_LONGEST_QUERY = 300
_MOST_LINKED = 2
_LONGEST_DENIAL = 320  # characters
_EXPRESSION = r"[0-9(][0-9.() +*/-]{2,120}=?"


def passages(context: Context, run: RunState, file: RankedFile) -> Steps:
    """If the likeliest files do not have the answer, it looks once more, in the others."""
    ranking = context.ranking
    likely = [file, *(f for f in ranking.files if f.score), *ranking.linked_to(file)[:_MOST_LINKED]]
    first = within(ranking.named or likely, _FIRST_ROOM if not ranking.named else _SECOND_ROOM)
    long = [f for f in ranking.named or [file] if f not in first and not f.is_data]
    found = yield from made(context, [*reads(first), *_looks_into(context, long, file)])
    counts = "\n".join(a.text for a in found if a.call.tool_name == "count_word_frequency")
    yield from answer_from(context, run, labelled(found), counts)

    rest = within((f for f in [*likely, *ranking.files] if f not in first), _SECOND_ROOM)
    unread = [f for f in ranking.files if f not in (*first, *rest, *long) and not f.is_data]
    search = [call("search_files", query=_query(context))] if unread or not ranking.sees_all else []
    if more := labelled((yield from made(context, [*reads(rest), *search]))):
        yield from answer_from(context, run, f"{more}\n\n{labelled(found[:1])}")


def answer_from(context: Context, run: RunState, sources: str, computed: str = "") -> Steps:
    """Ends the run with an answer, unless the sources do not have one.

    `computed` is what a query or a script gave. A reply that has a figure of it is an answer.
    """
    if not (sources := (told(context) + sources).strip()):
        return
    if run.restated == run.typed:  # it may still lean on the turn before
        sources = listed(context.task.notes("turn")[-1:]) + sources
    if context.task.output:
        raise ToGeneralLoop
    if (answer := _reading(context, sources, computed)) is None:
        return
    if objection(answer, run, context):  # mostly a sum that the model got wrong
        answer = _reading(context, (yield from _with_a_sum(context, run, sources)))
    if answer is None or objection(answer, run, context):
        raise ToGeneralLoop
    yield with_every_unit(answer, run, context)


def _reading(context: Context, sources: str, computed: str = "") -> FinalAnswer | None:
    wishes = "".join(f"\n{note.text}" for note in context.task.notes("preference"))
    prompt = prompts.READ.format(sources=sources, goal=context.task.goal, wishes=wishes)
    reply = context.client.say(context.system(prompts.READ_SYSTEM), [prompt], _ANSWER_TOKENS)
    if reply is None or reply.cut:
        raise ToGeneralLoop
    text = context.box.policy.filter_answer(str(reply.value).strip())
    figures = claims.new_figures(text, context.task.goal)
    tells = set(figures) - set(claims.new_figures(text, computed)) - {"0"}
    # The model takes a summary of bad news for a refusal, which is never that long.
    if tells or len(text) > _LONGEST_DENIAL or not is_refusal(context.client, text):
        return FinalAnswer(answer=text)
    return None


def _with_a_sum(
    context: Context, run: RunState, sources: str
) -> Generator[Action, list[Attempt], str]:
    """The model sets it up from figures that have a source, and code computes it."""
    prompt = prompts.READ.format(sources=sources, goal=context.task.goal, wishes="")
    reply = context.client.say(prompts.SUM_SYSTEM, [prompt], 60, pattern=_EXPRESSION)
    expression = "" if reply is None or reply.cut else str(reply.value).strip(" =")
    if expression and not unsupported(expression, run, context) and len(units_in(sources)) < 2:
        query = call("query_database", sql=f"SELECT {expression}")
        for attempt in (yield from made(context, [query])):
            if attempt.succeeded:
                value = attempt.text.rpartition("\n")[2]
                return prompts.SUM.format(sources=sources, expression=expression, value=value)
    raise ToGeneralLoop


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
    calls = []
    if "word_frequency" in context.approaches:
        calls.append(call("count_word_frequency", path=file.name))
    for one in long:
        if "summarise" in context.approaches:
            calls.append(call("generate_summary", path=one.name))
        elif "word_frequency" not in context.approaches:
            calls.append(call("search_files", query=_query(context), path=one.name))
    if not context.ranking.sees_all and not context.ranking.named:
        calls.append(call("search_files", query=_query(context)))
    return calls


def _query(context: Context) -> str:
    goal = context.task.goal
    for name in context.task.intent.named:
        goal = goal.replace(name, "")
    return one_line(goal, _LONGEST_QUERY) or context.task.goal
