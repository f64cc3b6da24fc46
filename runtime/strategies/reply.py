"""What needs no file or tool gets the bare model's whole reply."""

from onbelay.models.model import ANY_TEXT, Message, Request
from onbelay.runtime.actions import FinalAnswer
from onbelay.runtime.checks.report import is_refusal
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.strategies.answers.look_up import look_up
from onbelay.runtime.strategies.answers.passages import describe_search
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Steps
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import stems

_LONGEST_APOLOGY = 600  # characters
_LONGEST_TABLE = 300  # characters
_MOST_WORDS = 2 / 3
_QUESTIONS = (["find_fact"], ["calculate"])


class CutAnswer(FinalAnswer):
    """It reached the token limit."""


def from_files(context: Context, run: RunState) -> Steps:
    """The Intent sees no file, so it may take a question about one for general knowledge."""
    best = next(iter(context.ranking.files), None)
    if not (best and best.terms) or context.task.notes("turn", "input"):
        return
    has_its_words = len(best.terms) >= max(2, _MOST_WORDS * len(stems(context.task.goal)))
    is_about_it = has_its_words or (best.is_data and _asks_for_rows(context, best))
    if is_about_it and context.approaches in _QUESTIONS:
        yield from look_up(context, run)


def _asks_for_rows(context: Context, file: RankedFile) -> bool:
    closest = max(file.tables, key=lambda line: len(file.terms.intersection(line.stems)))
    table = one_line(context.box.policy.filter_result(closest.text), _LONGEST_TABLE)
    asked = examples.TO_TELL_SOURCE.format(table=table, goal=one_line(context.task.goal, 600))
    return context.client.classify(examples.SOURCE, asked) == "rows"


def reply(context: Context, run: RunState) -> Steps:
    if (answer := _bare_reply(context)) is None:
        return
    if isinstance(answer, CutAnswer) or not _refuses(context, answer):
        yield answer
    elif context.overview.files and not run.attempts():  # it may be about the files after all
        yield from look_up(context, run)
    # A long reply has delivered something, whatever it opens with.
    if len(answer.answer) <= _LONGEST_APOLOGY:
        raise Failed(answer.answer)
    yield answer


def plain_reply(context: Context, run: RunState) -> Steps:
    """With no look at any file, and no check."""
    if answer := _bare_reply(context):
        yield answer


def general_knowledge(context: Context, run: RunState) -> Steps:
    """For a look-up that found nothing."""
    if run.has_slipped or context.task.output:
        return
    is_public = not (context.ranking.leads_to_a_file or context.task.intent.named) and (
        not context.overview.files or context.is_general_knowledge
    )
    if is_public and (answer := _bare_reply(context)) and not _refuses(context, answer):
        yield answer
    raise Failed(describe_search(run))


def _refuses(context: Context, answer: FinalAnswer) -> bool:
    return context.dependencies.aids.checks and is_refusal(context.client, answer.answer)


def _bare_reply(context: Context) -> FinalAnswer | None:
    task = context.task
    if task.output:
        return None
    messages = [Message("system", context.system(prompts.REPLY_SYSTEM))]
    for turn in task.notes("turn"):
        messages += [Message("user", turn.source), Message("assistant", turn.answered)]
    messages.append(Message("user", show_notes(context, "preference") + task.goal))
    most = context.client.profile.short_reply
    request = Request(
        messages, {"type": "string"}, most, task.temperature, task.seed, pattern=ANY_TEXT
    )
    if (said := context.client.side_call(request)) is None:
        return None
    text = str(said.value).strip()
    return CutAnswer(answer=text) if said.cut else FinalAnswer(answer=text)
