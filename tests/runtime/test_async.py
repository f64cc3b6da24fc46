"""Agents in asyncio programs, and what a program's own tools may be."""

import asyncio

import numpy as np
import pandas as pd
import pytest

from onbelay import Agent, Journal, ScriptedModel, SetupError, tool
from tests.scripts import answer, call


def agent(folder, function, calls=1):
    actions = [call(function.__name__, n=n) for n in range(calls)]
    return Agent(ScriptedModel([*actions, answer()]), [function], folder)


def test_an_async_tool_runs_on_the_callers_loop_and_its_calls_are_listed(folder):
    async def main():
        opened = asyncio.get_running_loop().create_future()

        async def wait(n: int) -> int:
            return await opened // n

        asyncio.get_running_loop().call_later(0.2, opened.set_result, 7)
        return await agent(folder, wait, 2).arun("Go.")

    failed, worked = asyncio.run(main()).calls
    assert "ZeroDivisionError" in failed.error.message and failed.result is None
    assert (worked.tool_name, worked.input, worked.result) == ("wait", {"n": 1}, 7)


def test_cancelling_the_task_cancels_the_run_and_its_tool(folder):
    seen = []

    async def slow(n: int) -> None:
        seen.append(n)
        try:
            await asyncio.sleep(30)
        finally:
            seen.append("stopped")

    async def main():
        task = asyncio.create_task(agent(folder, slow, 3).arun("Go."))
        while not seen:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        while not seen[1:]:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(main(), 20))
    with Journal() as journal:
        assert (seen, journal.events("last")[-1].status) == ([0, "stopped"], "cancelled")


def test_astream_gives_the_events_and_raises_what_stream_would(folder):
    async def main():
        plain = Agent(ScriptedModel([answer()]), [], folder)
        run = plain.astream("Go.")
        assert [event.type async for event in run][-1] == "run_finished"
        assert (await run.result()).answer == "done"
        with pytest.raises(SetupError, match="empty"):
            await plain.arun(" ")

    asyncio.run(main())


def test_without_a_callers_loop_all_calls_share_one(folder):
    loops = set()

    async def note(n: int) -> None:
        loops.add(asyncio.get_running_loop())

    assert agent(folder, note, 2).run("Go.").status == "done" and len(loops) == 1


class Van:
    def __init__(self):
        self.plate, self._key = "row 69", "hidden"


@pytest.mark.parametrize(
    "value", [pd.DataFrame({"a": [f"row {n}" for n in range(70)]}), np.array(["row 69"]), Van()]
)
def test_a_result_whose_repr_hides_its_content_is_given_whole(folder, value):
    def give(n: int) -> object:
        return value

    shown = str(agent(folder, give).run("Go.").calls[0].result)
    assert "row 69" in shown and "..." not in shown and "hidden" not in shown and "0x" not in shown


def test_a_method_is_a_tool_once_it_is_bound(folder):
    class Desk:
        def double(self, n: int) -> int:
            return 2 * n

    assert agent(folder, Desk().double, 2).run("Go.").calls[1].result == 2
    with pytest.raises(SetupError, match=r"tool\(instance.double\)"):
        tool(Desk.double)
