"""Running a project's tests, or one script, on a copy that has the change."""

import difflib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from onbelay.runtime.checks.faults import Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.steps import Work, call, make_calls
from onbelay.tools.builtin.batch import FAILED, NOT_RUN, PASSED
from onbelay.tools.calling.calls import Call
from onbelay.tools.text.display import one_line, some

TESTS_PASS = "the tests that failed now pass"
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?/|__tests__/|conftest\.|test_|tests?\.)|[._](?:test|spec)\."
)
_TAKES_INPUT = re.compile(r"\bargv\b|argparse|\binput\(|stdin|\$\{?[1@#]|\bread\b -")
_OF_THE_MACHINE = re.compile(r"(?m)^[\w.]*(?:Permission|Connection|URL|EOF|OS|gai)[eE]rror")


@dataclass(frozen=True)
class TestRun:
    status: str
    output: str

    @property
    def failures(self) -> set[str]:
        """The tests that failed, as pytest and unittest name them."""
        found = re.findall(r"(?m)^(?:FAILED|FAIL:|ERROR:?) (\S+)", self.output)
        return set(found or ["all"]) if self.status == FAILED else set()

    @property
    def cause(self) -> str:
        errors = re.findall(r"(?m)^(?:E +)?([\w.]*Error\b.*)", self.output)
        return one_line((errors or self.output.split("\n"))[-1])


def is_test(name: str) -> bool:
    return bool(_TEST_FILE.search(name))


def has_tests(context: Context) -> bool:
    names = context.overview.files
    return bool(context.box.sandbox.test_command) or any(
        is_test(n) and n.endswith(".py") for n in names
    )


def try_code(
    context: Context, script: Sequence[str] = (), calls: Sequence[Call] = (), code: str = ""
) -> Work[TestRun]:
    """`script` is a file with its arguments, and `code` its text. Without it, the tests are run."""
    given = {"script": list(script), "calls": [one.model_dump() for one in calls]}
    wanted = call("run_tests", **{key: value for key, value in given.items() if value})
    for attempt in (yield from make_calls(context, [wanted])):
        status = next((s for s in (PASSED, FAILED) if attempt.text.startswith(s)), NOT_RUN)
        ran = TestRun(status, attempt.text.removeprefix(status).strip())
        needs_input = not script[1:] and _TAKES_INPUT.search(code) and not _is_a_crash(ran)
        if status == FAILED and (needs_input or _lacks_something(context, ran)):
            return TestRun(NOT_RUN, "it needs arguments or input" if needs_input else ran.cause)
        return ran
    return TestRun(NOT_RUN, "the agent has no tool run_tests")


def _is_a_crash(ran: TestRun) -> bool:
    """One that no input would mend."""
    return bool(
        re.search(r"(?i)(?:Name|Import|Syntax|Indentation|ModuleNotFound) ?Error", ran.output)
    )


def _lacks_something(context: Context, ran: TestRun) -> bool:
    """The network, or a package. A module that is only misspelt is the code's fault."""
    if missing := re.search(r"No module named '(\w+)", ran.output):
        own = [
            part
            for name in context.overview.files
            for part in PurePosixPath(name).with_suffix("").parts
        ]
        return not difflib.get_close_matches(missing[1], [*own, *sys.stdlib_module_names], 1, 0.8)
    return bool(_OF_THE_MACHINE.search(ran.output))


def check_by_tests(context: Context, name: str, calls: Sequence[Call]) -> Work[str | None]:
    """For changed code: why it is not checked. None if tests that failed now pass.

    Raises:
        Rejection: It has an error that it did not have before.
    """
    script = [] if has_tests(context) else [name]
    if script and not name.endswith(".py"):
        return "No tests were run. Name their command with --test-command."
    code = context.ranking.text_of(name) or "" if script else ""
    before = yield from try_code(context, script, (), code)
    after = yield from try_code(context, script, calls, code)
    is_broken = after.failures - before.failures and before.status != NOT_RUN
    # An assertion may pin the very behaviour that was to change.
    if is_broken and (script or not _only_assertions(after)):
        raise Rejection(prompts.RUN_FAILED.format(output=after.output))
    if script:
        return "The project has no tests, so none were run."
    if after.status == NOT_RUN:
        return f"The tests could not be run: {one_line(after.output)}"
    if after.status == FAILED:
        return f"These tests fail: {some(sorted(after.failures))}."
    if before.status != FAILED:
        return "The tests pass, as they did before."
    changes_tests = any(is_test(one.input["path"]) for one in calls)
    return "The tests pass now, but the change is also to them." if changes_tests else None


def _only_assertions(ran: TestRun) -> bool:
    return set(re.findall(r"(?m)^(?:E +)?([\w.]*Error)\b", ran.output)) <= {"AssertionError"}
