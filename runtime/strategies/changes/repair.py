"""Mending code: run it, show the model the failure and the source, and run its patch."""

import re
from collections.abc import Generator, Sequence
from pathlib import PurePosixPath

from onbelay.runtime.actions import Action
from onbelay.runtime.checks.edits import Draft, Review
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Failed, Rewrite, applied
from onbelay.runtime.strategies.changes.excerpt import Excerpt
from onbelay.runtime.strategies.changes.mending import mended, without_label
from onbelay.runtime.strategies.changes.testing import Trial, has_tests, is_test, trial
from onbelay.runtime.strategies.fences import explained, fenced
from onbelay.runtime.strategies.steps import Steps, made, reads
from onbelay.tools.builtin.batch import FAILED, PASSED
from onbelay.tools.text.display import plural, some

DEFINITION = re.compile(r"\b(?:def|function|func|fn) (\w+)")
_RELATIVE_IMPORT = re.compile(r"(?m)^from \.")
MOST_PATCHES = 4
_MOST_SUSPECTS = 3
_MOST_PLACES = 3


def repair(context: Context, run: RunState) -> Steps:
    """Returns if nothing fails. Raises Failed if no patch helps."""
    script, before = yield from _failure(context)
    if before is None or not (suspects := _suspects(context, script, before)):
        return
    best = context.ranking.files[0]
    if best.is_code and best.terms and not is_test(best.name) and best not in suspects:
        return  # the goal is about something else
    yield from made(context, reads(suspects))
    excerpts = {file.name: _excerpt(context, file, before) for file in suspects}
    tests = [f for f in context.ranking.files if is_test(f.name) and f.name in before.output]
    shown = {file.name: _excerpt(context, file, before) for file in tests[:1]} | excerpts
    sources = (prompts.SOURCE.format(name=name, text=fenced(e.text)) for name, e in shown.items())
    given = {"output": before.output, "goal": context.task.goal}
    turns = [prompts.REPAIR.format(sources="\n\n".join(sources), **given)]
    drafts = {name: excerpt.text for name, excerpt in excerpts.items()}
    review, last, partly = Review(context, run, "fix_bug"), before, None
    for attempt in range(MOST_PATCHES):
        if (
            reply := explained(context, prompts.REPAIR_SYSTEM, turns, drafts, attempt // 2)
        ) is None:
            break
        said, name, text = reply
        excerpt = excerpts[name]
        text = without_label(name, text, excerpt.text)
        part = mended(context.task.goal, excerpt.text, text, "fix_bug", is_code=True)
        rewrite = Rewrite(name, excerpt.whole, excerpt.replaced(part))
        if not (fault := review.fault(Draft(name, excerpt.text, part, rewrite.old, rewrite.new))):
            last = yield from trial(context, script, rewrite.calls())
            if last.status == PASSED:
                untested = [f"{name} now runs, but no test checked it." for name in script[:1]]
                context.conclude("the tests that failed now pass", untested)
                yield from applied(context, rewrite.calls())
            if last.failures and last.failures < before.failures:
                partly = rewrite, last
            fault = prompts.RUN_FAILED.format(output=last.output)
        turns = turns[:1] if attempt % 2 else [*turns, said, fault]
    if partly:
        context.doubt(f"These tests still fail: {some(sorted(partly[1].failures))}.")
        yield from applied(context, partly[0].calls())
    raise Failed(f"After {plural(MOST_PATCHES, 'attempt')}, it still fails: {last.cause}")


def _failure(context: Context) -> Generator[Action, list[Attempt], tuple[list[str], Trial | None]]:
    """That of the tests, or else of the likeliest script. Other named files are its arguments."""
    if has_tests(context) and (ran := (yield from trial(context))).status == FAILED:
        return [], ran
    ranking = context.ranking
    scripts = [f for f in ranking.files if f.suffix == ".py" and not is_test(f.name)]
    # Run by its path, a module of a package fails on its relative imports, though it is sound.
    scripts = [f for f in scripts if not _is_in_a_package(context, f)]
    for file in [f for f in scripts if f.score][:1] or scripts[:_MOST_SUSPECTS]:
        script = [file.name, *(f.name for f in ranking.named if not f.is_code)]
        ran = yield from trial(context, script, code=file.text or "")
        if ran.status == FAILED and 'File "' in ran.output:
            return script, ran
    return [], None


def _is_in_a_package(context: Context, file: RankedFile) -> bool:
    marker = PurePosixPath(file.name).with_name("__init__.py")
    return bool(_RELATIVE_IMPORT.search(file.text or "")) and str(marker) in context.overview.files


def _suspects(context: Context, script: Sequence[str], failed: Trial) -> list[RankedFile]:
    """The files of the traceback, innermost first, then those that they import. Never a test."""
    code = [file for file in context.ranking.files if file.is_code and file.text]
    found = [f for f in code if f.name in script[:1] or _lines_of(f, failed)]
    found.sort(key=lambda file: -failed.output.rfind(file.name))
    for file in found:  # it grows as it goes
        imports = " ".join(re.findall(r"(?m)^.*\b(?:import|require)\b.*", file.text or ""))
        names = set(re.findall(r"\w+", imports))
        used = [f for f in code if f not in found and PurePosixPath(f.name).stem in names]
        found += sorted(used, key=lambda other: not _definitions_in(other, failed))
    return [file for file in found if not is_test(file.name)][:_MOST_SUSPECTS]


def _lines_of(file: RankedFile, failed: Trial) -> list[int]:
    pattern = rf'(?<![\w-]){re.escape(file.name)}(?::|", line )(\d+)'
    return [int(number) - 1 for number in re.findall(pattern, failed.output)]


def _definitions_in(file: RankedFile, failed: Trial) -> list[int]:
    """The lines that define a function which the failure names."""
    called = set(re.findall(r"(\w+)\(", failed.output))
    defined = map(DEFINITION.search, (file.text or "").split("\n"))
    return [index for index, found in enumerate(defined) if found and found[1] in called]


def _excerpt(context: Context, file: RankedFile, failed: Trial) -> Excerpt:
    count = (file.text or "").count("\n")
    places = [
        n
        for n in [*_lines_of(file, failed)[::-1], *_definitions_in(file, failed)]
        if 0 <= n < count
    ]
    most_whole = context.client.profile.rewritten_whole
    return Excerpt.around(file.name, file.text or "", places[:_MOST_PLACES], most_whole)
