import pytest

from onbelay import Agent, Aids, Tool
from onbelay.models.model import Completion, Fork, Usage
from onbelay.runtime.journal import wire
from onbelay.tools.builtin.data import NO_ROWS
from tests.scripts import Recorder, answer, call, contents, fill

FILES = {
    "takings.csv": "shop,amount\nBar,10.5\nBar,20\nInn,7\nInn,1\n",
    "lease.txt": "The rent is 950.",
}
OWN = answer("By the whole prompt.")


def run(folder, goal, *replies):
    fill(folder, FILES)
    model = Recorder([OWN], replies=replies)
    return Agent(model, workspace=folder, aids=Aids()).run(goal), model


def sql(text):
    return f"```sql\n{text};\n"


def test_a_question_to_a_table_is_a_query_and_an_answer(folder):
    query = sql("SELECT sum(amount)\nFROM takings\nWHERE shop = 'Bar'\nORDER BY shop")
    result, model = run(folder, "What are the takings of the bar?", query, "They are 30.5.")
    assert (result.answer, result.steps) == ("They are 30.5.", 2)
    assert "shop TEXT CHECK IN ('Bar', 'Inn')" in model.prompt(0)
    assert "\n30.5\n" in model.prompt(1)


def test_a_bad_query_is_written_again_with_its_error(folder):
    queries = [sql(f"SELECT max({name}) FROM takings") for name in ("price", "amount")]
    result, model = run(folder, "What are the highest takings?", *queries, "20")
    assert result.answer == "20"
    assert "takings has: shop, amount" in model.prompt(1)


def test_a_ranking_shows_its_figures(folder):
    query = sql("SELECT shop FROM takings GROUP BY shop ORDER BY SUM(amount) DESC LIMIT 1")
    assert "Bar,30.5" in run(folder, "Which shop has most takings?", query, "Bar")[1].prompt()


@pytest.mark.parametrize(("said", "stands"), [("$120.", False), ("$120 and ¥5,000.", True)])
def test_an_answer_gives_the_total_of_every_currency(folder, said, stands):
    fill(folder, {"spend.csv": "item,cost\na,$100\nb,¥5000\nc,$20\n"})
    given = run(folder, "What is the total cost?", sql("SELECT sum(cost) FROM spend"), said)[
        0
    ].answer
    assert given == said if stands else "$120\n" in given and "¥5000\n" in given


def test_an_export_is_one_query(folder):
    query = sql("SELECT * FROM takings WHERE shop = 'Inn'")
    result, _ = run(folder, "Export the takings of the inn to inn.csv", query)
    assert result.answer == "Saved 2 rows to inn.csv."
    assert contents(folder)["inn.csv"] == b"shop,amount\nInn,7\nInn,1\n"


@pytest.mark.parametrize(
    ("reading", "given"),
    [("950", "950"), ("It is 875.", OWN["answer"]), ("It does not say.", None)],
)
def test_a_reading_in_doubt_goes_to_the_whole_prompt(folder, reading, given):
    assert run(folder, "What rent is in lease.txt?", reading)[0].answer == given


def test_a_file_that_points_to_another_is_not_answered_from(folder):
    fill(folder, {"start.txt": "See lease.txt."})
    assert run(folder, "What rent does start.txt give?", "None.")[0].answer == OWN["answer"]


class Doubter(Recorder):
    """It takes the first action that the grammar allows, and nearly took another."""

    def __init__(self, fits):
        super().__init__([])
        self.fits = fits

    def complete(self, request):
        self.requests = [request]
        if request.decision is None:
            return Completion("", {"answer": self.fits}, Usage())
        actions = [call("boil", liquid="hexagon")] * (request.decision == 0) + [answer("Six.")]
        value = wire.short_form(
            wire.read(next(a for a in actions if self.allows(request.decision, a)))
        )
        return Completion("", value, Usage(), forks=[Fork('{"give', 0.5)])


@pytest.mark.parametrize(("fits", "steps"), [("No", 1), ("Yes", 2)])
def test_a_doubtful_call_to_a_tool_that_does_not_fit_is_not_made(folder, fits, steps):
    def boil(liquid: str) -> str:
        """Give a liquid's boiling point."""
        return "hot"

    agent = Agent(Doubter(fits), [boil], folder, aids=Aids())
    assert agent.run("How many sides has a hexagon?").steps == steps


@pytest.mark.parametrize(("fits", "queried"), [("Yes", True), ("No", False)])
def test_a_goal_with_no_word_of_the_tables_is_queried_only_if_it_fits(folder, fits, queried):
    query = sql("SELECT sum(amount) FROM takings")
    replies = [query, "38.5"] if queried else [{"answer": "general knowledge"}]
    result, _ = run(folder, "总共多少钱？", {"answer": fits}, *replies)
    assert result.answer == ("38.5" if queried else OWN["answer"])


class Careless(Recorder):
    """It calls the first tool that the grammar allows."""

    def complete(self, request):
        self.requests = [request]
        calls = [call(name) for name in ("gym", "music_shop", "book_lesson")]
        action = next(a for a in calls if self.allows(request.decision, a))
        return Completion("", wire.short_form(wire.read(action)), Usage())


@pytest.mark.parametrize(
    ("other", "called"), [("music_shop", "music_shop"), ("book_lesson", "gym")]
)
def test_a_first_call_far_from_the_goal_gives_way_but_not_to_an_act(folder, other, called):
    texts = {"gym": "Find a gym.", other: "For violin lessons."}
    tools = [Tool.from_schema(name, text, {"type": "object"}, dict) for name, text in texts.items()]
    run = Agent(Careless([]), tools, folder, aids=Aids()).stream("I want violin lessons.")
    assert next(e for e in run if e.type == "decided").action.tool_name == called


@pytest.mark.parametrize(
    ("period", "condition", "shown"),
    [
        ("in February", "day = '2024-02-01'", "\n30\n"),
        ("in February", "day = '2024-02-01' AND day = '2024-02-29'", "\n30\n"),
        ("on 1 February", "day = '2024-02-01'", "\n10\n"),
        ("in June", "day = '2024-06-01'", NO_ROWS),
    ],
)
def test_a_named_month_is_the_whole_month(folder, period, condition, shown):
    fill(folder, {"fees.csv": "day,fee\n2024-02-01,10\n2024-02-29,20\n2024-03-01,400\n"})
    query = sql(f"SELECT sum(fee) AS total FROM fees WHERE {condition}")
    assert shown in run(folder, f"What were the total fees {period}?", query, "So much.")[1].prompt(
        1
    )
