"""Before a run of the general loop is done, its result is held against the goal."""

import pytest

from onbelay import Agent, Permissions
from tests.scripts import Actor, call, calls, contents, events_of, fill, finish, yes

FILES = {
    "rota.txt": "Monday: Ines\n",
    "rules.md": "Nobody works twice.\n",
    "locked/pay.txt": "Ines: 12\n",
}
CODE = {
    "area.py": "def area(a, b):\n    return a + b\n",
    "test_area.py": "from area import area\n\ndef test_area():\n    assert area(2, 3) == 6\n",
}
EDIT = calls(call("edit_file", path="rota.txt", old="Ines", new="Lena"))
TESTS = call("run_tests")
BY_THE_RULES = "Put Lena on the rota, as rules.md says."


def end(folder, goal, actions, marks="", files=FILES, approver=yes):
    """The result, what the model was sent back with, and the files that changed."""
    fill(folder, files)
    model = Actor(actions, intent=f"edit_file in many steps.{marks}")
    permissions = Permissions(protected=["locked"])
    result = Agent(model, workspace=folder, permissions=permissions, approver=approver).run(goal)
    objections = [event.error.message for event in events_of(result, "rejected")]
    changed = [name for name, data in contents(folder).items() if data.decode() != files.get(name)]
    return result, objections, changed


def test_a_part_that_the_model_left_undone_is_named_and_nothing_changes(folder):
    actions = [EDIT, finish("I have no address.", undone=["Tell Lena"])]
    result, _, changed = end(folder, "Put Lena on the rota and tell her.", actions)
    assert (result.status, changed) == ("gave_up", [])
    assert result.reason.startswith("Not done: Tell Lena\nI have no address.")


@pytest.mark.parametrize(
    ("goal", "marks", "tried"),
    [
        ("Put Lena on the rota and in locked/pay.txt.", " locked/pay.txt: write", []),
        ("Lena replaces Ines.", "", [call("edit_file", path="locked/pay.txt", old="I", new="L")]),
        ("Lena replaces Ines.", "", [call("write_file", path="locked/pay.txt", content="Lena")]),
        ("Lena replaces Ines.", "", [call("delete_files", pattern="locked/pay.txt")]),
    ],
)
def test_a_protected_file_that_had_to_change_is_named(folder, goal, marks, tried):
    result, _, changed = end(folder, goal, [*map(calls, tried), EDIT, finish()], marks)
    assert (result.status, changed) == ("gave_up", [])
    assert "Not changed, as it is protected: locked/pay.txt." in result.reason


@pytest.mark.parametrize("path", ["locked/pay.txt", "rules.md"])
def test_the_user_can_have_the_rest_of_a_draft_whose_run_gave_up(folder, path):
    fill(folder, FILES)
    failing = calls(call("edit_file", path=path, old="Everybody", new="Lena"))
    model = Actor([EDIT, failing, *[finish()] * 3], intent="edit_file in many steps.")
    agent = Agent(model, workspace=folder, permissions=Permissions(protected=["locked"]))
    assert agent.run("Put Lena everywhere.").status == "gave_up"
    assert agent.resume("last", answer="Leave that one.").approval.paths == ("rota.txt",)
    result = agent.resume("last", approve=True)
    assert result.status == "done" and contents(folder)["rota.txt"] == b"Monday: Lena\n"
    assert ("as it is protected: locked/pay.txt." in result.answer) == (path != "rules.md")


def test_a_protected_file_that_was_only_looked_for_stops_nothing(folder):
    actions = [calls(call("read_file", path="locked/pay.txt")), EDIT, finish()]
    result, _, changed = end(folder, "Put Lena on the rota.", actions)
    assert (result.status, changed) == ("done", ["rota.txt"])
    assert "Not read, as it is protected: locked/pay.txt." in result.answer


def test_a_model_that_gives_up_need_not_name_the_protected_file(folder):
    actions = [calls(call("read_file", path="locked/pay.txt")), {"give_up": "I cannot."}]
    result, _, _ = end(folder, "Raise the pay.", actions)
    assert result.reason == "I cannot.\nNot read, as it is protected: locked/pay.txt."


def test_a_strategy_that_leaves_a_named_file_unchanged_hands_over(folder):
    fill(folder, FILES)
    marks = "create_file. rota.txt: write note.txt: write"
    model = Actor([EDIT, finish()], intent=marks, write="Lena is on.\n", pick="rota.txt")
    result = Agent(model, workspace=folder, approver=yes).run("Put Lena in rota.txt and note.txt")
    assert "Not changed: rota.txt." in model.prompts["general"][0]
    assert result.status == "done" and "Not changed" not in result.answer
    assert contents(folder)["rota.txt"] == b"Monday: Lena\n" and "note.txt" in contents(folder)


@pytest.mark.parametrize("look", [[], [calls(call("list_files"))]])
@pytest.mark.parametrize("then_reads", [False, True])
def test_a_named_file_that_was_not_read_is_brought_up_once_and_then_named(folder, look, then_reads):
    reading = [calls(call("read_file", path="rules.md"))] * then_reads
    result, objections, _ = end(folder, BY_THE_RULES, [*look, EDIT, finish(), *reading, finish()])
    assert len(objections) == 1 and "rules.md" in objections[0]
    assert result.status == "done"
    assert ("Not read, though the goal names it: rules.md." in result.answer) != then_reads


@pytest.mark.parametrize(
    ("step", "is_read"),
    [
        (call("read_file", path="data.csv"), False),
        (call("write_file", path="note.txt", content="As in a.csv."), False),
        (call("query_database", sql="SELECT * FROM data"), False),
        (call("query_database", sql="SELECT * FROM a"), True),
        (call("search_files", query="Lena"), True),
    ],
)
def test_a_file_with_a_short_name_counts_as_read_only_if_it_was(folder, step, is_read):
    files = FILES | {"a.csv": "who\nLena\n", "data.csv": "n\n1\n"}
    actions = [calls(step), EDIT, finish(), finish()]
    result, _, _ = end(folder, "Fill the rota from a.csv.", actions, files=files)
    assert ("Not read, though the goal names it: a.csv." in result.answer) != is_read


def test_a_file_in_which_a_text_could_not_be_replaced_is_named_once(folder):
    fill(folder, files := FILES | {"old.txt": "Ines\n"})
    (folder / "old.txt").chmod(0o444)
    actions = [calls(call("replace_in_files", old="Ines", new="Lena")), finish()]
    result, _, _ = end(folder, "Lena replaces Ines.", actions, files={})
    assert result.status == "done" and contents(folder)["old.txt"].decode() == files["old.txt"]
    for told in (result.calls[0].result, result.answer):
        assert told.count("old.txt is marked read-only") == told.count("not searched: locked") == 1


def test_what_cancels_out_is_not_reported(folder):
    back = calls(call("edit_file", path="rota.txt", old="Lena", new="Ines"))
    result, _, _ = end(folder, "Try Lena.", [EDIT, back, finish()])
    assert result.answer == "Done.\nIn the end, every file is as it was."
    made = [calls(call("write_file", path=f"new/{name}", content="x")) for name in "ab"]
    actions = [*made, calls(call("delete_files", pattern="new/a")), finish()]
    assert end(folder, "Try.", actions)[0].answer.count("Created") == 1


def test_a_last_change_that_failed_is_brought_up_once_and_then_ends_the_run(folder):
    failing = calls(call("edit_file", path="rules.md", old="Everybody", new="Lena"))
    actions = [EDIT, failing, finish(), finish()]
    result, objections, changed = end(folder, "Put Lena everywhere.", actions)
    assert (result.status, len(objections), changed) == ("gave_up", 1, [])
    assert result.reason.startswith("Not done: ")


def test_the_models_words_stand_above_the_report_and_a_figure_needs_a_source(folder):
    result, _, _ = end(folder, "Put Lena on the rota.", [EDIT, finish("She has 37 shifts.")])
    assert result.answer.startswith(
        "She has 37 shifts.\n(No tool's result shows 37.)\nChanged rota.txt.\n"
    )


def test_tests_that_fail_at_the_end_are_brought_up_once_and_then_named(folder):
    wrong = call("edit_file", path="area.py", old="a + b", new="a - b")
    actions = [calls(wrong, TESTS), finish(), finish()]
    result, objections, changed = end(folder, "Mend area.", actions, files=CODE, approver=None)
    assert (result.status, changed) == ("needs_human", [])
    assert len(objections) == 1 and "not checked (the tests fail)" in result.reason


@pytest.mark.parametrize(
    ("before", "path", "old", "new", "checked"),
    [
        ([TESTS], "area.py", "a + b", "a * b", True),
        ([], "area.py", "a + b", "a * b", False),
        ([TESTS], "test_area.py", "== 6", "== 5", False),
    ],
)
def test_a_change_is_checked_if_unchanged_tests_failed_before_it_and_pass_after(
    folder, before, path, old, new, checked
):
    actions = [calls(*before, call("edit_file", path=path, old=old, new=new), TESTS), finish()]
    result, _, changed = end(folder, "Mend area.", actions, files=CODE, approver=None)
    expected = ("done", [path]) if checked else ("needs_human", [])
    assert (result.status, changed, result.checked) == (*expected, checked)


def test_a_question_about_the_files_is_not_answered_without_a_look(folder):
    fill(folder, FILES)
    actions = [finish("Nobody."), calls(call("read_file", path="rota.txt")), finish("Ines.")]
    model = Actor(actions, intent="search_files in many steps.")
    result = Agent(model, workspace=folder).run("Who works on Monday?")
    assert result.answer == "Ines." and len(events_of(result, "rejected")) == 1


def test_the_review_names_a_figure_that_the_model_insists_on(folder):
    fill(folder, FILES)
    write = calls(call("write_file", path="pay.txt", content="Ines gets 6709.\n"))
    actions = [calls(call("read_file", path="rota.txt")), write, write, finish()]
    model = Actor(actions, intent="create_file in many steps.")
    approval = Agent(model, workspace=folder).run("Write down what Ines gets.").approval
    assert approval.reasons == ("it is not checked (no result shows 6709)",)
