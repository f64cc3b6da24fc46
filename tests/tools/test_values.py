"""Whatever a user's tool returns reaches the model whole, and can be read from the journal."""

import functools
import itertools
import json

import pytest

from onbelay import Journal, Limits, Workspace, undo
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
