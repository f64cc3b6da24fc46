"""An answer of the type that the caller asked for, with where each field was found."""

from collections import Counter
from collections.abc import Sequence

from onbelay.models.errors import AmbiguousDate, InvalidOutput, OutputCut
from onbelay.models.typed.extraction import Extracted, Extraction
from onbelay.models.typed.fields import reversed_fields
from onbelay.models.typed.written import DAY_FIRST, MONTH_FIRST
from onbelay.runtime.actions import AskHuman, FinalAnswer
from onbelay.runtime.checks.actions import objection
from onbelay.runtime.checks.faults import ONE_ATTEMPT
from onbelay.runtime.context import Context
from onbelay.runtime.intent.answers import read_choice
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.recall.relevance import listed
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop
from onbelay.tools.text.display import some
from onbelay.tools.text.words import has_digits


def typed(context: Context, run: RunState) -> Steps:
    """From the goal, and the text that was given with it."""
    if context.task.output:
        notes = context.task.notes("turn", "preference", "fact", "passage", "part")
        given = [note.text for note in context.task.notes("input")]
        yield from typed_from(context, run, "\n\n".join([*given, listed(notes)]).strip(), None)


def typed_from(context: Context, run: RunState, text: str, names: Sequence[str] | None) -> Steps:
    """`names` are of the files that the text is from. If it then has no field, this returns."""
    turns = [("user", f"{context.task.goal}\n\n{text}".strip())]
    extraction, system = extraction_for(context, run), context.box.instructions
    try:
        result = extraction.value(turns, system)
        answer = FinalAnswer(answer=result.value)
        as_written = FinalAnswer(answer=result.as_written)
        if names is not None and (not result.found or objection(as_written, run, context)):
            return
        is_agreed = False
        if context.effort != "low" and not result.unfound:
            second = extraction.value(turns, system, reversed_fields(extraction.schema))
            is_agreed = second.value == result.value
    except AmbiguousDate as doubt:
        yield AskHuman(question=doubt.question)
    except (InvalidOutput, OutputCut):
        raise ToGeneralLoop from None
    else:
        _note(context, result, some(list(names)) if names else "the text", is_agreed)
        yield answer


def extraction_for(context: Context, run: RunState) -> Extraction:
    assert context.task.output
    readings = [*run.readings, *context.box.readings]
    if run.answers:
        orders = (DAY_FIRST, MONTH_FIRST)
        readings.append(read_choice(context.client, AmbiguousDate.CHOICE, run.answers[-1], orders))
    return context.client.extraction(context.task.output, readings)


def _note(context: Context, result: Extracted, where: str, is_agreed: bool) -> None:
    for name, words in result.found.items():
        context.checks.append(Evidence(kind="quote", source=f"{name}, in {where}", text=words))
    if result.unfound:
        context.doubt(*result.doubts)
        context.caveat(f"The model judged or wrote these itself: {some(list(result.unfound))}.")
    elif result.found:
        names = [words for words in result.found.values() if not has_digits(words)]
        doubts = [f"{words} fills several fields." for words, n in Counter(names).items() if n > 1]
        doubts += [f"The model converted {name} to another unit." for name in result.converted]
        doubts += result.doubts
        doubts += [] if is_agreed else [ONE_ATTEMPT]
        context.conclude("each value stands in the text, and two readings agree", doubts)
