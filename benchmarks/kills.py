"""Scripted runs, killed at random moments and resumed until they are done.

python -m benchmarks.kills [KILLS [SEED]]

Each run must leave what an undisturbed one leaves, and its undo must bring back the first state.
Where a call is in doubt, a stand-in for a person looks whether it had its effect, and says so.
"""

import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

from onbelay import Agent, Journal, Limits, ScriptedModel, builtin_tools, tool, undo
from onbelay.runtime.journal.state import RunState
from tests.scripts import answer, call, contents, fill, together, yes

FILES = {"log.txt": "start\n", "old.txt": "old"} | {f"in/{n}.txt": f"{n}" for n in range(25)}
MANY = "for n in range(15): open(f'made{n}.txt', 'a').write('once')"
SCRIPT = [
    call("edit_file", path="log.txt", old="", new="one\n"),
    call("charge", number=1),
    call("move_files", pattern="in/*.txt", to="out"),
    together(call("fetch"), call("charge", number=2), call("read_file", path="log.txt")),
    call("run_python", code=MANY),
    together(
        call("edit_file", path="log.txt", old="", new="two\n"),
        call("write_file", path="deep/er/new.txt", content="new"),
        call("charge", number=3),
    ),
    call("delete_files", pattern="made1*.txt"),
    call("read_result", id=1, page=2),
    call("edit_file", path="log.txt", old="", new="three\n"),
    call("delete_files", pattern="old.txt"),
    answer(),
]


class Job:
    def __init__(self, place):
        self.home, self.work, self.ledger = place / "home", place / "work", place / "ledger"
        fill(self.work, FILES)
        self.ledger.touch()

    def advance(self):
        def charge(number: int) -> str:
            """Has an effect outside the workspace, and does not say so."""
            time.sleep(0.002)
            with self.ledger.open("a") as file:
                file.write(f"{number}\n")
            time.sleep(0.002)
            return "charged"

        def fetch() -> str:
            """Gives a long result."""
            return "A line of it.\n" * 2000

        tools = [*builtin_tools(), charge, tool(fetch, repeatable=True)]
        agent = Agent(
            ScriptedModel(SCRIPT), tools, self.work, Limits(), approver=yes, home=self.home
        )
        result = agent.resume("last") if self.history() else agent.run("Do the job.")
        while result.status == "needs_human":
            number = RunState.of(self.history()).asked.approval.call.input["number"]
            result = agent.resume("last", approve=str(number) not in self.ledger.read_text())
        assert result.status == "done", result

    def history(self):
        with Journal(self.home) as journal:
            return journal.events("last") if journal.runs() else []

    def survives(self, seconds):
        """Advance it in a process that is killed after that long, if it is not done by then."""
        if not (child := os.fork()):
            try:
                self.advance()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code <= 0, "a resume failed"
        return code == 0

    def traces(self):
        finished = [event for event in self.history() if event.type == "call_finished"]
        errors = {getattr(event.outcome.result, "error_code", None) for event in finished}
        return {
            "files": contents(self.work),
            "charges": sorted(self.ledger.read_text().split()),
            "calls": [event.call_id for event in finished],
            "steps": [event.step for event in self.history() if event.type == "decided"],
            "errors": errors - {None, "outcome_unknown"},
        }


def main() -> None:
    wanted, seed = map(int, [*sys.argv[1:], *["500", "0"][len(sys.argv) - 1 :]])
    chance, after, runs = Random(seed), Counter(), 0
    for _ in range(2):  # the first loads the libraries
        with tempfile.TemporaryDirectory() as place:
            job, started = Job(Path(place)), time.perf_counter()
            job.advance()
            seconds, expected = time.perf_counter() - started, job.traces()
    assert (expected["charges"], expected["errors"]) == (["1", "2", "3"], set())
    while after.total() < wanted:
        with tempfile.TemporaryDirectory() as place:
            job, runs = Job(Path(place)), runs + 1
            while not job.survives(chance.uniform(0, seconds) * chance.choice([0.3, 0.3, 1.5])):
                last = job.history()[-1:]
                if last and getattr(last[0], "status", "") == "done":
                    break
                after[last[0].type if last else "nothing"] += 1
            assert job.traces() == expected, f"run {runs}: {job.traces()}"
            undo("last", home=job.home)
            assert contents(job.work) == {name: text.encode() for name, text in FILES.items()}
    print(f"{after.total()} kills in {runs} runs: no lost step, no doubled effect, all undone.")
    print("The last event before a kill:", dict(after.most_common()))


if __name__ == "__main__":
    main()
