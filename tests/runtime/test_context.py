import itertools
import random

import pytest

from onbelay import Agent, Limits, ScriptedModel, builtin_tools
from onbelay.runtime.run import state_of
from onbelay.tools.text.key_sentences import PARTICULAR, gist
from tests.scripts import Recorder, answer, call, fill, play


def filler(size: int, mark: int) -> str:
    return f"{mark} " + 'some "words"\n' * size


@pytest.mark.slow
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


def test_the_prompt_names_the_files_that_may_be_read(folder):
    fill(folder, {"a.txt": "one", "sub/b.txt": "two", ".env": "KEY=1"})
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("What do a.txt and gone.txt say?", job="look_up")
    assert "a.txt\nsub/: b.txt" in model.prompt(0)
    assert ".env" not in model.prompt(0)
    assert not model.allows(0, call("read_result", id=1))


def test_among_many_files_the_likeliest_is_named(folder):
    fill(folder, {f"logs/{number}.txt": "" for number in range(300)} | {"z/needle.md": ""})
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("Find the needle.")
    assert "z/: needle.md" in model.prompt()
    assert model.count(model.requests[0].messages[1].content) < 220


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


@pytest.mark.slow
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
