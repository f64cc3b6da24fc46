import json
import os

import pytest

from onbelay import Journal, Model, ModelError, ScriptedModel, load_model
from onbelay.models.catalogue.store import pull
from onbelay.models.lazy import LazyModel
from onbelay.models.loading import load_when_needed
from onbelay.runtime.agent_file import load_agent
from onbelay.runtime.journal.state import RunState
from tests.scripts import answer, fill, onbelay, script_file


def test_it_loads_once_at_its_first_use_and_never_to_close():
    loads = []

    def load():
        loads.append(model := ScriptedModel([], replies=["Hi"], context=777))
        model.calls_tools, model.close = True, loads.clear
        return model

    with LazyModel("large", {}, load) as unused:
        unused.forget()
    with pytest.raises(ModelError, match="was closed"):
        unused.count("a")
    assert not loads
    with LazyModel("large", {}, load) as used:
        assert (used.context, used.calls_tools, used.generate("Hello")) == (777, True, "Hi")
        assert len(loads) == 1
    assert not loads


def test_whatever_a_model_offers_is_passed_on():
    offered = {name for name in [*vars(Model), *Model.__annotations__] if name[0] != "_"}
    assert offered - vars(LazyModel).keys() == {"name", "generate"}


def test_its_recipe_is_that_of_the_real_model(monkeypatch):
    monkeypatch.chdir((path := pull("smollm2-135m")).parent)
    loaded = []

    def load(name, **options):
        loaded.append(load_model(name, threads=1, **options))
        return loaded[0]

    with load_when_needed(path.name, load, 256, False) as model:
        monkeypatch.chdir("/")
        assert not loaded
        assert (model.context, model.recipe) == (256, loaded[0].recipe)


def test_the_larger_model_is_loaded_only_within_a_run(folder, tmp_path):
    """A model that cannot be loaded before a run makes the command exit with 2."""
    fill(tmp_path, {"large.gguf": "GGUF, which cannot be loaded"})
    small, large = script_file(tmp_path / "s", [answer("Hi")]), tmp_path / "large.gguf"
    first = onbelay("run", "Go.", "-m", small, "--escalate-to", large, "--think", cwd=folder)
    for done in (first, onbelay("resume", "last")):
        assert done.returncode == 1 and f"failed: {large} could not be loaded" in done.stderr
    with Journal() as journal:
        recipe = RunState.of(journal.events("last")).settings.escalate_to
    assert (recipe["name"], recipe["thinking"]) == (str(large), True)
    fill(tmp_path, {"a.toml": f'model = {json.dumps(small)}\nescalate_to = "large.gguf"'})
    with load_agent(tmp_path / "a.toml", folder, memory=None) as agent:
        assert "could not be loaded" in agent.run("Go.").reason


@pytest.mark.parametrize(
    ("name", "cause"), [("qwen3.5-9", "no model called"), ("qwen3.5-9b", "forbids downloads")]
)
def test_a_larger_model_is_found_or_fetched_before_the_run(folder, tmp_path, name, cause):
    words = ["-m", script_file(tmp_path / "s", [answer("Hi")]), "--escalate-to", name, "--offline"]
    env = os.environ | {"ONBELAY_MODELS": str(tmp_path)}
    done = onbelay("run", "Go.", *words, cwd=folder, env=env)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
