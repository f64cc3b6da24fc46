"""An answer from given texts. One attempt answers at once, and another quotes first."""

from collections.abc import Sequence
from dataclasses import dataclass

from onbelay.models.model import ANY_TEXT
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks import claims, sums
from onbelay.runtime.checks.actions import objection
from onbelay.runtime.checks.agreement import Poll
from onbelay.runtime.checks.report import is_refusal, with_every_unit
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.answers.arithmetic import worked
from onbelay.runtime.strategies.answers.quotes import (
    Quote,
    Source,
    as_evidence,
    closest_quote,
    departs_from,
    doubts_about,
    has_the_answer,
    is_drawn_from,
    names_missing,
    news_in,
    quotes_in,
    quoting,
    sources_in,
)
from onbelay.runtime.strategies.answers.typed import typed_from
from onbelay.runtime.strategies.fences import literal
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, labelled, told
from onbelay.tools.tables.values.units import units_in

_AT_ONCE = Form(300, ANY_TEXT)
_REASONED = Form(200, rf"{literal(prompts.REASONING)}[^\n]+{prompts.SHORT_ANSWER}[^\n]+")
_LONGEST_DENIAL = 320  # characters
_QUOTABLE = ("read_file", "search_files")


@dataclass(frozen=True)
class Reading:
    answer: str
    quotes: Sequence[Quote] = ()


def answer_from(
    context: Context,
    run: RunState,
    attempts: Sequence[Attempt] = (),
    earlier: Sequence[Attempt] = (),
) -> Steps:
    """Ends the run with an answer, unless the notes and these results do not have one.

    The `earlier` ones had none by themselves, but may lead to it.
    """
    attempts = [*attempts, *earlier]
    if not (text := (told(context) + labelled(attempts)).strip()):
        return
    if run.restated == run.typed:  # it may still lean on the turn before
        text = listed(context.task.notes("turn")[-1:]) + text
    if context.task.output:
        names = dict.fromkeys(source.name for source in sources_in(context, attempts))
        yield from typed_from(context, run, text, list(names))
        return
    computed = "\n".join(a.text for a in attempts if a.call.tool_name not in _QUOTABLE)
    is_a_fact = not computed and {"summarise", "write_text"}.isdisjoint(context.approaches)
    sources = sources_in(context, attempts) if is_a_fact else []
    if (poll := _poll(context, text, sources, computed)) is None:
        return
    closest = closest_quote(poll.majority[0].answer, context.task.goal, sources)
    if closest and earlier and closest[0].source.text == earlier[0].text:
        return
    if not (said := sources and _computed(context, text, sources, poll)):
        sound = (
            r for r in poll.results if not objection(FinalAnswer(answer=r.answer), run, context)
        )
        poll.results = list(sound)
        if not poll.results:
            raise ToGeneralLoop
        said = poll.majority[0].answer
        if sources:
            _note_quotes(context, sources, poll)
    yield with_every_unit(FinalAnswer(answer=said), run, context)


def sentence_for(context: Context, text: str) -> str:
    """The model's answer from a result that code has computed."""
    return _replies(context, text, [_AT_ONCE])[0] or ""


def _replies(context: Context, text: str, forms: Sequence[Form]) -> list[str | None]:
    wishes = "".join(f"\n{note.text}" for note in context.task.notes("preference"))
    question = prompts.READ.format(sources=text, goal=context.task.goal, wishes=wishes)
    said = context.client.attempts(FewShot(context.system(prompts.READ_SYSTEM)), [question], forms)
    return [reply and context.box.policy.filter_answer(reply.strip()) for reply in said]


def _poll(
    context: Context, text: str, sources: Sequence[Source], computed: str
) -> Poll[Reading] | None:
    """None if the first attempt says that the text has no answer."""
    goal = context.task.goal
    poll = Poll[Reading](
        context.effort if sources else "low", lambda a, b: _agree(a.answer, b.answer, goal)
    )
    for forms in poll.rounds([_AT_ONCE, quoting(sources), _REASONED]):
        replies = _replies(context, text, forms)
        if not poll.results and not replies[0]:
            raise ToGeneralLoop
        if not poll.results and _denies(context, replies[0] or "", sources, computed):
            return None
        poll.results += [
            Reading(said)
            if form.pattern == ANY_TEXT
            else Reading(said.rpartition(prompts.SHORT_ANSWER)[2], quotes_in(said, sources))
            for form, said in zip(forms, replies, strict=True)
            if said
        ]
        if _is_a_sum(poll, f"{text}\n{goal}"):
            break  # code settles that, and no further reading
    return poll


def _denies(context: Context, reply: str, sources: Sequence[Source], computed: str) -> bool:
    """The model takes much bad news for a refusal. So a reply that the text bears out is none."""
    goal = context.task.goal
    figures = set(claims.new_figures(reply, goal))
    if figures - set(claims.new_figures(reply, computed)) - {"0"} or is_drawn_from(
        reply, goal, sources
    ):
        return False
    return len(reply) <= _LONGEST_DENIAL and is_refusal(context.client, reply)


def _agree(one: str, other: str, goal: str) -> bool:
    """The longer has the figures of the shorter, and most of what it adds to the goal."""
    short, long = sorted((one, other), key=lambda answer: len(news_in(answer, goal)))
    news = news_in(short, goal)
    if claims.new_figures(short, f"{long} {goal}") or names_missing(short, f"{long} {goal}"):
        return False
    if claims.new_figures(short, goal):
        return True
    return len(news & news_in(long, goal)) * 3 >= len(news) * 2 and bool(news or short == long)


def _is_a_sum(poll: Poll[Reading], known: str) -> bool:
    return any(claims.new_figures(one.answer, known) for one in poll.results)


def _computed(
    context: Context, text: str, sources: Sequence[Source], poll: Poll[Reading]
) -> str | None:
    """Where the model has done a sum in its head, it sets the sum up for code instead."""
    goal, said = context.task.goal, poll.majority[0].answer
    known = f"{text}\n{goal}"
    if (
        not _is_a_sum(poll, known)
        or not context.dependencies.aids.checks
        or len(units_in(text)) > 1
    ):
        return None
    question = prompts.READ.format(sources=text, goal=goal, wishes="")
    if (working := worked(context, question)) is None:
        return None
    quotes = closest_quote(working.text, goal, sources)
    context.checks[:0] = [as_evidence(context, quote) for quote in quotes]
    last = [n for n in claims.new_figures(said, known) if n[0].isdigit()][-1:]
    has_it = last and sums.is_rounded(last[0], working.value)
    return said if has_it else context.box.policy.filter_answer(working.text)


def _note_quotes(context: Context, sources: Sequence[Source], poll: Poll[Reading]) -> None:
    goal, majority = context.task.goal, poll.majority
    quoted = next((one for one in majority if one.quotes), None)
    answer = (quoted or majority[-1]).answer
    quotes = quoted.quotes if quoted else ()
    if not has_the_answer(answer, quotes, goal):
        quotes = closest_quote(answer, goal, sources)
    context.checks += [as_evidence(context, quote) for quote in quotes]
    doubts = [poll.doubt("readings"), *doubts_about(answer, quotes, sources, goal)]
    if not any(doubts) and departs_from(majority[0].answer, answer, quotes, goal):
        doubts.append("The answer says more than the quotation, or something else.")
    context.conclude("two readings agree, and the quotation has the answer in it", doubts)
