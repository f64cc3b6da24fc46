import json
import os
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from onbelay import (
    Agent,
    Aids,
    Journal,
    Limits,
    Policy,
    ScriptedModel,
    SetupError,
    Telemetry,
    replay,
)
from onbelay.runtime.journal.exchanges import Delta
from onbelay.runtime.traces.replay import recorded_decisions
from tests.browser import chromium
from tests.scripts import Recorder, answer, call, contents, fill, onbelay, play, script_file, yes

HOSTILE = "</pre><script>document.title='run'</script><img src=x>\x1b[2J\u202e\nStep 9: forged"


def steps():
    with Journal() as journal:
        return journal.steps("last")


@pytest.mark.parametrize("seed", range(5))
def test_a_delta_gives_the_text_back_and_repeats_nothing(seed):
    chance = random.Random(seed)
    for _ in range(200):
        old, new = ("".join(chance.choices("a名", k=chance.randint(0, 6))) for _ in "ab")
        delta = Delta.between(old, new)
        assert old[: delta.kept] + delta.added == new
        assert delta.kept == max(n for n in range(len(old) + 1) if new.startswith(old[:n]))


def test_every_request_comes_back_exactly_across_trims_and_a_resume(folder):
    fill(folder, {f"{n}.txt": f"Figure {n}. " + "Words. " * 150 for n in range(9)})
    reads = [call("read_file", path=f"{n}.txt") for n in range(9)]
    model = Recorder([*reads, call("generate_summary", path="1.txt"), answer()], context=2048)
    Agent(model, workspace=folder, limits=Limits(max_steps=5)).run("Read them.")
    Agent(model, workspace=folder).resume("last")
    with Journal() as journal:
        again = [said.request() for _, said in recorded_decisions(journal.events("last"))]
    again = [request for request in again if request.decision is not None]
    asked = [request for request in model.requests if request.decision is not None]
    assert [(r.messages, r.schema) for r in again] == [(r.messages, r.schema) for r in asked]
    last = steps()[-1]
    assert last.context.summarised > 0 < last.context.used <= last.context.size == 2048
    assert last.context.summary in last.prompt
    assert [call.side_call for call in steps()[-2].model_calls] == [False, True]


def test_a_real_step_has_its_prompt_tokens_and_times(folder, small):
    def look_up(name: str) -> str:
        """Look up a person."""
        return "Aged 40."

    limits, aids = Limits(max_steps=1, max_reply_tokens=40), Aids(checks=False)
    agent = Agent(small, [look_up], folder, limits, aids=aids)
    result = agent.run("How old is Ada?", job="use_tools")
    [step] = steps()
    assert step.prompt.startswith("<|im_start|>system\n")
    assert step.prompt.endswith("How old is Ada?<|im_end|>\n<|im_start|>assistant\n")
    assert step.output.startswith('{"')
    assert (step.tokens, step.context.used) == (result.usage, step.tokens.read + step.tokens.cached)
    assert step.seconds["reading"] > 0 < step.seconds["writing"]
    assert replay("last", small).difference is None


def test_what_a_filter_hides_is_not_in_the_raw_output(folder):
    policy = Policy(answer_filters=[lambda text: text.replace("Ada", "***")])
    play(folder, [answer("It was Ada.")], policy=policy)
    assert "Ada" not in onbelay("trace", "last", "--json").stdout
    assert replay("last", ScriptedModel([answer("It was Ada.")])).skipped == 1


@pytest.mark.parametrize(
    "asked", [call("generate_summary", path="a.txt"), call("read_file", path="a.txt")]
)
def test_a_secret_in_a_file_is_in_no_recorded_prompt(folder, asked):
    key = "sk-" + "a1B2c3D4" * 5
    fill(folder, {"a.txt": f"The key is {key}", "keys.csv": "name,key\n" + f"a,{key}\n" * 9})
    play(folder, [asked, answer()], "How many keys are there for each name?", aids=Aids())
    assert key not in onbelay("trace", "last", "--json").stdout


def test_the_trace_as_json_and_text(folder):
    fill(folder, {"a.txt": HOSTILE})
    result, _ = play(folder, [call("read_file", path="a.txt"), answer()])
    data = json.loads(onbelay("trace", "last", "--json").stdout)
    first = next(event for event in data if event["type"] == "step_started")
    assert first["step_id"] == f"{result.run_id}-1"
    assert "Goal: Do the job." in first["prompt"]
    assert json.loads(first["output"]) == call("read_file", path="a.txt")
    assert first["calls"][0]["result"]["content"] == HOSTILE
    assert {*first["tokens"]} >= {"read", "cached", "forced", "generated"}
    text = onbelay("trace", "last", "--prompts").stdout
    assert "| Reach the user's goal" in text
    assert not {"\x1b", "\u202e"} & {*text}
    assert "\nStep 9" not in text


def test_in_a_browser_the_page_shows_hostile_text_as_text(folder, tmp_path):
    fill(folder, {"a.txt": HOSTILE})
    actions = [call("read_file", path="a.txt"), call("<img src=y>"), answer(HOSTILE)]
    Agent(ScriptedModel(actions), workspace=folder, approver=yes).run(HOSTILE, plan=True)
    assert onbelay("trace", "last", "--html", tmp_path / "run.html").returncode == 0
    with chromium() as browser:
        (tab := browser.new_page()).goto((tmp_path / "run.html").as_uri())
        page = tab.content()
    assert "<title>onbelay run " in page
    assert "&lt;script&gt;" in page
    assert not any(mark in page for mark in ("<script", "<img", "\u202e"))
    assert all(f"<h2>{heading}</h2>" in page for heading in ("Plan", "Timeline"))


def test_a_replay_names_the_first_difference_and_changes_nothing(folder, tmp_path):
    actions = [call("write_file", path="a.txt", content="a"), call("list_files"), answer()]
    onbelay("run", "Create a.txt.", "-m", script_file(tmp_path / "s", actions), "-w", folder)
    (folder / "a.txt").unlink()
    before = onbelay("trace", "last", "--json").stdout
    same = onbelay("replay", "last")
    assert (same.returncode, same.stdout) == (0, "No difference in 3 decisions.\n")
    other = script_file(tmp_path / "t", [actions[0], answer("early")])
    differs = onbelay("replay", "last", "-m", other, "--json")
    found = json.loads(differs.stdout)["difference"]
    assert (differs.returncode, found["step"], "early" in found["replayed"]) == (1, 2, True)
    assert (contents(folder), onbelay("trace", "last", "--json").stdout) == ({}, before)


def test_a_run_with_no_prompt_cannot_be_replayed(folder):
    Agent(ScriptedModel([]), workspace=folder).call("list_files", {}).result()
    with pytest.raises(SetupError, match="no recorded prompt"):
        replay("last", ScriptedModel([]))


def test_spans_and_metrics_follow_the_conventions_and_hold_no_content(folder):
    exporter, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    observers = [Telemetry(tracers, MeterProvider([reader]))]
    result, _ = play(folder, [call("read_file", path="private"), answer()], observers=observers)
    *children, root = spans = exporter.get_finished_spans()
    names = ["chat script", "execute_tool read_file", "chat script", "invoke_agent onbelay"]
    assert [span.name for span in spans] == names
    assert {span.parent.span_id for span in children} == {root.context.span_id}
    assert children[1].attributes["error.type"] == "not_found"
    assert "private" not in str([span.to_json() for span in spans])
    read = sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in spans)
    tokens, seconds = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert (tokens.name, seconds.name) == (
        "gen_ai.client.token.usage",
        "gen_ai.client.operation.duration",
    )
    assert tokens.data.data_points[0].sum == read == result.usage.read


def test_the_command_exports_to_the_endpoint_that_is_set(folder, tmp_path, proxy):
    posts = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            posts[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        model = script_file(tmp_path / "s", [answer()])
        onbelay("run", "Go.", "-m", model, "-w", folder, env=os.environ | endpoint)
        server.shutdown()
    assert b"gen_ai.client.token.usage" in posts["/v1/metrics"]
    sent = ExportTraceServiceRequest.FromString(posts["/v1/traces"])
    assert sent.resource_spans[0].scope_spans[0].spans[-1].name == "invoke_agent onbelay"
