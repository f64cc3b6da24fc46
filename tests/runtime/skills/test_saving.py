"""A run is saved as a skill, which is then run on other files."""

import random
import re
import shlex
import shutil
from datetime import date

import duckdb
import pytest
import skills_ref

from onbelay import Agent, ScriptedModel, SetupError, list_skills, mend_skill, save_skill, undo
from onbelay.runtime.strategies.direct import NoModel
from onbelay.tools.errors import ToolError
from onbelay.tools.skills.placeholders import fill as fill_in
from tests.scripts import answer, call, contents, fill, onbelay
from tests.test_docs import ROOT, blocks

SALES = "day,region,amount\n2026-04-03,North,120\n2026-04-30,South,80\n2026-05-31,North,45\n"
RATE = "# Terms\n\nThe commission rate on sales is 15%.\nThe office opens at 9.\n"
COMMISSION = [
    call("read_file", path="terms.md"),
    call("query_database", sql="SELECT sum(amount) * 0.15 AS due FROM sales"),
    answer("36.75 is due."),
]


def saved(folder, files, goal, actions, values=None, **options):
    fill(folder, files)
    agent = Agent(ScriptedModel(actions), workspace=folder, approver=lambda _: True, **options)
    result = agent.run(goal)
    assert result.status == "done", result.reason
    skill = save_skill(result.run_id, "job", values=values)
    undo(result.run_id)
    return skill


def repeat(folder, model=None, **values):
    return Agent(model or NoModel([]), workspace=folder).run_skill("job", values).result()


def test_the_monthly_close_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.setenv("ONBELAY_MODELS", str(tmp_path / "none"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    move, *commands = blocks("docs/skills.md", "sh")[0].splitlines()
    folder = tmp_path / move.split()[1]
    for command in commands:
        done = onbelay(*shlex.split(command)[1:], cwd=folder)
        assert done.returncode == 0, done.stderr
    assert (
        "Loading" not in done.stderr and skills_ref.validate(folder / ".agents/skills/close") == []
    )
    assert (folder / "open-2026-05.csv").read_text().splitlines() == [
        "invoice,customer,open,fee",
        *("1006,Cedar Club,140,5.60", "1007,Alder School,120,4.80", "1008,Cedar Club,75,3.00"),
    ]
    close = "# Close of May 2026\n\nWe invoiced 1,045.00, in 4 invoices.\n"
    assert (folder / "close-2026-05.md").read_text() == close
    assert "LIMIT 2" not in (folder / ".agents/skills/close/steps.toml").read_text()

    assert onbelay(*shlex.split(commands[-1])[1:], cwd=folder).returncode == 0
    (terms := folder / "terms.md").write_text(terms.read_text().replace("4%", "5%"))
    before, done = contents(folder), onbelay(*shlex.split(commands[-1])[1:], cwd=folder)
    assert done.returncode == 4 and blocks("docs/skills.md", "text")[0] in done.stderr
    assert contents(folder) == before
    listed = onbelay("skills", "list", cwd=folder).stdout.split()
    assert listed[:3] == ["close", "approved", "month=2026-04"]
    for words in (["close", "month=soon"], ["close", "year=1"], ["close", "May"], ["other"]):
        assert onbelay("skills", "run", *words, cwd=folder).returncode == 2


def test_the_steps_of_the_manual_run(folder):
    files = {
        "SKILL.md": "---\ndescription: Spending\n---",
        "steps.toml": blocks("docs/skills.md", "toml")[0],
    }
    fill(folder / ".agents/skills/job", files)
    fill(folder, {"sales.csv": "customer,amount\nO'Hara,1200\nO'Hara,34.5\nBirch,1\n"})
    assert repeat(folder, customer="O'Hara").answer == "O'Hara spent 1,234.50."
    assert "finds nothing" in repeat(folder, customer="x' OR '1'='1").reason


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"sales.csv": SALES.replace("120", "220")}, "due\n51.75"),
        ({"sales.csv": "Export\n\n" + SALES.replace(",", ";").upper()}, "due\n36.75"),
        ({"terms.md": RATE.replace("9", "10") + "Be kind.\n"}, "due\n36.75"),
        (
            {"terms.md": RATE.replace("15", "18")},
            "It now says “The commission rate on sales is 18%",
        ),
        ({"terms.md": RATE + "From May, the commission rate on sales is 20%.\n"}, "now also says"),
        ({"sales.csv": SALES.replace("amount", "net")}, "no longer has the column amount"),
        ({"sales.csv": re.sub(r",\d+\n", ",high\n", SALES)}, "was number, and is now text"),
    ],
)
def test_it_computes_anew_or_says_why_it_no_longer_fits(folder, changed, said):
    saved(folder, {"sales.csv": SALES, "terms.md": RATE}, "What commission is due?", COMMISSION)
    fill(folder, changed)
    result = repeat(folder)
    assert said in (result.answer or result.reason)
    assert result.status == ("done" if said.startswith("due") else "gave_up")


@pytest.mark.parametrize(("new", "is_mended"), [("0.18", True), ("0.150", False)])
def test_the_model_mends_it_and_no_stale_figure_stays(folder, new, is_mended):
    saved(folder, {"sales.csv": SALES, "terms.md": RATE}, "What commission is due?", COMMISSION)
    fill(folder, {"terms.md": RATE.replace("15", "18")})
    model = ScriptedModel([], replies=[{"replace": [{"old": "0.15", "new": new}]}])
    if not is_mended:
        with pytest.raises(SetupError, match=r"left 0\.150 in the steps"):
            mend_skill(Agent(model, workspace=folder), "job")
        return
    mend_skill(Agent(model, workspace=folder), "job")
    assert repeat(folder).answer == "due\n44.1"
    fill(folder, {"terms.md": RATE})
    assert "no longer says" in repeat(folder).reason


def test_a_value_that_a_query_gave_is_computed_again(folder):
    actions = [
        call("query_database", sql="SELECT max(amount) AS top FROM sales"),
        call("save_query", sql="SELECT region FROM sales WHERE amount = 120", path="best.csv"),
        answer(),
    ]
    saved(folder, {"sales.csv": SALES}, "Save the region with the best sale.", actions)
    fill(folder, {"sales.csv": SALES.replace("80", "300")})
    assert repeat(folder).status == "done"
    assert (folder / "best.csv").read_text().split() == ["region", "South"]


def test_a_day_that_was_taken_from_the_data_is_not_trusted_on_other_data(folder):
    sql = "SELECT sum(amount) AS total FROM sales WHERE day >= '2026-04-03'"
    saved(folder, {"sales.csv": SALES}, "Total?", [call("query_database", sql=sql), answer("245")])
    assert repeat(folder).answer == "total\n245"
    fill(folder, {"sales.csv": SALES + "2026-04-01,West,5\n"})
    assert "sales.csv has changed" in repeat(folder).reason


def test_a_report_lists_the_rows_that_there_are_now(folder):
    sql = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 1"
    text = "# Regions\n\n- North: 165.00\n- South: 80.00\n"
    actions = [
        call("query_database", sql=sql),
        call("write_file", path="r.md", content=text),
        answer(),
    ]
    saved(folder, {"sales.csv": SALES}, "Write up the regions.", actions)
    fill(folder, {"sales.csv": SALES + "2026-05-01,West,5.5\n"})
    assert repeat(folder).status == "done"
    assert (folder / "r.md").read_text() == f"{text}- West: 5.50\n"


@pytest.mark.parametrize(("figure", "status"), [("7", "needs_human"), ("6", "gave_up")])
def test_prose_is_written_anew_for_a_review_and_never_with_an_old_figure(folder, figure, status):
    note = call("write_file", path="a.txt", content="The wall opens with 46 routes.")
    actions = [call("read_file", path="wall.txt"), note, answer()]
    saved(folder, {"wall.txt": "Our wall has 46 routes."}, "Write a notice.", actions)
    undo(repeat(folder).run_id)
    fill(folder, {"wall.txt": "Our wall has 47 routes."})
    result = repeat(folder, ScriptedModel([], replies=[f"```\nNow 4{figure} routes.\n```"] * 2))
    assert result.status == status and not (folder / "a.txt").exists()
    assert (
        "Now 47" in result.approval.preview
        if result.approval
        else "No source gives 46" in result.reason
    )


@pytest.mark.parametrize(
    "condition",
    [
        "day BETWEEN '2026-04-01' AND '2026-04-30'",
        "day >= '2026-04-01' AND day < '2026-05-01'",
        "strftime(day, '%Y-%m') = '2026-04'",
        "month(day) = 4 AND year(day) = 2026",
        "monthname(day) = 'April'",
    ],
)
def test_a_month_is_followed_in_any_spelling(folder, condition):
    query = call("query_database", sql=f"SELECT sum(amount) AS total FROM sales WHERE {condition}")
    goal, today = "What did we sell last month?", date(2026, 5, 10)
    saved(
        folder,
        {"sales.csv": SALES},
        goal,
        [query, answer("200")],
        {"month": "last month"},
        today=today,
    )
    assert repeat(folder, month="May 2026").answer == "total\n45"
    later = Agent(NoModel([]), workspace=folder, today=date(2026, 6, 2))
    assert later.run_skill("job").result().answer == "total\n45"


def test_a_file_may_vary_with_its_table(folder):
    clean = call("edit_table", path="in/Export 1.csv", sql="DELETE FROM export_1 WHERE amount = 0")
    files = {
        "in/Export 1.csv": "a,amount\nx,0\ny,1\nz,2\n",
        "in/May.csv": "a,amount\nv,3\nw,0\nu,4\n",
    }
    saved(folder, files, "Drop the zeros.", [clean, answer()], {"export": "in/Export 1.csv"})
    assert repeat(folder, export="in/May.csv").status == "done"
    assert (folder / "in/May.csv").read_text() == "a,amount\nv,3\nu,4\n"


def test_an_edit_finds_its_place_after_its_own_change_and_asks(folder):
    edit = call("edit_file", path="a.txt", old="Tea | 2.50 | 40\n", new="Tea | 2.75 | 40\n")
    saved(
        folder, {"a.txt": "Tea | 2.50 | 40\n"}, "Tea is 2.75.", [edit, answer()], {"price": "2.75"}
    )
    assert repeat(folder, price="3").status == "done"
    fill(folder, {"a.txt": "Cake | 1 | 2\nTea | 3 | 38\n"})
    assert "+Tea | 3.10 | 38" in repeat(folder, price="3.10").approval.preview


def test_picked_files_become_a_pattern_only_if_it_covers_exactly_them(folder):
    def moving(*names):
        moves = [{"tool_name": "move_files", "input": {"pattern": n, "to": "done/"}} for n in names]
        return [call("change_files", calls=moves), answer()]

    files = dict.fromkeys(["in/x1.pdf", "in/x2.pdf", "in/note.txt"], "")
    saved(
        folder, {name: name for name in files}, "File the scans.", moving("in/x1.pdf", "in/x2.pdf")
    )
    fill(folder, {"in/x3.pdf": "new"})
    undo((result := repeat(folder)).run_id)
    assert "done/x3.pdf" in result.answer
    shutil.rmtree(folder / ".agents")
    saved(folder, {}, "File the paid ones.", moving("in/x1.pdf", "in/x2.pdf"))
    fill(folder, {"in/x4.pdf": "newer"})
    assert "know nothing of in/x4.pdf" in repeat(folder).reason


RANDOM = "import random; open('n.txt', 'w').write(str(random.random()))"


@pytest.mark.parametrize(
    ("goal", "action", "values", "said"),
    [
        ("Draw one.", call("run_python", code=RANDOM), None, "give another n.txt"),
        (
            "Note it.",
            call("write_file", path="a.ini", content="password = Xk29fjq8Lm3z"),
            None,
            "secret",
        ),
        (
            "Add VAT of 20%.",
            call("run_python", code="print(245 * 1.2)"),
            {"vat": "20"},
            "No step uses",
        ),
        (
            "Sales of April 2026?",
            call(
                "query_database", sql="FROM sales WHERE day BETWEEN '2026-04-01' AND '2026-04-27'"
            ),
            {"month": "April 2026"},
            "would not follow",
        ),
    ],
)
def test_what_would_not_repeat_rightly_is_not_saved(folder, goal, action, values, said):
    with pytest.raises(SetupError, match=said):
        saved(folder, {"sales.csv": SALES}, goal, [action, answer("294.0")], values)
    assert list_skills(folder).by_name == {} and not (folder / ".agents").exists()


@pytest.mark.parametrize("seed", range(3))
def test_a_value_stays_a_value_in_sql_code_and_commands(seed):
    chance = random.Random(seed)
    readers = {
        ("sql", "SELECT '{{v}}'"): lambda sql: duckdb.sql(sql).fetchall()[0][0],
        ("code", "'{{v}}'"): eval,
        ("code", '"""{{v}} """'): lambda code: eval(code)[:-1],
        ("command", "echo {{v}}"): lambda command: "|".join(shlex.split(command)[1:]),
    }
    for _ in range(60):
        value = "".join(chance.choices("ab '\"\\;-$`{}()é", k=chance.randint(1, 6)))
        for (field, text), read in readers.items():
            try:
                filled = fill_in(field, text, {"v": [{"": value}]})
            except ToolError:
                assert field == "code" and set(value) & set("\\{}")
            else:
                assert read(filled) == value
    with pytest.raises(ToolError, match="cannot stand"):
        fill_in("sql", "FROM t LIMIT {{v}}", {"v": [{"": "1; DROP TABLE t"}]})
