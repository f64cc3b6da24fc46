import itertools
import random

import pytest

from onbelay import Agent, Limits
from tests.scripts import Recorder, answer, call, fill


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
