"""`pytest --quick`: about a minute of the tests, with no model, download or server.

It takes the first case of every test, except those that:

- load a model, download something or start a program. That is read from the code of the test, its
  fixtures and their helpers, so a new test needs no marker;
- are marked `slow`, as a test that takes half a second or more should be.

A test marked `quick` runs even though it starts a program, such as our own command.
"""

import inspect
import re
from functools import cache
from types import CodeType

import pytest

_HEAVY_NAMES = {"pull", "program", "subprocess", "pexpect", "find_chromium"}
_MODEL_NAME = re.compile(r"smollm\d-")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="about a minute, with no model or server")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    first_cases = {}
    for item in filter(_is_quick, items):
        first_cases.setdefault(item.function, item)
    chosen = set(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = first_cases.values()


@pytest.fixture(autouse=True, scope="session")
def _without_models(request, tmp_path_factory):
    """A quick test finds no model and cannot download one, in any process."""

    def refuse(name, settings):
        pytest.fail(f"A quick test may not load {name}. Mark the test `slow`.")

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("quick"):
            empty = str(tmp_path_factory.mktemp("models"))
            patch.setenv("ONBELAY_MODELS", empty)
            patch.setenv("HF_HUB_CACHE", empty)
            patch.setenv("HF_HUB_OFFLINE", "1")
            patch.setattr("onbelay.models.loading.load_file", refuse)
        yield


def _is_quick(item):
    needs_bwrap = "bubblewrap" in item.name  # a program that may have to be fetched
    if item.get_closest_marker("slow") or needs_bwrap:
        return False
    fixtures = [found[-1].func for found in item._fixtureinfo.name2fixturedefs.values()]
    is_heavy = any(map(_is_heavy, [item.function, *fixtures]))
    return bool(item.get_closest_marker("quick")) or not is_heavy


@cache
def _is_heavy(start):
    """Whether this function, or any code of the tests that it names, needs a model or a program."""
    seen, waiting = set(), [start]
    while waiting:
        thing = inspect.unwrap(waiting.pop())
        if thing in seen or not _is_test_code(thing):
            continue
        seen.add(thing)
        if inspect.isclass(thing):
            waiting += filter(inspect.isfunction, vars(thing).values())
            continue
        for code in _walk(thing.__code__):
            named = [thing.__globals__.get(name) for name in code.co_names]
            texts = (one for one in (*code.co_consts, *named) if isinstance(one, str))
            if _HEAVY_NAMES.intersection(code.co_names) or any(map(_MODEL_NAME.search, texts)):
                return True
            waiting += filter(_is_test_code, named)
    return False


def _is_test_code(thing):
    is_code = inspect.isclass(thing) or inspect.isfunction(inspect.unwrap(thing))
    return is_code and thing.__module__.startswith("tests.")


def _walk(code):
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _walk(inner)
