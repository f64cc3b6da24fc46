import threading

import pytest

from onbelay import tool
from onbelay.tools import runner
from tests.scripts import answer, call, fill, play, together


def results(folder, tools, *actions):
    return play(folder, [*actions, answer()], tools=tools)[1]


def test_the_format_is_checked_and_only_named_fields_are_dropped(folder):
    @tool(returns="json", drop=("debug",))
    def fetch(body: str) -> str:
        return body

    bodies = ["<html><h1>502 Bad Gateway</h1>", '{"a": [{"debug": 1, "etag": 2, "b": 3}]}']
    page, data = results(folder, [fetch], *(call("fetch", body=body) for body in bodies))
    assert "HTML page" in page.message and data.content == {"a": [{"etag": 2, "b": 3}]}


@pytest.mark.slow
def test_a_huge_result_is_kept_outside_the_prompt(folder):
    def dump() -> str:
        return "some filler text\n" * 3_000_000 + "the needle"

    first, found = results(folder, [dump], call("dump"), call("read_result", id=1, find="needle"))
    assert len(first.content) < 5000 and "read_result with id=1" in first.content
    assert found.content.endswith("3000001: the needle")


def test_retries_then_the_fallback(folder, monkeypatch):
    monkeypatch.setattr(runner, "RETRY_WAITS", (0, 0))
    tries = []

    @tool
    def spare() -> str:
        return f"after {len(tries)}"

    @tool(repeatable=True, fallback=spare)
    def flaky() -> str:
        tries.append(1)
        raise ConnectionError

    assert results(folder, [flaky], call("flaky"))[0].content == "after 3"


def test_a_timed_out_call_with_effects_is_never_repeated_unasked(folder):
    tries, release = [], threading.Event()

    @tool(timeout=0.1)
    def pay() -> None:
        tries.append(1)
        release.wait()

    result, (first,) = play(folder, [call("pay"), call("pay"), answer()], tools=[pay])
    release.set()
    assert (first.error_code, result.status, tries) == ("outcome_unknown", "needs_human", [1])


def test_pure_results_are_cached_until_their_file_changes(folder):
    fill(folder, {"a": "1"})
    reads = []

    @tool(pure=True)
    def look(path: str) -> str:
        reads.append((folder / path).read_text())
        return reads[-1]

    def change() -> None:
        fill(folder, {"a": "22"})

    again = call("look", path="a")
    found = results(folder, [look, change], again, again, call("change"), again)
    assert [found[i].content for i in (0, 1, 3)] == ["1", "1", "22"] and reads == ["1", "22"]


def test_reading_calls_of_one_action_run_in_parallel(folder):
    both = threading.Barrier(2, timeout=20)

    def meet(name: str) -> str:
        both.wait()
        return name

    found = results(folder, [meet], together(call("meet", name="a"), call("meet", name="b")))
    assert [result.content for result in found] == ["a", "b"]


def test_a_long_result_shows_its_end_too(folder):
    def entries() -> str:
        return "\n".join(f"entry {number} was booked" for number in range(5000))

    _, (result,) = play(folder, [call("entries"), answer()], tools=[entries])
    assert result.content.startswith("entry 0 ") and result.content.endswith(
        "entry 4999 was booked"
    )
    assert "entry 2500" not in result.content
