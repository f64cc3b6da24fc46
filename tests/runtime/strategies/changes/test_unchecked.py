"""With the default permissions, only a checked change applies unasked."""

import pytest

from onbelay import Agent, Aids, Permissions, Workspace, tool
from tests.runtime.strategies.changes.acting import FILES, change, changed
from tests.scripts import UNCHECKED, Actor, answer, call, contents, fill, onbelay

LEAVES = "Lena has left the choir"
WITHOUT_LENA = "Ines\nJonas\nNoor\nIrene\n"


def asked(folder, goal, intent, effort="normal", **replies):
    """The result and the questions, each of which is declined."""
    questions = []
    options = {"permissions": Permissions(), "approver": questions.append, "effort": effort}
    return change(folder, goal, intent, options=options, **replies)[0], questions


def test_an_edit_that_two_attempts_make_applies_unasked(folder):
    replies = {"edit": WITHOUT_LENA, "planned_edit": WITHOUT_LENA, "edit_kind": "remove"}
    result, questions = asked(folder, LEAVES, "edit_file.", **replies)
    assert (result.status, result.checked, questions) == ("done", True, [])
    assert result.checked and set(changed(folder)) == {"choir.txt"}


@pytest.mark.parametrize("effort", ["low", "normal", "high"])
def test_an_edit_that_only_one_attempt_made_is_asked_about(folder, effort):
    # The other attempts leave the file as it is, which fails their checks.
    replies = {"edit": [WITHOUT_LENA, FILES["choir.txt"].replace("\r", "")], "edit_kind": "remove"}
    result, [question] = asked(folder, LEAVES, "edit_file.", effort, **replies)
    assert question.reasons == ("it is not checked (no second attempt confirmed it)",)
    assert "\n Jonas\n-Lena\n Noor\n" in question.preview
    assert (result.status, changed(folder)) == ("gave_up", {})


def test_of_three_attempts_that_differ_one_is_shown(folder):
    texts = (f"Leeks and {what}.\n" for what in ("rice", "some rice", "brown rice"))
    replies = dict(zip(("edit", "planned_edit", "whole_edit"), texts, strict=True))
    goal = "The soup has rice now, and no potatoes"
    _, [question] = asked(folder, goal, "edit_file.", **replies)
    assert "the 3 attempts differed" in question.reasons[0] and not changed(folder)
    assert "+Leeks and rice." in question.preview


def test_an_unchecked_change_does_not_say_that_checks_passed(folder):
    result, _, _ = change(folder, LEAVES, "edit_file.", edit=WITHOUT_LENA, edit_kind="remove")
    assert changed(folder) and not result.checked


def test_a_part_of_a_plan_asks_though_its_attempts_agree(folder):
    fill(folder, {"invoices.txt": "Invoice 7: unpaid\n"})
    plan = {"1": {"do": "Which invoices are unpaid?"}}
    plan["2"] = {"do": "Mark invoice 7 as paid.", "needs": [1]}
    paid = "Invoice 7: paid\n"
    intents = ["search_files, edit_file.", "search_files.", "edit_file."]
    model = Actor(intent=intents, plan=plan, read="Invoice 7.", edit=paid, planned_edit=paid)
    agent = Agent(model, workspace=folder, approver=lambda asked: not asked.paths)
    result = agent.run("Which invoices are unpaid?", plan=True)
    assert "declined" in result.reason
    assert contents(folder) == {"invoices.txt": b"Invoice 7: unpaid\n"}


@pytest.mark.parametrize(
    ("intent", "action"),
    [
        ("create_file.", call("write_file", path="new.txt", content="x")),
        ("edit_file.", call("edit_file", path="soup.txt", old="Leeks", new="Beans")),
        ("edit_file.", call("run_python", code="open('soup.txt', 'a').write('Salt.')")),
        ("move_files.", call("move_files", pattern="soup.txt", to="kitchen/")),
    ],
)
@pytest.mark.parametrize("permissions", [Permissions(), UNCHECKED])
def test_no_change_of_the_general_loop_is_checked(folder, intent, action, permissions):
    fill(folder, FILES)
    before, aids = contents(folder), Aids(first_look=False)
    model = Actor([action, answer()], intent=intent)
    agent = Agent(model, workspace=folder, aids=aids, permissions=permissions)
    result = agent.run("See to the soup")
    if not permissions.apply_unchecked:
        assert (result.status, contents(folder)) == ("needs_human", before)
        result = agent.resume(result.run_id, approve=True)
    assert result.status == "done" and contents(folder) != before


def test_the_users_own_tool_asks_as_its_risk_says(folder):
    @tool(risk="write")
    def stamp(*, workspace: Workspace) -> str:
        """Stamp it."""
        workspace.write_text("stamp.txt", "Seen.")
        return "Stamped."

    model = Actor([call("stamp"), answer()], intent="stamp.")
    assert Agent(model, [stamp], folder).run("Stamp it").status == "done"


def test_a_deletion_says_first_how_many_files_would_go(folder):
    select = "delete WHERE bytes > 0"
    _, [question] = asked(folder, "Wipe the old entries", "delete_files.", select=select)
    assert question.reasons[0].startswith("it deletes 3 files")
    assert "bytes > 0" in question.reasons[1] and "passed" not in str(question)


@pytest.mark.parametrize("link", ["a.txt", "a long name.txt"])
def test_a_link_is_no_duplicate_and_its_target_stays(folder, link):
    fill(folder, {"the original.txt": "only here", "copy.txt": "only here"})
    (folder / link).symlink_to("the original.txt")
    select = "delete WHERE is_duplicate"
    _, [question] = asked(folder, "Delete the duplicates", "delete_files.", select=select)
    assert question.paths == ("copy.txt",)


def test_a_waiting_run_shows_its_diff_and_the_command_that_approves_it(folder):
    options = {"permissions": Permissions()}
    result, _, _ = change(
        folder, LEAVES, "edit_file.", options=options, edit=WITHOUT_LENA, edit_kind="remove"
    )
    shown = onbelay("resume", result.run_id)
    assert shown.returncode == 3 and not changed(folder)
    assert "| -Lena" in shown.stderr and f"onbelay resume {result.run_id} --approve" in shown.stderr
    assert "| -Lena" in onbelay("trace", result.run_id).stdout


@pytest.mark.slow
def test_tests_that_pass_because_they_were_changed_check_nothing(folder):
    test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 1) == {}\n"
    fill(folder, {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": test.format(3)})
    goal, intent = "Update test_calc.py", "edit_file. test_calc.py: write"
    _, [question] = asked(folder, goal, intent, edit=test.format(1))
    assert "the change is also to them" in question.reasons[0]


def test_a_copy_in_the_trash_is_never_the_original(folder):
    fill(folder, {".Trash/a.txt": "only here", "the whole lease.txt": "only here"})
    goal, select = "Delete the duplicates, also in .Trash", "delete WHERE is_duplicate"
    _, [question] = asked(folder, goal, "delete_files.", select=select)
    assert question.paths == (".Trash/a.txt",)


def test_a_deletion_names_the_links_that_it_would_break(folder):
    (folder / "copy.txt").symlink_to("soup.txt")
    select = "delete WHERE name = 'soup.txt'"
    _, [question] = asked(folder, "Delete the duplicates", "delete_files.", select=select)
    assert "copy.txt would then lead nowhere" in question.reasons[1]


def test_attempts_at_the_spacing_agree_only_if_it_is_the_same(folder):
    fill(folder, {"poem.txt": "One\nTwo\nThree\n"})
    replies = {"edit": "One\n\nTwo\nThree\n", "planned_edit": "One\n\nTwo\n\nThree\n"}
    _, [question] = asked(folder, "Space out poem.txt", "edit_file. poem.txt: write", **replies)
    assert "it is not checked" in question.reasons[0]


MODULE = "".join(f"def f{n}():\n    return {n}\n\n" for n in range(30))
SHORTENED = "def f0():\n    return 7\n# rest as before\n"


@pytest.mark.parametrize(
    ("name", "old", "goal", "kind", "new", "doubt"),
    [
        (
            "a.txt",
            "Hi\nYou fool\nPay up\n",
            "Make it polite",
            "change",
            "Hi\nPay up\n",
            "removes 1",
        ),
        ("a.txt", "fig\nham\nplum\npear\n", "Remove all the fruit", "remove", "ham\n", "removes 3"),
        ("a.json", '{"dog": 1}\n', "Translate the keys", "change", '{"Hund": 1}\n', "renames dog"),
        ("a.py", MODULE, "f0 gives 7", "change", SHORTENED, "removes 57"),
        ("a.txt", "pen 1\nink 2\n", "Put in glue 3", "add", "pen 1\nglue 3\n", "replaces"),
        ("a.txt", "Dear Al\n", "Sign it", "add", "Dear Al\n[Your name]\n", "[Your name]"),
        ("a.txt", "a 1\nb 2\n", "Total it", "add", "a 1\nb 2\nall 3\n", "the value 3"),
        ("a.txt", "Ana Nunez\n", "It is Núñez", "change", "Ana Nuúñez\n", "spells Núñez"),
        ("a.txt", "Gas 1\nTea 2\n", "Gas is 3", "change", "Gas 3\n... as before\n", "has dots"),
        ("a.conf", "port = 1\n", "Timeout 5", "change", "timeout = 5\n", "renames port"),
        ("a.txt", "day 1 70\n", "Put in day 2, 71", "add", "day 2 71\n", "replaces"),
    ],
    ids=range(11),
)
def test_a_doubtful_text_that_the_model_stands_by_goes_to_review_as_written(
    folder, name, old, goal, kind, new, doubt
):
    fill(folder, {name: old})
    replies = {"edit": new, "planned_edit": new, "edit_kind": kind}
    options, intent = {"permissions": Permissions()}, f"edit_file. {name}: write"
    result, _, agent = change(folder, f"{name}: {goal}", intent, options=options, **replies)
    assert (result.status, changed(folder)) == (
        "needs_human",
        {name: old},
    ) and doubt in result.reason
    assert not agent.resume(result.run_id, approve=True).checked and changed(folder) == {name: new}


@pytest.mark.parametrize(
    ("sql", "kind", "doubt"),
    [
        ("DELETE FROM prices", "remove", "removes 2 lines"),
        ("DELETE FROM prices WHERE price > 3", "change", "removes 1 line"),
        ("UPDATE prices SET item = 'Pie' WHERE item = 'Cake'", "add", "replaces something"),
        ("UPDATE prices SET price = NULL", "remove", "empties several cells"),
        ("ALTER TABLE prices DROP COLUMN price", "remove", "drops a column"),
    ],
)
def test_so_does_a_doubtful_statement(folder, sql, kind, doubt):
    replies = {"sql": sql, "planned_sql": sql, "edit_kind": kind}
    _, [question] = asked(folder, "See to prices.csv", "edit_file. prices.csv: write", **replies)
    assert doubt in question.reasons[-1] and question.call.input["sql"] == f"{sql};"
