"""A run's changes as a person compares them, and accepting only some."""

import random

import pytest

from onbelay import Agent, RunChanges, ScriptedModel, SetupError, Workspace, tool, undo
from onbelay.runtime.journal.events import ApplyFinished
from tests.runtime.ui.pages import workbook
from tests.scripts import answer, call, contents, fill, onbelay, script_file

STOCK = "item,count\nrope,4\nhelmet,9\nsling,30\n"


def draft(folder, name, old, new):
    """Of a run that waits with that change."""

    @tool(risk="write")
    def change(*, workspace: Workspace) -> str:
        """Change."""
        workspace.read_bytes(name)
        workspace.write_bytes(name, new.encode() if isinstance(new, str) else new)
        workspace.delete("spare")
        return "Changed."

    fill(folder, {name: old, "spare": "x"})
    result = Agent(ScriptedModel([call("change"), answer()]), [change], folder).run("Go.")
    assert result.status == "needs_human"
    return RunChanges.of(result.run_id)


def marked(sheet):
    def side(parts):
        return parts and [text for text, is_changed in parts if is_changed]

    found = [(row.number, side(row.old), side(row.new)) for row in sheet.rows()]
    return [row for row in found if row[1:] != ([], [])]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: workbook(Stock=[line.split(",") for line in text.splitlines()]),
    ],
)
def test_a_table_is_compared_by_its_cells_however_it_is_saved(folder, save):
    old, new = save(STOCK), save("item,count\nhelmet,8\nsling,31\n")
    name = "a.xlsx" if old[:2] == b"PK" else "a.csv"
    [sheet] = draft(folder, name, old, new).compare(name).sheets
    assert marked(sheet) == [(2, ["rope", "4"], None), (2, ["9"], ["8"]), (3, ["30"], ["31"])]
    assert sheet.summary == "1 row removed, 2 rows changed"


def test_a_new_column_marks_only_its_own_cells_also_below_a_title(folder):
    new = "item,price,count\nrope,1,4\nhelmet,2,9\nsling,,30\n"
    [sheet] = draft(folder, "a.csv", f"Stock\n\n{STOCK}", f"Stock\n\n{new}").compare("a.csv").sheets
    assert sheet.columns == [("item", "item"), (None, "price"), ("count", "count")]
    assert marked(sheet) == [(4, [""], ["1"]), (5, [""], ["2"])]


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ("item,count\nhelmet,9\nrope,4\nsling,30\n", "rows in another order"),
        (STOCK.replace("count", "number"), "1 column renamed"),
        (STOCK.replace("\n", "\r\n"), "line ends LF -> CRLF"),
        ("count,item\n4,rope\n9,helmet\n30,sling\n", "columns in another order"),
        (STOCK.replace(",", ";").replace("4", "5"), "separator ',' -> ';'"),
        ("\ufeff" + STOCK.replace("4", "5"), "byte order mark no -> yes"),
        ("item,count\nsling,30\nhelmet,8\nrope,4\n", "1 row changed, rows in another order"),
        ("number\n4\n9\n30\n", "1 column removed, 1 column renamed"),
        (STOCK.replace("rope", '"rope"'), "1 line changed"),
    ],
)
def test_no_change_shows_as_nothing(folder, new, said):
    found = draft(folder, "a.csv", STOCK, new).compare("a.csv")
    assert said in " ".join([*found.notes, *(sheet.summary for sheet in found.sheets)])


def test_a_lost_line_break_and_a_lost_formula_show(folder):
    old, new = (workbook(A=[["n", "to"], [n, to]]) for n, to in (("=1+2", "a\nb"), (3, "a b")))
    found = draft(folder, "a.xlsx", old, new).compare("a.xlsx")
    assert found.notes == ["Its form changes: formulas 1 -> 0."]
    assert marked(found.sheets[0]) == [(2, ["a↵b"], ["a b"])]


def test_rows_are_paired_by_their_key_wherever_it_stands(folder):
    old, new = (
        "day,id,paid\n" + "".join(f"May,{n},{paid}\n" for n in numbers)
        for paid, numbers in (("no", range(1, 5)), ("yes", (1, 3, 4)))
    )
    [sheet] = draft(folder, "a.csv", old, new).compare("a.csv").sheets
    assert [row[1] for row in marked(sheet)] == [["no"], ["May", "2", "no"], ["no"], ["no"]]


def test_a_changed_secret_is_marked_and_hidden(folder):
    old, new = (f"user,password\nann,{word}\n" for word in ("Xk29fjq8Lm3z", "Pq77vnw2Rt5y"))
    changes = draft(folder, "a.csv", old, new)
    assert marked(changes.compare("a.csv").sheets[0]) == [(2, ["[REDACTED]"], ["[REDACTED]"])]
    assert "Xk29" not in "".join(changes.diff()) and "Pq77" not in "".join(changes.diff())


def test_a_file_that_was_edited_since_is_not_passed_off_as_the_old_one(folder):
    changes = draft(folder, "a.txt", "one\n", "two\n")
    fill(folder, {"a.txt": "three\n"})
    assert changes.compare("a.txt").notes == ["It has changed since, and no copy of it was kept."]


@pytest.mark.parametrize("seed", range(12))
def test_any_accepted_part_is_applied_exactly_or_refused_and_can_be_undone(folder, seed):
    chance = random.Random(seed)
    names = [f"{place}{n}.txt" for place in ("", "a/", "a/b/") for n in range(2)]
    fill(folder, {name: f"{name} old\n" for name in names})
    before, actions = contents(folder), [call("delete_files", pattern=names.pop())]
    for step in range(6):
        name = chance.choice(names)
        if chance.random() < 0.4:
            actions.append(call("edit_file", path=name, old="", new=f"{step}\n"))
        else:
            free = [f"c/d/{step}.txt", *(old for old in before if old not in names)]
            names[names.index(name)] = target = chance.choice(free)
            actions.append(call("move_files", pattern=f"./{name}", to=target))
    agent = Agent(ScriptedModel([*actions, answer()]), workspace=folder)
    whole = agent.resume(agent.run("Go.").run_id, approve=True)
    after = contents(folder)
    undo(whole.run_id)

    run = agent.run("Go.").run_id
    files = RunChanges.of(run).files
    paths = sorted({file.path for file in files})
    chosen = chance.sample(paths, chance.randint(1, len(paths) - 1))
    result = agent.resume(run, approve=chosen)
    if result.status == "needs_human":
        assert "together" in result.reason and contents(folder) == before
        return
    taken = {end for file in files if file.path in chosen for end in (file.path, file.target)}
    wanted = {n: data for n, data in before.items() if n not in taken}
    assert contents(folder) == wanted | {n: data for n, data in after.items() if n in taken}
    assert result.status == "gave_up" and not result.checked
    undo(run)
    assert contents(folder) == before and not (folder / "c").exists()


TIDY = [call("delete_files", pattern="a.txt"), call("move_files", pattern="b.txt", to="c.txt")]


def test_an_approver_may_name_the_files_and_all_of_them_is_a_yes(folder):
    for names, status, left in (
        (["c.txt"], "gave_up", {"a.txt", "c.txt"}),
        (["a.txt", "b.txt"], "done", {"c.txt"}),
    ):
        fill(folder, {"a.txt": "a", "b.txt": "b"})
        (folder / "c.txt").unlink(missing_ok=True)
        agent = Agent(
            ScriptedModel([*TIDY, answer()]), workspace=folder, approver=lambda _, n=names: n
        )
        result = agent.run("Tidy.")
        assert (result.status, set(contents(folder))) == (status, left)
        assert status == "done" or result.reason.endswith("Already changed: b.txt, c.txt.")


def test_a_run_that_stops_just_after_a_partial_apply_does_not_claim_the_rest(folder):
    fill(folder, {"a.txt": "a", "b.txt": "b"})
    agent = Agent(ScriptedModel([*TIDY, answer("All tidy.")]), workspace=folder)
    run = agent.run("Tidy.").run_id
    with pytest.raises(SetupError, match="list of files"):
        agent.resume(run, approve="a.txt")
    going = agent.stream_resumed(run, approve=["a.txt"])
    next(event for event in going if isinstance(event, ApplyFinished))
    going.close()
    assert agent.resume(run).status == "gave_up" and set(contents(folder)) == {"b.txt"}


def test_the_command_takes_only(folder, tmp_path):
    fill(folder, {"a.txt": "a", "b.txt": "b"})
    model = script_file(tmp_path / "s", [*TIDY, answer()])
    onbelay("run", "Tidy.", "-m", model, "-w", folder, "--no-memory")
    assert "approved only a.txt" in onbelay("resume", "last", "--only", "a.txt").stderr
    assert set(contents(folder)) == {"b.txt"}
