"""Scripted runs on three workers, while workers are killed and frozen and the servers restart.

python -m benchmarks.workers [RUNS [SEED]]

It starts its own PostgreSQL and Redis. Where a call is in doubt, a stand-in for a person looks
whether it had its effect, and resumes the run from this process.
"""

import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from onbelay import Agent, Journal, ScriptedModel, submit, undo
from onbelay.tools.tool_files import tools_in
from tests.scripts import answer, call, contents, fill, script_file, yes
from tests.servers import Crew, Postgres, Redis, serving, until

LEASE = 2
FILES = {"log.txt": "start\n", "in/a.txt": "a", "in/b.txt": "b"}
LEFT = {"log.txt": b"start\none\ntwo\n", "out/a.txt": b"a", "out/b.txt": b"b"}
SCRIPT = [
    call("edit_file", path="log.txt", old="", new="one\n"),
    call("fetch"),
    call("charge"),
    call("move_files", pattern="in/*.txt", to="out"),
    call("read_result", id=1, page=2),
    call("edit_file", path="log.txt", old="", new="two\n"),
    answer(),
]
TOOLS = """
import time
from onbelay import Workspace, builtin_tools, tool

tools = builtin_tools()

@tool
def charge(*, workspace: Workspace) -> str:
    with open(f"{workspace.paths.root}.ledger", "a") as file:
        file.write("charged")
    time.sleep(0.1)
    return "charged"

@tool(repeatable=True)
def fetch() -> str:
    time.sleep(0.3)
    return "A line of it.\\n" * 2000
"""


def upset(count, chance, crew, hire, servers, journal):
    """Spread the faults over the runs, and wait until none is left for the workers."""
    faults = ["kill"] * max(count // 25, 1) + ["freeze"] * max(count // 100, 1) + [*servers]
    chance.shuffle(faults)

    def ended():
        return sum(run.status not in ("queued", "unfinished") for run in journal.runs())

    for number, fault in enumerate(faults, 1):
        due = count * number / (len(faults) + 2)
        until(lambda due=due: ended() >= due)
        time.sleep(chance.uniform(0, 0.4))
        living = [worker for worker in crew.workers if worker.poll() is None]
        victim = chance.choice(
            [worker for worker in living if "begun" in crew.log(worker)] or living
        )
        if fault == "kill":
            victim.kill()
            hire()
        elif fault == "freeze":
            victim.send_signal(signal.SIGSTOP)
            time.sleep(2 * LEASE)
            victim.send_signal(signal.SIGCONT)
        else:
            servers[fault].stop()
            time.sleep(1)
            servers[fault].start()
    until(lambda: ended() == count)
    return Counter(faults)


def main() -> None:
    count, seed = map(int, [*sys.argv[1:], *["200", "0"][len(sys.argv) - 1 :]])
    with (
        tempfile.TemporaryDirectory() as name,
        serving(Postgres) as database,
        serving(Redis) as redis,
    ):
        folder, url, started = Path(name), database.new_database(), time.perf_counter()
        where = {"home": folder / "home", "journal": url}
        (folder / "tools.py").write_text(TOOLS)
        options = ["-m", script_file(folder / "script", SCRIPT), "--tools", folder / "tools.py"]
        runs = {}
        for work in (folder / f"work{n}" for n in range(count)):
            fill(work, FILES)
            runs[submit("Do the job.", work, approve_all=True, memory=False, **where)[0]] = work
        with Crew(folder, url, redis.url) as crew, Journal(folder / "home", url) as journal:

            def hire():
                return crew.hire(*options, "--lease", LEASE, "--no-memory")

            for _ in range(3):
                hire()
            servers = {"broker restart": redis, "database restart": database}
            faults, found = upset(count, Random(seed), crew, hire, servers, journal), Counter()
            found["fenced"] = sum(crew.log(w).count("has taken over") for w in crew.workers)
            for run, work in runs.items():
                found["taken over"] += sum(e.type == "resumed" for e in journal.events(run)) > 1
                ledger, tools = Path(f"{work}.ledger"), tools_in(folder / "tools.py")
                agent = Agent(ScriptedModel(SCRIPT), tools, work, approver=yes, **where)
                if (result := agent.resume(run)).status == "needs_human":
                    found["asked a person"] += 1
                    result = agent.resume(run, approve=not ledger.exists())
                assert (result.status, result.steps) == ("done", len(SCRIPT)), result
                assert (contents(work), ledger.read_text()) == (LEFT, "charged"), run
                results = [c.result for step in journal.steps(run) for c in step.calls]
                assert {getattr(r, "error_code", 0) for r in results} <= {0, "outcome_unknown"}
                undo(run, **where)
                assert contents(work) == {name: text.encode() for name, text in FILES.items()}
    print(f"{count} runs done, each effect once, in {time.perf_counter() - started:.0f} s.")
    print(dict(faults), dict(found))


if __name__ == "__main__":
    main()
