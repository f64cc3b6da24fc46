"""Mending code: run it, show the model the failure and the source, and run its patch."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from onbelay.runtime.checks import edits
from onbelay.runtime.checks.faults import Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form, escape_pattern, fenced, text_in_fence, up_to
from onbelay.runtime.strategies.changes.calls import calls_for_rewrite, make_changes
from onbelay.runtime.strategies.changes.excerpt import Excerpt
from onbelay.runtime.strategies.changes.testing import (
    TESTS_PASS,
    TestRun,
    has_tests,
    is_test,
    try_code,
)
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import read_files
from onbelay.runtime.strategies.steps import Failed, Steps, Work
from onbelay.tools.builtin.batch import FAILED, PASSED
from onbelay.tools.calling.calls import Call
from onbelay.tools.code.outline import outline_of
from onbelay.tools.text.display import fence_for, some

_RELATIVE_IMPORT = re.compile(r"(?m)^from \.")
_MOST_PATCHES = 4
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
    yield from read_files(context, suspects)
    excerpts = {file.name: _excerpt(context, file, before) for file in suspects}
    tests = [f for f in context.ranking.files if is_test(f.name) and f.name in before.output]
    shown = {file.name: _excerpt(context, file, before) for file in tests[:1]} | excerpts
    sources = (prompts.SOURCE.format(name=name, text=fenced(e.text)) for name, e in shown.items())
    question = prompts.REPAIR.format(
        sources="\n\n".join(sources), output=before.output, goal=context.task.goal
    )

    def verify(reply: str) -> Work[Candidate[list[Call]]]:
        name, text = reply.split("\n")[2].removesuffix(":"), text_in_fence(reply)
        excerpt = excerpts[name]
        if text.strip() == excerpt.text.strip():
            raise Rejection(prompts.UNCHANGED)
        edits.check_syntax(name, excerpt.whole, whole := excerpt.replaced(text))
        calls = calls_for_rewrite(name, excerpt.whole, whole)
        after = yield from try_code(context, script, calls)
        fault = prompts.RUN_FAILED.format(output=after.output)
        if after.status == PASSED:
            return Candidate(calls, [*edits.find_losses(name, "fix_bug", excerpt.text, text)])
        if not (after.failures and after.failures < before.failures):
            raise Rejection(fault)
        failing = some(sorted(after.failures))
        return Candidate(calls, [Concern(f"These tests still fail: {failing}.", fault)])

    asked = (prompts.REPAIR_SYSTEM, question, [_patch_form(context, excerpts)])
    try:
        vote = yield from propose(context, *asked, verify, retries=_MOST_PATCHES - 1)
    except Failed:
        raise Failed(f"After {_MOST_PATCHES} attempts, it still fails: {before.cause}") from None
    untested = [f"{name} now runs, but no test checked it." for name in script[:1]]
    context.conclude(TESTS_PASS, [*vote.concerns, *untested])
    yield from make_changes(context, vote.value)


def _patch_form(context: Context, excerpts: dict[str, Excerpt]) -> Form:
    """A reason, the name of one of these files, and then its text anew."""
    texts, names = [one.text for one in excerpts.values()], "|".join(map(escape_pattern, excerpts))
    fence = fence_for("".join(texts))
    pattern = f"[^\n]{{20,500}}\n\n({names}):\n{fence}[a-z]*\n{up_to(fence)}"
    return Form(context.client.profile.short_reply, pattern, draft="\n".join(map(fenced, texts)))


def _failure(context: Context) -> Work[tuple[list[str], TestRun | None]]:
    """That of the tests, or else of the likeliest script. Other named files are its arguments."""
    if has_tests(context) and (ran := (yield from try_code(context))).status == FAILED:
        return [], ran
    ranking = context.ranking
    scripts = [f for f in ranking.files if f.suffix == ".py" and not is_test(f.name)]
    # Run by its path, a module of a package fails on its relative imports, though it is sound.
    scripts = [f for f in scripts if not _is_in_a_package(context, f)]
    for file in [f for f in scripts if f.score][:1] or scripts[:_MOST_SUSPECTS]:
        script = [file.name, *(f.name for f in ranking.named if not f.is_code)]
        ran = yield from try_code(context, script, code=file.text or "")
        if ran.status == FAILED and 'File "' in ran.output:
            return script, ran
    return [], None


def _is_in_a_package(context: Context, file: RankedFile) -> bool:
    marker = PurePosixPath(file.name).with_name("__init__.py")
    return bool(_RELATIVE_IMPORT.search(file.text or "")) and str(marker) in context.overview.files


def _suspects(context: Context, script: Sequence[str], failed: TestRun) -> list[RankedFile]:
    """The files of the traceback, innermost first, then those that they import. Never a test."""
    code = [file for file in context.ranking.files if file.is_code and file.text]
    found = [f for f in code if f.name in script[:1] or _lines_of(f, failed)]
    found.sort(key=lambda file: -failed.output.rfind(file.name))
    for file in found:  # it grows as it goes
        imports = " ".join(re.findall(r"(?m)^.*\b(?:import|require)\b.*", file.text or ""))
        names = set(re.findall(r"\w+", imports))
        used = [f for f in code if f not in found and PurePosixPath(f.name).stem in names]
        found += sorted(used, key=lambda other: not _defines_a_call(other, failed))
    return [file for file in found if not is_test(file.name)][:_MOST_SUSPECTS]


def _lines_of(file: RankedFile, failed: TestRun) -> list[int]:
    pattern = rf'(?<![\w-]){re.escape(file.name)}(?::|", line )(\d+)'
    return [int(number) - 1 for number in re.findall(pattern, failed.output)]


def _calls_in(failed: TestRun) -> list[str]:
    return re.findall(r"\w+\(", failed.output)


def _defines_a_call(file: RankedFile, failed: TestRun) -> bool:
    defined = outline_of(file.name, file.text or "").definitions
    return bool({f"{d.name}(" for d in defined if d.kind == "function"} & {*_calls_in(failed)})


def _excerpt(context: Context, file: RankedFile, failed: TestRun) -> Excerpt:
    text, most_whole = file.text or "", context.client.profile.rewritten_whole
    places = [n for n in _lines_of(file, failed)[::-1] if 0 <= n < text.count("\n")]
    names = " ".join([context.task.goal, *_calls_in(failed)])
    return Excerpt.around(file.name, text, places[:_MOST_PLACES], most_whole, names=names)
