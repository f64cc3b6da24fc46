"""A table with two readings: the run asks only if the result depends on it."""

import json

import pytest

from onbelay import Agent, Aids, ScriptedModel, SetupError, load_agent
from tests.scripts import answer, call, contents, fill, onbelay, play, script_file
from tests.tools.tables.test_tables import ask

RENT = "day,amount\n01/01/2026,900\n01/02/2026,900\n01/03/2026,950"
JANUARY = "SELECT sum(amount) AS s FROM t WHERE month(day) = 1"
SUM = "SELECT sum(n) AS s FROM t"


def query(folder, sql, **options):
    """The question that the run asks, or the query's result."""
    result, results = play(folder, [call("query_database", sql=sql), answer()], **options)
    return result.reason if result.status == "needs_human" else results[0].content


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "sql", "results"),
    [
        (RENT, JANUARY, {"day-first": "900", "month-first": "2750"}),
        ("a;n\nx;1.234\ny;950", SUM, {"decimal-comma": "2184", "decimal-point": "951.234"}),
        ('a,n\nx,"1,234"\ny,"2,500"', SUM, {"decimal-comma": "3.734", "decimal-point": "3734"}),
        ("a,n\nx,€1.200\ny,€950", SUM, {"decimal-comma": "2150", "decimal-point": "951.2"}),
        (
            "d,n\n26-01-15,1\n26-02-03,2\n26-03-20,3",
            "SELECT max(year(d)) AS s FROM t",
            {"year-first": "2026", "day-first": "2020"},
        ),
        (
            "d,n\n15/03/55,1\n16/03/05,2",
            "SELECT year(d) AS s FROM t WHERE n = 1",
            {"1900s": "1955", "2000s": "2055"},
        ),
        ("who,n\na,1\nb,2\nTotal,9", SUM, {"total-row": "3", "data-row": "12"}),
    ],
)
def test_it_asks_unless_the_reading_is_stated(folder, content, sql, results):
    fill(folder, {"t.csv": content})
    question = query(folder, sql)
    for reading, result in results.items():
        assert f"({reading})" in question
        assert query(folder, sql, readings=[reading]) == f"s\n{result}"
        assert query(folder, sql, readings=[f"t.csv={reading}"]) == f"s\n{result}"
        assert query(folder, sql, readings=[f"other.csv={reading}"]) == question


@pytest.mark.parametrize(
    ("sql", "result"),
    [
        ("SELECT sum(amount) AS s FROM t", "s\n2750"),
        ("SELECT sum(amount) AS s FROM t WHERE year(day) = 2026", "s\n2750"),
        ("SELECT count(DISTINCT day) AS s FROM t", "s\n3"),
        ("SELECT amount FROM t ORDER BY day DESC LIMIT 1", "amount\n950"),
        ("SELECT * FROM t", RENT),
        ("SELECT day, sum(amount) AS amount FROM t GROUP BY day ORDER BY day", RENT),
        ("SELECT max(day) AS s FROM t", "s\n01/03/2026"),
    ],
)
def test_nobody_is_asked_when_it_makes_no_difference(folder, sql, result):
    fill(folder, {"t.csv": RENT})
    assert query(folder, sql) == result


def test_a_query_that_copies_the_spelling_is_told_the_type(folder):
    fill(folder, {"t.csv": RENT})
    for condition in ("= '01/02/2026'", "LIKE '%/2026'"):
        assert "day is a DATE" in ask(folder, f"FROM t WHERE day {condition}")


def test_one_file_of_a_folder_proves_the_order_for_all(folder):
    fill(folder, {"t/a.csv": RENT, "t/b.csv": "day,amount\n31/01/2026,1"})
    assert query(folder, JANUARY) == "s\n901"


@pytest.mark.parametrize(
    ("said", "replies"), [("Day first", []), ("It is the British way.", ["day-first"])]
)
def test_the_answer_settles_it_and_the_call_is_made_again(folder, said, replies):
    fill(folder, {"t.csv": RENT})
    actions = [call("save_query", sql=JANUARY, path="january.csv"), answer()]
    model = ScriptedModel(actions, replies=[{"answer": one} for one in ["neither", *replies]])
    agent = Agent(model, workspace=folder, aids=Aids.without(Aids().names))
    waiting = agent.run("Save January's rent to january.csv.")
    assert waiting.status == "needs_human" and list(contents(folder)) == ["t.csv"]
    assert agent.resume(waiting.run_id).reason == waiting.reason
    assert agent.resume(waiting.run_id, answer="No idea").reason == waiting.reason
    assert agent.resume(waiting.run_id, answer=said).status == "done"
    assert contents(folder)["january.csv"] == b"s\n900\n"


def test_the_setting_works_in_a_command_a_file_and_a_chat(folder, tmp_path):
    fill(folder, {"t.csv": RENT})
    command = ["tools", "call", "query_database", "-w", folder, "-i", json.dumps({"sql": JANUARY})]
    asking = onbelay(*command)
    assert asking.returncode == 3 and "1 February 2026 (day-first)" in asking.stderr
    assert onbelay(*command, "--reading", "day-first").stdout == "s\n900\n"
    assert "is no reading" in onbelay(*command, "--reading", "british").stderr

    model = script_file(tmp_path / "s", [call("query_database", sql=JANUARY), answer()])
    (file := tmp_path / "a.toml").write_text(f'model = "{model}"\nreadings = ["month-first"]')
    with load_agent(file, folder) as agent:
        assert agent.run("January?").status == "done"
    with pytest.raises(SetupError, match="is no reading"):
        Agent(ScriptedModel([]), readings=["british"])

    lines = "January?\nday-first\nJanuary again?\n"
    chat = onbelay("chat", "-m", model, "-w", folder, "--no-memory", stdin=None, input=lines)
    assert chat.stdout.count("(day-first)") == 1 and chat.stdout.count("done") == 2
