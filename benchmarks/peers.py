"""smolagents in the place of `Agent`, with onbelay's tools, for `benchmarks.versions`.

It needs `smolagents[openai]`, and a server that is built for this CPU (conda-forge's can be several
times slower) and started like this:

llama-server -m MODEL -c 12288 --jinja -fa off --temp 0 -n 512 -np 1 --spec-type ngram-mod \\
    --chat-template-kwargs '{"enable_thinking": false}'
"""

import tempfile
import time
from contextlib import chdir
from types import SimpleNamespace

from smolagents import CodeAgent, OpenAIModel, Tool, ToolCallingAgent

from onbelay import Agent

STEPS = 6  # then it asks for an answer. On two cores, its default of 20 takes hours
_OUR_OWN = {"stored", "each", "strategy"}


class Adapter(Tool):
    """Behind the same executor, sandbox and approver as in our own runs."""

    skip_forward_signature_validation, output_type = True, "string"

    def __init__(self, agent, tool):
        self.agent, self.name, self.description = agent, tool.name, tool.description
        self.inputs = {
            name: {"type": part.get("type", "any"), "description": part.get("description", "")}
            | ({} if name in tool.parameters.get("required", ()) else {"nullable": True})
            for name, part in tool.parameters.get("properties", {}).items()
        }
        super().__init__()

    def forward(self, *values, **arguments):
        arguments |= dict(zip(self.inputs, values, strict=False))
        given = {name: value for name, value in arguments.items() if value is not None}
        result = self.agent.call(self.name, given).result()
        return result.answer if result.status == "done" else f"Error: {result.reason}"


def smolagents_as_agent(model, kind, url):
    """`model` serves only the tool that summarises. The server has read the tools on return."""
    served = OpenAIModel(model.name, api_base=url, api_key="none", client_kwargs={"timeout": 3600})

    class Peer:
        def __init__(self, model, **options):
            self.agent, self.root = Agent(model, **options), options["workspace"]
            self.seconds = options["limits"].max_seconds if "limits" in options else None

        def run(self, goal, steps=STEPS, **_):
            tools = [
                Adapter(self.agent, t) for t in self.agent.tools if _OUR_OWN.isdisjoint(t.needs)
            ]
            started = time.monotonic()

            def in_time(step, agent):
                if self.seconds and time.monotonic() - started > self.seconds:
                    agent.interrupt()

            given = {"max_steps": steps, "step_callbacks": [in_time]}
            if kind == "code":
                peer = CodeAgent(tools, served, **given)
            else:
                peer = ToolCallingAgent(tools, served, max_tool_threads=1, **given)
            try:
                with chdir(self.root):
                    status, text = "done", str(peer.run(goal))
            except Exception as error:  # how it ends a run that it cannot finish
                status, text = "gave_up", repr(error)
            ending = {"status": status, "answer": text, "reason": None, "run_id": None}
            return SimpleNamespace(**ending, as_json=lambda: {"usage": None})

    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as home:
        Peer(model, workspace=empty, home=home).run("Say hello.", steps=2)
    return Peer
