"""Record what a release stores, and the names that it shows, for the tests beside this file.

    python tests/released/record.py tests/released/NAME

Run it with that release installed. The files in NAME are never changed afterwards.
"""

import inspect
import json
import os
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path
from typing import get_args

TOP = Path("/tmp/onbelay-released")
"""The stored paths start with this. The tests put their own folder in its place."""
DOCUMENTED = """
    Agent Agent.run Agent.stream Agent.resume Agent.stream_resumed Agent.call Agent.cancel Aids
    Journal Journal.runs Journal.events Journal.steps Limits McpServer McpServer.tools Memory
    Memory.add Memory.search Memory.index Memory.notes Memory.forget Memory.put Model.generate
    Permissions Policy Sandbox ScriptedModel Telemetry Tool.from_schema ToolError
    Workspace.read_text Workspace.write_text builtin_tools load_agent load_model prune replay
    submit tool undo Agent.arun Agent.astream Agent.add_readings
"""
FILES = {
    "lease.txt": "The rent is 950 a month.\r\n",
    "todo.txt": "dentist\n",
    "old/minutes.txt": "The roof is to be mended.\n",
    "old/draft.txt": "A draft.\n",
    "spare.txt": "Not needed.\n",
    "private/pay.txt": "Pay is confidential.\n",
    "bills.csv": "day,amount\n2026-01-05,10.50\n2026-02-05,20\n",
    "rents.csv": "day,rent\n01/01/2026,900\n01/02/2026,950\n",
    "long.txt": "".join(f"entry {number} was booked\n" for number in range(2000)),
    "desk.py": '''from onbelay import tool


@tool
def query_order(order_id: str) -> str:
    """Look up the status of an order."""
    return f"{order_id} is shipped"
''',
    "agent.toml": """format = 1
model = "script:../desk.jsonl"
instructions = "You work at the order desk."
memory = false

[tools]
files = ["desk.py"]
builtin = ["read_file"]

[permissions]
protected = ["private"]

[limits]
max_steps = 8

[sandbox]
seconds = 10
""",
}
TASK = """goal = "Put the rent from the lease into rent.txt."
files = { "lease.txt" = "The rent is 950 a month." }

[check.files."rent.txt"]
contains = [950]
"""


def call(tool_name, **arguments):
    return {"action": "call_tool", "tool_name": tool_name, "input": arguments}


def answer(text):
    return {"action": "final_answer", "answer": text}


def ask(question):
    return {"action": "ask_human", "question": question}


def onbelay(*words, typed=""):
    command = [sys.executable, "-P", "-m", "onbelay", *words]
    options = {"cwd": TOP / "work", "input": typed, "stdout": subprocess.PIPE}
    return subprocess.run(command, text=True, **options).stdout


def script(name, *actions):
    (TOP / f"{name}.jsonl").write_text("".join(json.dumps(action) + "\n" for action in actions))
    return f"script:{TOP / name}.jsonl"


def run(name, goal, actions, *flags):
    printed = onbelay("run", goal, "--json", "-m", script(name, *actions), *flags)
    return name, json.loads(printed)["run_id"]


def surface():
    """The public names with their arguments, the flags, the tools' inputs and the routes."""
    from typer.main import get_command

    import onbelay as library
    from onbelay.runtime.cli.app import app
    from onbelay.runtime.server import completions
    from onbelay.runtime.server.access import AccessRules
    from onbelay.runtime.server.app import make_app

    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return {
            "positional": [p.name for p in listed if p.kind is p.POSITIONAL_OR_KEYWORD],
            "named": [p.name for p in listed if p.kind is not p.POSITIONAL_ONLY],
            "required": [p.name for p in listed if p.default is p.empty],
        }

    def commands(command, name):
        flags = [flag for p in command.params for flag in (*p.opts, *p.secondary_opts)]
        yield name, flags
        for inner_name, inner in getattr(command, "commands", {}).items():
            yield from commands(inner, f"{name} {inner_name}")

    api = make_app(None, AccessRules(None, [], ""), completions.make_router(None)).openapi()
    bodies = ("NewRun", "Verdict", "Answer", "RunView", "Chat")
    return {
        "calls": {name: parameters(attrgetter(name)(library)) for name in DOCUMENTED.split()},
        "lists": {
            "names": library.__all__,
            "result": list(library.Result.__annotations__),
            "events": [
                kind.model_fields["type"].default for kind in get_args(library.Event.__origin__)
            ],
            "routes": [f"{verb} {path}" for path, verbs in api["paths"].items() for verb in verbs],
            **{name: list(api["components"]["schemas"][name]["properties"]) for name in bodies},
            **{t.name: list(t.arguments.schema["properties"]) for t in library.builtin_tools()},
            **dict(commands(get_command(app), "onbelay")),
        },
    }


def main(target):
    shutil.rmtree(TOP, ignore_errors=True)
    os.environ["ONBELAY_HOME"] = str(TOP / "home")
    for name, text in {**FILES, "../tasks/rent.toml": TASK}.items():
        (TOP / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (TOP / "work" / name).write_bytes(text.encode())
    onbelay("memory", "add", "The staging server listens on port 8443.")
    onbelay("memory", "add", "The door code is 1234.", "--workspace", ".")
    onbelay("memory", "add", "The door code is now 9876.", "--workspace", ".")
    onbelay("memory", "index", "old")
    looks = [
        call("query_database", sql="SELECT sum(amount) FROM bills"),
        call("run_command", command="cat long.txt"),
    ]
    changes = [
        call("edit_file", path="lease.txt", old="950", new="990"),
        call("write_file", path="out/summary.txt", content="The rent went up.\n"),
        call("move_files", pattern="old", to="archive"),
        call("delete_files", pattern="spare.txt"),
    ]
    append = call("edit_file", path="todo.txt", old="", new="bank")
    order = [ask("Which order?"), call("query_order", order_id="ORD1"), answer("Shipped.")]
    reprice = call("edit_table", path="bills.csv", sql="UPDATE bills SET amount = IIF(1, 11, 0)")
    january = call("query_database", sql="SELECT sum(rent) FROM rents WHERE month(day) = 1")
    runs = [
        run("finished", "What do the bills add up to?", [*looks, answer("30.5")]),
        run("dictated", "Remember that my bicycle is green.", [], "--job", "remember"),
        run("undoable", "Tidy up.", [*changes, answer("Tidied.")], "--yes"),
        run("approval", "What is in todo.txt?", [append, answer("Added.")], "--job", "look_up"),
        run("question", "Add up the sales.", [ask("Which month?"), answer("March it is.")]),
        run("desk", "Where is my order?", order, "--agent", "agent.toml"),
        run("table", "Which bill is the largest?", [reprice, answer("Set.")], "--job", "look_up"),
        run("doubt", "What was January's rent?", [january, answer("900.")]),
    ]
    onbelay("chat", "-m", script("chat", answer("Hello, Ines.")), typed="I am Ines.\n")
    (TOP / "runs.json").write_text(json.dumps(dict(runs), indent=1) + "\n")
    onbelay("memory", "export", str(TOP / "export.jsonl"))
    solver = script("solver", call("write_file", path="rent.txt", content="950"), answer("Done."))
    onbelay("eval", str(TOP / "tasks"), "-m", solver, "--out", str(TOP / "results"))
    discardable = shutil.ignore_patterns(
        "locks", "stages", "*.lock", "lock", "chroma", "state", "*.pyc"
    )
    shutil.copytree(TOP, target, ignore=discardable)
    (target / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
