"""Short ways to write scripted runs."""

import io
import json
import subprocess
import sys

from jsonschema import Draft202012Validator
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from onbelay import Agent, ScriptedModel
from onbelay.runtime.journal import wire


def call(tool_name, /, **arguments):
    return {"action": "call_tool", "tool_name": tool_name, "input": arguments}


def together(*calls):
    parts = [{"tool_name": one["tool_name"], "input": one["input"]} for one in calls]
    return {"action": "call_tools", "calls": parts}


def answer(value="done"):
    return {"action": "final_answer", "answer": value}


class Recorder(ScriptedModel):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        return super().complete(request)

    def prompt(self, index=-1):
        return "\n".join(message.content for message in self.requests[index].messages)

    def allows(self, index, action):
        """Whether the grammar of that decision has room for the action."""
        request = next(request for request in self.requests if request.decision == index)
        written = wire.short_form(wire.read(action))
        return Draft202012Validator(request.schema).is_valid(written)


def play(folder, actions, goal="Do the job.", context=8192, **options):
    """The run's result, and the result of each call."""
    run = Agent(ScriptedModel(actions, context=context), workspace=folder, **options).stream(goal)
    results = [event.outcome.result for event in run if event.type == "call_finished"]
    return run.result(), results


def yes(approval):
    return True


def use(folder, tool_name, /, **arguments):
    """One approved call's result."""
    return play(folder, [call(tool_name, **arguments), answer()], approver=yes)[1][0]


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def pdf(*pages):
    file = io.BytesIO()
    with PdfPages(file) as document:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.5, text)
            document.savefig(figure)
    return file.getvalue()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def script_file(path, actions):
    path.write_text("\n".join(map(json.dumps, actions)))
    return f"script:{path}"


def onbelay(*arguments, **options):
    command = [sys.executable, "-m", "onbelay", *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "timeout": 300, **options}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
