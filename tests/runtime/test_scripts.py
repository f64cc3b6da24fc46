import pytest

from onbelay import Agent, ModelError, ScriptedModel, load_model
from tests.scripts import answer, call, fill, script_file

SUMMARY = [call("generate_summary", path="a.txt"), answer()]


def test_a_script_that_names_a_missing_tool_fails(folder):
    result = Agent(ScriptedModel([call("read_flie"), answer()]), workspace=folder).run("Read.")
    assert result.status == "failed"
    assert "calls read_flie, but the agent has only" in result.reason


def test_a_script_that_lacks_a_reply_fails(folder):
    fill(folder, {"a.txt": "The roof leaks. " * 50})
    result = Agent(ScriptedModel(SUMMARY), workspace=folder).run("Summarise a.txt.")
    assert result.status == "failed"
    assert "no reply left" in result.reason
    with pytest.raises(ModelError, match="asked for int"):
        ScriptedModel([]).generate("How many?", int)


def test_a_script_file_holds_its_replies(folder, tmp_path):
    fill(folder, {"a.txt": "The roof leaks. " * 50})
    model = load_model(script_file(tmp_path / "script", [{"reply": "It leaks."}, *SUMMARY]))
    result = Agent(model, workspace=folder).run("Summarise a.txt.")
    assert result.status == "done"
    assert "It leaks." in result.calls[0].result
