import itertools
import random

import pytest

from onbelay import Agent, Aids, Limits, ScriptedModel, builtin_tools, tool
from onbelay.runtime.run import state_of
from onbelay.tools.key_sentences import PARTICULAR, gist
from tests.scripts import Recorder, answer, call, fill, play


def filler(size: int, mark: int) -> str:
    return f"{mark} " + 'some "words"\n' * size


@pytest.mark.parametrize("seed", range(12))
def test_every_prompt_fits_keeps_the_goal_and_grows_only_at_its_end(folder, seed):
    chance = random.Random(seed)
    sizes = [chance.choice([1, 20, 100, 50_000]) for _ in range(25)]
    actions = [call("filler", size=size, mark=mark) for mark, size in enumerate(sizes)]
    model = Recorder([*actions, answer()], context=chance.choice([1024, 2048, 4096]))
    run = Agent(model, [filler], folder, Limits(max_steps=30)).stream("Find the NEEDLE.")
    trims = {event.step - 1 for event in run if event.type == "context_trimmed"}
    assert run.result().status == "done"
    assert 0 < len(trims) < 13
    for number, (old, new) in enumerate(itertools.pairwise(model.requests), 1):
        assert model.measure(new.messages) <= model.context * 0.81
        assert "Find the NEEDLE." in new.messages[1].content
        assert (new.messages[: len(old.messages)] == old.messages) == (number not in trims)


def test_the_grammar_offers_only_what_can_work(folder):
    fill(folder, {"a.txt": "one", "sub/b.txt": "two", ".env": "KEY=1"})
    model = Recorder([call("read_file", path="a.txt"), answer()])
    Agent(model, workspace=folder).run("What do a.txt and gone.txt say?")
    assert "a.txt, sub/b.txt" in model.prompt(0)
    assert ".env" not in model.prompt(0)
    for path, allowed in {"a.txt": True, "gone.txt": True, "c.txt": False, ".env": False}.items():
        assert model.allows(0, call("read_file", path=path)) == allowed
    assert not model.allows(0, call("write_file", path="a.txt", content=""))
    assert not model.allows(0, call("read_result", id=1))
    assert not model.allows(1, call("read_file", path="a.txt"))
    assert model.allows(1, {"action": "give_up", "reason": "It is missing."})


def test_past_200_files_paths_are_validated_instead(folder):
    fill(folder, {f"logs/{number}.txt": "" for number in range(300)} | {"z/needle.md": ""})
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("Find the needle.")
    assert model.allows(0, call("read_file", path="anything"))
    assert "z/needle.md" in model.prompt()
    assert model.count(model.requests[0].messages[1].content) < 220


def test_a_tool_is_withheld_for_a_step_after_a_repeat(folder):
    fill(folder, {"a.txt": "one"})
    model = Recorder([call("list_files"), call("list_files"), answer()])
    Agent(model, workspace=folder).run("What files are here?")
    assert [model.allows(step, call("list_files")) for step in range(3)] == [True, True, False]


def ticket(number: int) -> str:
    extra = "A refund of 41.75 was promised to Heron. " * (number == 2)
    return "The bay was swept. Nothing else happened. " * 15 + f"{extra}Merged into T-{number + 1}."


def chain(length):
    return [call("ticket", number=number) for number in range(length)]


def test_the_summary_keeps_exact_figures_paths_and_progress(folder):
    saving = call("write_file", path="notes/found.txt", content="so far")
    model = Recorder([saving, *chain(60), answer()], context=2048)
    agent = Agent(model, [*builtin_tools(), ticket], folder, Limits(max_steps=99))
    run = agent.stream("Follow the tickets, and write the refund to notes/found.txt.")
    summary = [event.summary for event in run if event.type == "context_trimmed"][-1]
    assert "A refund of 41.75 was promised to Heron." in summary
    assert ("notes/found.txt" in summary, "swept" in summary) == (True, False)
    assert summary in model.requests[-1].messages[1].content
    assert "Steps done: 60." in model.prompt()
    assert "41.75" in model.requests[-1].messages[-1].content


def test_a_chain_has_no_answer_while_its_last_result_leads_on(folder):
    fill(folder, {"start.txt": "See owl.txt.", "owl.txt": "Not start.txt. It is 7.", "elk.txt": ""})
    model = Recorder([*(call("read_file", path=n) for n in ("start.txt", "owl.txt")), answer()])
    Agent(model, workspace=folder).run("Follow the notes from start.txt. What is the number?")
    assert [model.allows(step, answer()) for step in (1, 2)] == [False, True]
    assert not model.allows(1, call("read_file", path="elk.txt"))
    assert model.allows(1, {"action": "give_up", "reason": "It leads nowhere."})


def test_what_left_the_prompt_is_found_again_by_meaning(folder, memory):
    def minutes() -> str:
        lines = [f"Item {n} was noted." for n in range(900)]
        return "\n".join([*lines[:700], "", "The doctor is away until autumn.", "", *lines[700:]])

    finding = [
        call("search_history", query="money back"),
        call("search_history", query="physician on leave"),
        call("read_result", id=1, find="physician on leave"),
    ]
    model = Recorder([call("minutes"), *chain(15), *finding, answer()], context=2048)
    run = Agent(model, [minutes, ticket], folder, Limits(max_steps=99)).stream("Go on.")
    results = [event.outcome.result for event in run if event.type == "call_finished"]
    assert (model.allows(2, finding[0]), model.allows(16, finding[0])) == (False, True)
    assert "41.75" in results[-3].content
    assert all("doctor is away" in result.content for result in results[-2:])


def test_what_stands_out_in_a_bulky_result_or_file_is_shown(folder):
    rows = [f"2026-01-{n % 28 + 1:02} weighed {n} g" for n in range(400)]
    text = "\n".join([*rows[:300], "Continued in b7.txt.", *rows[300:]])
    fill(folder, {"a.txt": text})

    def scan() -> str:
        return text

    actions = [call("scan"), call("read_file", path="a.txt"), answer()]
    _, results = play(folder, actions, tools=[*builtin_tools(), scan], context=2048)
    assert all("[Further on: Continued in b7.txt.]" in result.content for result in results)


def test_a_long_run_holds_on_to_a_bounded_number_of_steps(folder):
    model = ScriptedModel([*chain(300), answer()], context=2048)
    run = Agent(model, [ticket], folder, Limits(max_steps=999, max_tool_calls=300)).stream("Go.")
    assert max(len(state_of(run).steps) for _ in run) < 70
    assert (run.result().status, run.result().steps) == ("done", 301)


@pytest.mark.parametrize("figure", ["1234567", "1.234,56", "1 250 000", "12,500.75", "a/b-7.txt"])
def test_no_figure_is_cut_or_split(figure):
    for words in range(90, 105):
        kept = " ".join(gist("w " * words + f"total {figure} euros.", set(), set()))
        assert PARTICULAR.findall(kept) == [figure]


FILLER = "Some more words here.\n" * 900


def linked(**options):
    def stop_at(stop_id: str) -> str:
        return {"S10": "Next is S44.", "S44": "From S10, on to S27.", "S27": "The end."}[stop_id]

    return [tool(stop_at, **options)]


def test_on_a_chain_a_users_tool_takes_only_the_new_id(folder):
    model = Recorder([call("stop_at", stop_id="S10"), answer()])
    Agent(model, linked(), folder).run("Follow the stops from S10.")
    allowed = [model.allows(1, call("stop_at", stop_id=id)) for id in ("S10", "S44", "S45")]
    assert allowed == [False, True, False]
    model = Recorder([*(call("stop_at", stop_id=id) for id in ("S10", "S44", "S27")), answer()])
    Agent(model, linked(), folder).run("Follow the stops from S10.")
    assert not model.allows(3, call("stop_at", stop_id="S10"))


@pytest.mark.parametrize(
    ("goal", "risk", "by_rule"),
    [
        ("Follow the stops from S10.", "read", [False, True, True, False]),
        ("Follow the stops from S10 until one is closed.", "read", [False, False]),
        ("Follow the stops from S10.", "write", [False, False]),
    ],
)
def test_a_rule_takes_a_step_only_if_it_is_the_one_choice_and_reads(folder, goal, risk, by_rule):
    model = Recorder([call("stop_at", stop_id="S10"), answer()])
    agent = Agent(
        model, linked(risk=risk), folder, aids=Aids(checks=False), approver=lambda _: True
    )
    assert [event.by_rule for event in agent.stream(goal) if event.type == "decided"] == by_rule


@pytest.mark.parametrize(
    ("end", "may_read_on"),
    [("It is 77.", False), (f"The number is 77.\n{FILLER}", False), (f"Room 12.\n{FILLER}", True)],
)
def test_at_a_chains_end_only_an_unread_rest_keeps_the_tools_open(folder, end, may_read_on):
    fill(folder, {"a.txt": "See b.txt.", "b.txt": "See c.txt.", "c.txt": end, "d.txt": "It is 5."})
    model = Recorder([*(call("read_file", path=f"{name}.txt") for name in "abc"), answer()])
    Agent(model, workspace=folder).run("Follow the notes from a.txt. What is the number?")
    assert model.allows(3, call("read_file", path="d.txt")) == may_read_on
    assert model.allows(3, answer())
