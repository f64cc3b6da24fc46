"""Holding the general loop's result against its goal, before the run counts as done."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from onbelay.runtime.actions import Action, FinalAnswer, GiveUp
from onbelay.runtime.checks.actions import unsupported
from onbelay.runtime.checks.report import honest, left_unchanged, outcome_of_changes
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.changes.testing import TESTS_PASS, is_test
from onbelay.tools.builtin.batch import FAILED, PASSED
from onbelay.tools.calling.calls import Failure
from onbelay.tools.calling.results import as_text
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.text.display import some

_GAP = "incomplete"
_ONLY_NAMING = ("list_files", "read_file")  # their results may name a file that was not read
_WRITTEN = ("content", "old", "new")  # and so may these inputs


def objection_to_ending(run: RunState, context: Context) -> Failure | None:
    """The model hears once of what the record shows to be left out. It may have a reason."""
    has_heard = any(step.rejection and step.rejection.error_code == _GAP for step in run.steps)
    if has_heard or not context.dependencies.aids.checks:
        return None
    gaps = list(_gaps(run, context))
    is_a_question = context.task.intent.jobs == ("look_up",) and not context.task.known
    if is_a_question and context.overview.files and not run.attempts():
        gaps.append(prompts.NOT_LOOKED)
    if run.changed() and (left := left_unchanged(run, context)):
        gaps.append(left)
    if run.changed() and isinstance(failed := outcome_of_changes(run, context), GiveUp):
        gaps.append(failed.reason)
    message = prompts.BEFORE_ENDING.format(gaps=" ".join(gaps))
    return Failure(error_code=_GAP, message=message) if gaps else None


def conclude(
    answer: FinalAnswer, parts: list[dict[str, Any]] | None, run: RunState, context: Context
) -> Action:
    """The run is not done if the model says so of a part, or if a file was out of its reach.

    A script, and a goal for the user's own tools, have no `parts`.
    """
    clean, said = context.box.policy.filter_answer, as_text(answer.answer)
    undone = [f"Not done: {part['part']}" for part in parts or () if not part["done"]]
    protected, unread = describe_protected(run, context)
    if not (run.sent_back and parts is not None):  # or the user could never have the rest
        undone += protected
    if undone:
        return GiveUp(reason=clean("\n".join([*undone, *unread, said])))
    if parts is None:
        return honest(answer, run, context)
    gaps = [*protected, *unread, *_gaps(run, context)]
    context.doubt(*gaps)
    if _are_tests_mended(run):
        context.passed(TESTS_PASS, verified=True)
    if context.task.output:
        return answer
    ending = outcome_of_changes(run, context) if run.changed() else honest(answer, run, context)
    if not isinstance(ending, FinalAnswer):
        return ending
    # A goal may ask for a change, and for something to be told. But after a strategy's draft was
    # sent back, a small model only copies the report that it finds in its prompt.
    is_a_copy = run.sent_back and any(step.by_rule for step in run.steps)
    words = [said] if run.changed() and not is_a_copy else []
    if words and (figures := unsupported(said, run, context)):
        words.append(f"(No tool's result shows {some(figures)}.)")
    return FinalAnswer(answer=clean("\n".join([*words, *gaps, as_text(ending.answer)])))


def describe_protected(run: RunState, context: Context) -> tuple[list[str], list[str]]:
    """A line on the protected files that were to change, and one on those that were to be read."""
    to_change, to_read = list(context.task.intent.barred), list[str]()
    for attempt in run.attempts():
        if attempt.error_code == "protected":
            writes = context.box.tools[attempt.call.tool_name].risk == "write"
            (to_change if writes else to_read).append(attempt.text.partition(" is protected")[0])

    def line(start: str, names: list[str]) -> list[str]:
        return [f"{start}, as it is protected: {some([*dict.fromkeys(names)])}."] * bool(names)

    return line("Not changed", to_change), line("Not read", sorted({*to_read} - {*to_change}))


def _gaps(run: RunState, context: Context) -> Iterator[str]:
    sources = (name for name in context.task.intent.to_read if name in context.overview.files)
    made = [one for one in run.attempts() if one.succeeded]
    if unread := [name for name in sources if not any(_may_have_read(one, name) for one in made)]:
        yield prompts.UNREAD.format(names=some(unread))
    if (runs := _test_runs(run)[1]) and runs[-1].text.startswith(FAILED):
        yield prompts.TESTS_FAIL


def _may_have_read(attempt: Attempt, name: str) -> bool:
    """Its input or its result has the file's name. SQL and code name a table by the stem."""
    path, given = PurePosixPath(name), attempt.call.input
    texts = [as_text(value) for field, value in given.items() if field not in _WRITTEN]
    texts += [attempt.text] * (attempt.call.tool_name not in _ONLY_NAMING)
    code = " ".join(as_text(given[field]) for field in ("sql", "code") if field in given)
    return any(
        f"_{key(words)}_" in f"_{key(text)}_"
        for words, text in ((path.name, " ".join(texts)), (path.stem, code))
    )


def _are_tests_mended(run: RunState) -> bool:
    """Tests that failed before the first change pass after the last, and were not changed."""
    before, after = _test_runs(run)
    failed = {as_text(one.call.input) for one in before if one.text.startswith(FAILED)}
    return (
        any(one.text.startswith(PASSED) and as_text(one.call.input) in failed for one in after)
        and all(one.call.input.get("script") is None for one in after)
        and all(path.endswith(".py") and not is_test(path) for path in run.changed())
    )


def _test_runs(run: RunState) -> tuple[list[Attempt], list[Attempt]]:
    """Those before the first change, and those after the last."""
    attempts = run.attempts()
    if not (changes := [place for place, attempt in enumerate(attempts) if attempt.paths]):
        return [], []
    before, after = attempts[: changes[0]], attempts[changes[-1] :]
    return list(filter(_is_a_test_run, before)), list(filter(_is_a_test_run, after))


def _is_a_test_run(attempt: Attempt) -> bool:
    """Of the files as they are. A strategy also tries changes that it does not keep."""
    return attempt.call.tool_name == "run_tests" and not attempt.call.input.get("calls")
