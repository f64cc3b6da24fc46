"""What a run relied on has changed. Its skill then applies nothing by itself."""

import pytest

from onbelay import SetupError, list_skills
from tests.runtime.skills.test_saving import SALES, repeat, saved
from tests.scripts import answer, call, contents, fill

APRIL = {"month": "April 2026"}
OF_APRIL = "FROM sales WHERE strftime(day, '%Y-%m') = '2026-04'"
TOTALS = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 2 DESC"


def query(sql):
    return call("query_database", sql=sql)


def save(sql, path="out.csv"):
    return call("save_query", sql=sql, path=path)


def write(content, path="r.md"):
    return call("write_file", path=path, content=content)


def assert_nothing_applies(folder, changed, said, **values):
    fill(folder, changed)
    before, result = contents(folder), repeat(folder, **values)
    assert said in result.reason and contents(folder) == before


@pytest.mark.parametrize(
    ("name", "was", "now", "factor"),
    [
        ("terms.md", "The fee is 2%.", "The fee is 5%.", "2 / 100"),
        ("terms.md", "The fee is fifteen percent.", "The fee is twenty percent.", "0.15"),
        ("terms.md", "The late fee is 4%.", "The late fee is 4%.\n\nNo late fee in 2027.", "0.04"),
        ("rates.csv", "name,value\nvat,19\n", "name,value\nvat,21\n", "0.19"),
        ("policy.json", '{"factor": 500}', '{"factor": 800}', "500"),
        ("AGENTS.md", "The rate is 15%.", "The rate is 20%.", "0.15"),
    ],
)
def test_a_rate_has_changed(folder, name, was, now, factor):
    actions = [call("read_file", path=name)] * (name != "AGENTS.md")
    actions += [save(f"SELECT amount * {factor} AS fee FROM sales"), answer()]
    saved(folder, {"sales.csv": SALES, name: was}, "List the fees.", actions)
    assert repeat(folder).status == "done"
    assert_nothing_applies(folder, {name: now}, name)


@pytest.mark.parametrize(
    ("sql", "then"),
    [
        (TOTALS, save("SELECT * FROM sales WHERE region = 'North'")),
        (TOTALS, save("SELECT amount / 245 AS share FROM sales")),
        ("SELECT avg(amount) FROM sales", save("SELECT * FROM sales WHERE amount > 81.67")),
        ("SELECT * FROM sales WHERE amount > 1000", write("There are no large sales.\n")),
    ],
)
def test_a_result_that_a_step_was_written_for_has_changed(folder, sql, then):
    saved(folder, {"sales.csv": SALES}, "Do the report.", [query(sql), then, answer()])
    assert_nothing_applies(
        folder, {"sales.csv": SALES + "2026-06-01,South,7550\n"}, "another result"
    )


def test_a_file_that_was_read_and_written_anew_keeps_what_was_added(folder):
    actions = [call("read_file", path="log.md"), write("# Log\n\nDone.\n", "log.md"), answer()]
    saved(folder, {"log.md": "# Log\n"}, "Note in the log that it is done.", actions)
    assert_nothing_applies(folder, {"log.md": "# Log\n\nMy own note.\n"}, "log.md has changed")


def test_a_script_needs_its_table_as_it_was(folder):
    code = "open('t.txt', 'w').write(open('sales.csv').read().split(',')[-1])"
    saved(folder, {"sales.csv": SALES}, "Save the last.", [call("run_python", code=code), answer()])
    assert_nothing_applies(folder, {"sales.csv": SALES.replace(",", ";")}, "day;region;amount")


def test_a_file_that_was_named_for_its_content_has_another(folder):
    actions = [call("move_files", pattern="scans/a.txt", to="scans/INV-31.txt"), answer()]
    saved(folder, {"scans/a.txt": "Invoice INV-31"}, "Name it after its number.", actions)
    assert_nothing_applies(folder, {"scans/a.txt": "Invoice INV-47"}, "scans/a.txt")


def test_a_step_that_wrote_what_was_there_is_kept(folder):
    actions = [write("Ready.\n"), save("FROM sales"), answer()]
    saved(folder, {"sales.csv": SALES, "r.md": "Ready.\n"}, "Get it ready.", actions)
    (folder / "r.md").unlink()
    assert repeat(folder).status == "done" and (folder / "r.md").read_text() == "Ready.\n"


def test_a_series_of_files_has_grown(folder):
    actions = [save("FROM 's1.csv' UNION ALL FROM 's2.csv'"), answer()]
    saved(folder, {"s1.csv": SALES, "s2.csv": SALES}, "Join the exports.", actions)
    assert_nothing_applies(folder, {"s3.csv": SALES}, "know nothing of s3.csv")


def test_a_month_without_rows_gives_no_report(folder):
    sql = f"SELECT count(*) AS sales, sum(amount) AS total {OF_APRIL}"
    actions = [query(sql), write("We sold 200 in April.\n"), answer()]
    saved(folder, {"sales.csv": SALES}, "Report April 2026.", actions, APRIL)
    assert_nothing_applies(folder, {}, "finds nothing", month="2026-08")


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("FROM sales WHERE day >= make_date(2026, 4, 1)", APRIL),
        ("SELECT amount * 100 AS cents FROM sales WHERE amount > 100", {"least": "100"}),
    ],
)
def test_a_value_that_the_steps_would_follow_only_in_part_is_refused(folder, sql, values):
    actions = [save(sql, "2026-04.csv"), answer()]
    with pytest.raises(SetupError, match="A step has"):
        saved(folder, {"sales.csv": SALES}, "April 2026, over 100.", actions, values)


def test_a_figure_that_two_columns_have_is_tied_to_neither(folder):
    sql = "SELECT sum(billed) AS billed, sum(paid) AS paid FROM sales"
    files = {"sales.csv": "billed,paid\n120,120\n80,80\n"}
    skill = saved(folder, files, "Report.", [query(sql), write("Paid: 200.\n"), answer()])
    assert skill.recipe.steps[-1].written == "content"


@pytest.mark.parametrize("line", ["day = 2026-01-01", f"day = {'9' * 5000}"], ids=["date", "long"])
def test_broken_files_are_named(folder, line):
    steps = f'format = 1\ngoal = "x"\n[[steps]]\ntool = "answer"\n[steps.input]\n{line}'
    fill(folder / ".agents/skills/odd", {"SKILL.md": '---\ndescription: "\\U99999999"\n---'})
    fill(
        folder / ".agents/skills/job", {"SKILL.md": "---\ndescription: a\n---", "steps.toml": steps}
    )
    with pytest.raises(SetupError, match=r"steps\.toml"):
        list_skills(folder).get("job").recipe.as_toml()
