"""Replies and look-ups, with a stand-in for the model."""

from datetime import date

import pytest

from onbelay import Agent, Limits, Policy, ToolError
from onbelay.runtime.strategies.analysis import periods
from tests.scripts import GIVE_UP, Actor, answer, fill

FILES = {
    "takings.csv": "shop,amount\nBar,10.5\nBar,20\nInn,7\nInn,1\n",
    "lease.txt": "The rent is 950. Our agent is Quayside.",
    "phones.txt": "Quayside: 4410\nBakery: 7720",
    "soup.txt": "Leeks and potatoes.",
}
BY_THE_LOOP = answer("By the general loop.")


def ask(folder, goal, history=(), agent=None, loop=BY_THE_LOOP, **replies):
    fill(folder, FILES)
    model = Actor([loop], **{"intent": "search_files."} | replies)
    return Agent(model, workspace=folder, **agent or {}).run(goal, history=history), model


def test_what_needs_no_file_gets_the_bare_reply(folder):
    letter = "Dear Ines,\n\nThe rent is 12 days late.\n"
    result, model = ask(
        folder, "Write about the rent", [("Hi", "Hello")], intent="chat.", reply=letter
    )
    assert (result.answer, result.steps, result.evidence) == (letter.strip(), 1, ())
    assert model.prompts["reply"] == ["Hi\nHello\nWrite about the rent"]


def test_a_refused_reply_is_looked_up_or_else_given_up(folder):
    said = {"intent": "chat.", "reply": "I have no access.", "read": "It is 950."}
    assert (
        ask(folder, "What is my rent?", refusal=["cannot", "delivers"], **said)[0].answer
        == "It is 950."
    )
    result, _ = ask(folder, "What is my rent?", refusal="cannot", **said | {"read": "No idea."})
    assert result.status == "gave_up" and result.reason.startswith("I have no access.\n")


def test_a_document_is_read_with_those_that_it_leads_to(folder):
    result, model = ask(folder, "How do I ring the lease's agent?", read="On 4410.")
    assert "4410" in model.prompts["read"][0] and "Leeks" not in model.prompts["read"][0]
    assert (result.evidence[0].source, result.evidence[0].text) == (
        "phones.txt, line 1",
        "Quayside: 4410",
    )
    assert (result.answer, result.checked) == ("On 4410.", False)


def test_a_long_summary_is_no_refusal(folder):
    summary = "The rent is high, and the agent could not lower it. " * 8
    result, _ = ask(folder, "Summarise the lease", read=summary, refusal="cannot")
    assert result.answer == summary.strip()


def test_long_files_are_searched(folder):
    filler = "Nothing of note happened on this day.\n" * 80
    fill(folder, {"a.txt": filler, "b.txt": f"{filler}The fee is 900 euros."})
    marks = "search_files. a.txt: read b.txt: read"
    result, model = ask(folder, "What is the fee in a.txt or b.txt?", intent=marks, read="900.")
    assert result.answer == "900." and len(model.prompts["read"][0]) < 700


def test_what_is_nowhere_is_given_up_with_the_places(folder):
    result, model = ask(
        folder, "When does the lease end?", read="It does not say.", refusal="cannot"
    )
    assert result.status == "gave_up" and all(name in result.reason for name in FILES)
    assert "Leeks" in model.prompts["read"][1]


def test_a_question_of_general_knowledge_is_answered_after_all(folder):
    replies = {"read": "No.", "reply": "Nairobi.", "pick": "general knowledge"}
    result, _ = ask(folder, "Kenya's capital?", refusal=["cannot", "cannot", "delivers"], **replies)
    assert result.answer == "Nairobi."


def test_a_missing_file_has_no_stand_in(folder):
    result, _ = ask(folder, "What rent is in leese.txt?", loop=GIVE_UP)
    assert result.status == "gave_up" and "lease.txt" in result.reason


def test_a_figure_with_no_source_goes_to_the_general_loop(folder):
    goal = "What is the lease's rent for 12 months and 35 in fees?"
    assert ask(folder, goal, read="11000.")[0].answer == BY_THE_LOOP["answer"]


def test_a_question_to_a_table_is_a_query_and_an_answer(folder):
    sql = "SELECT sum(amount)\nFROM takings\nWHERE shop = 'Bar'"
    result, model = ask(folder, "The bar's takings?", approach="calculate", sql=sql, read="30.5.")
    assert (result.answer, result.steps, result.evidence[0].kind) == ("30.5.", 3, "query")
    assert "shop TEXT CHECK IN ('Bar', 'Inn')" in model.prompts["sql"][0]
    assert "\n30.5\n" in model.prompts["read"][0]


def test_a_bad_query_is_written_again_with_its_error(folder):
    queries = [f"SELECT max({name}) FROM takings" for name in ("price", "amount")]
    result, model = ask(
        folder, "Top takings of a shop?", approach="calculate", sql=queries, read="20"
    )
    assert result.answer == "20" and "takings has: shop, amount" in model.prompts["sql"][1]


def test_a_query_that_drops_the_goals_figure_to_find_rows_is_not_run(folder):
    queries = [
        "SELECT sum(amount) FROM takings WHERE amount > 99",
        "SELECT sum(amount) FROM takings",
    ]
    replies = {"approach": "calculate", "sql": queries, "read": "No.", "refusal": "cannot"}
    result, model = ask(folder, "Sum the shop takings over 99", **replies)
    assert result.status == "gave_up" and not any("38.5" in p for p in model.prompts["read"])


def test_a_rate_from_a_document_reaches_the_query(folder):
    fill(folder, {"terms.md": "The commission is 0.2 of the takings."})
    replies = {"sql": "SELECT sum(amount) * 0.2 FROM takings", "read": "7.7.", "pick": "terms.md"}
    result, model = ask(
        folder, "What commission is due?  See takings.", approach="calculate", **replies
    )
    assert result.answer == "7.7." and "is 0.2" in model.prompts["sql"][0]


@pytest.mark.parametrize(("said", "stands"), [("$120.", False), ("$120 and ¥5,000.", True)])
def test_an_answer_gives_the_total_of_every_currency(folder, said, stands):
    fill(folder, {"spend.csv": "item,cost\na,$100\nb,¥5000\nc,$20\n"})
    sql = "SELECT sum(cost) FROM spend"
    given = ask(folder, "The cost of my spend?", approach="calculate", sql=sql, read=said)[0].answer
    assert given == said if stands else "$120\n" in given and "¥5000\n" in given


def test_a_long_text_is_counted_by_a_script(folder):
    fill(folder, {"diary.txt": "It was a rainy day.\nIt was a dry day.\n" * 77})
    start = "import collections, csv, json, re\nsource = 'diary.txt'\n"
    code = [f"{start}prin(1)\n", f"{start}print(open(source).read().count('rainy'))\n"]
    result, model = ask(
        folder, "Count the diary's rainy days", approach="calculate", script=code, read="77"
    )
    assert result.answer == "77" and "NameError" in model.prompts["script"][1]


def test_a_follow_up_is_restated_for_the_search(folder):
    history = [("Who is our agent?", "Quayside.")]
    result, model = ask(
        folder, "their phone?", history, restate="What is Quayside's phone?", read="4410"
    )
    assert (
        result.answer == "4410"
        and "Question: What is Quayside's phone?" in model.prompts["read"][0]
    )
    _, model = ask(folder, "and in 2031?", history, restate="Who is our agent?", read="Quayside")
    assert "Who is our agent?\nand in 2031?" in model.prompts["read"][0]


def test_with_a_users_rule_no_file_is_opened_without_a_call(folder):
    def rule(call):
        if call.input.get("path") == "lease.txt":
            raise ToolError("forbidden", "Not that one.")

    options = {"policy": Policy([rule])}
    _, model = ask(folder, "What is the rent?", agent=options, read="No.", refusal="cannot")
    assert model.prompts["pick"] and "950" not in str(dict(model.prompts))


def test_a_low_limit_leaves_out_the_strategies_and_names_its_flag(folder):
    assert ask(folder, "Rent?", agent={"limits": Limits(max_steps=3)})[1].prompts["read"] == []
    result, _ = ask(folder, "Rent?", agent={"limits": Limits(max_tokens=1)})
    assert result.status == "limit" and "--max-tokens" in result.reason


def test_an_analysis_starts_from_the_rows_of_its_period(folder):
    fill(folder, {"fees.csv": "day,fee\n2026-01-05,10\n2026-02-05,20\n"})
    options = {"today": date(2026, 3, 9)}
    _, model = ask(
        folder, "Odd fees last month?", agent=options, approach="analyse", pick="last month"
    )
    assert "2026-02-05,20" in model.prompts["general"][0]
    assert "2026-01-05,10" not in model.prompts["general"][0]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("last month", "2027-12-01", "2027-12-31"),
        ("this month", "2028-01-01", "2028-01-31"),
        ("last quarter", "2027-10-01", "2027-12-31"),
        ("last week", "2028-01-24", "2028-01-30"),
    ],
)
def test_periods(name, first, last):
    assert tuple(map(str, periods(date(2028, 1, 31))[name])) == (first, last)


def test_bad_news_that_the_text_bears_out_is_no_refusal(folder):
    fill(folder, {"boiler.txt": "The boiler is unreliable and cannot be mended."})
    said = "It is unreliable, and cannot be mended."
    assert ask(folder, "How is the boiler?", read=said, refusal="cannot")[0].answer == said


@pytest.mark.parametrize(("approach", "said"), [("find_fact", "By oars."), ("write_text", "Hm.")])
def test_a_question_that_a_file_answers_is_not_left_to_general_knowledge(folder, approach, said):
    fill(folder, {"boats.txt": "A galley was moved by oars."})
    replies = {"intent": "chat.", "approach": approach, "read": "By oars.", "reply": "Hm."}
    assert ask(folder, "How was a galley moved?", **replies)[0].answer == said


def test_a_script_that_prints_nothing_has_no_answer(folder):
    fill(folder, {"diary.txt": "It was a rainy day.\n" * 99})
    start = "import collections, csv, json, re\nsource = 'diary.txt'\n"
    replies = {
        "approach": "calculate",
        "script": [f"{start}pass\n", f"{start}print(99)\n"],
        "read": "99",
    }
    _, model = ask(folder, "Count the diary's rainy days", **replies)
    assert "printed nothing" in model.prompts["script"][1]


def test_what_is_to_be_judged_by_a_named_document_is_a_query(folder):
    fill(folder, {"policy.txt": "Takings under 5 are odd.\n"})
    sql = "SELECT shop FROM takings WHERE amount < 5"
    replies = {"approach": "analyse", "sql": sql, "read": "Inn", "pick": "policy.txt"}
    result, model = ask(folder, "Odd takings, by the policy?", **replies)
    assert result.answer == "Inn" and "under 5" in model.prompts["sql"][0]
