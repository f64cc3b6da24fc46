"""Whatever a user's tool returns reaches the model whole, and can be read from the journal."""

import asyncio
import functools
import itertools
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import pytest

from onbelay import Journal, Limits, Workspace, tool, undo
from onbelay.tools.calling import values
from tests.scripts import answer, call, contents, onbelay, play, yes


def nested(depth):
    return functools.reduce(lambda inner, _: {"a": [inner]}, range(depth // 2), "core")


def returned(folder, value, **options):
    def give(*, workspace: Workspace) -> object:
        workspace.write_text("made.txt", "x")
        return value

    return play(folder, [call("give"), answer()], tools=[give], approver=yes, **options)


@pytest.mark.parametrize(
    ("value", "part"),
    [
        ({"request_id": "REQ-7731", "etag": "v2", "status": "open"}, "REQ-7731"),
        (nested(200), "core"),
        ({"name": "caf\udce9.txt", "caf\udce9": 1}, "caf"),
        ({"n": 10**5000}, "1" + "0" * 100),
        ({"n": float("nan")}, "NaN"),
        ((n for n in range(3)), "[0, 1, 2]"),
    ],
    ids=["ids", "deep", "bad bytes", "huge", "nan", "generator"],
)
def test_an_odd_result_is_shown_traced_and_undone(folder, value, part):
    run, [result] = returned(folder, value)
    assert run.status == "done" and part in json.dumps(result.content)
    with Journal() as journal:
        assert journal.events(run.run_id)[-1].status == "done"
    for flags in ([], ["--json"]):
        assert onbelay("trace", run.run_id, *flags).returncode == 0
    undo(run.run_id)
    assert contents(folder) == {}


@pytest.mark.slow
@pytest.mark.parametrize("value", [itertools.count(), {"rows": itertools.repeat("x" * 1000)}])
def test_an_endless_generator_is_refused(folder, value):
    _, [result] = returned(folder, value, limits=Limits(max_seconds=60))
    assert result.error_code == "too_large" and contents(folder) == {}


@pytest.mark.parametrize("depth", [150, 250, 5000])
def test_nesting_without_end_spoils_no_run(folder, depth):
    run, _ = returned(folder, nested(depth))
    assert run.status == "done"
    if depth < 1000:
        run, _ = play(folder, [answer(nested(depth)), answer()])
    assert onbelay("trace", run.run_id, "--json").returncode == 0


async def counted(to=2):
    for number in range(to):
        await asyncio.sleep(0)
        yield number


async def later(value):
    return value


@contextmanager
def opened():
    rows = [0, 1]
    yield iter(rows)
    rows.clear()


@asynccontextmanager
async def opened_later():
    yield counted()


@dataclass
class Page:
    rows: object


class Slotted:
    __slots__ = ("_hidden", "rows")

    def __init__(self):
        self.rows, self._hidden = [0, 1], 2

    def __repr__(self):
        return "<2 rows>"


def from_a_database():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("SELECT 0 AS n UNION SELECT 1")


LAZY = {
    "async generator": (counted, [0, 1]),
    "coroutine of a coroutine": (lambda: later(later(counted())), [0, 1]),
    "coroutines in a list": (lambda: [later(0), later(1)], [0, 1]),
    "future": (lambda: ThreadPoolExecutor().submit(list, range(2)), [0, 1]),
    "context manager": (opened, [0, 1]),
    "async context manager": (opened_later, [0, 1]),
    "view": (lambda: {0: "", 1: ""}.keys(), [0, 1]),
    "range": (lambda: range(2), [0, 1]),
    "in a dataclass": (lambda: Page(counted()), {"rows": [0, 1]}),
    "slots": (Slotted, {"rows": [0, 1]}),
    "cursor": (from_a_database, [{"n": 0}, {"n": 1}]),
}


@pytest.mark.parametrize("isolated", [False, True])
def test_a_lazy_result_gives_its_content(folder, isolated):
    def give(kind: str):
        return LAZY[kind][0]()

    actions = [call("give", kind=kind) for kind in LAZY]
    tools, limits = [tool(give, isolated=isolated)], Limits(max_steps=20)
    _, results = play(folder, [*actions, answer()], tools=tools, approver=yes, limits=limits)
    assert [getattr(r, "content", r) for r in results] == [wanted for _, wanted in LAZY.values()]


@pytest.mark.parametrize(
    "value", [object(), len, lambda: 1, Page, functools.partial(len), json, Page(object())]
)
def test_a_result_with_no_content_is_an_error_and_never_a_repr(folder, value):
    _, [result] = returned(folder, value)
    assert result.error_code == "bad_result" and "0x" not in result.message


def test_a_long_async_generator_is_whole_and_an_endless_one_is_refused(folder, monkeypatch):
    assert values.to_plain_value(counted(2000), "text", (), int) == [*range(2000)]
    monkeypatch.setattr(values, "MOST_GENERATED", 3000)
    assert returned(folder, counted(10**12))[1][0].error_code == "too_large"
