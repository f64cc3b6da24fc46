"""Queries are held against the real tables, and against each other."""

import json
import os

import pytest

from onbelay import Policy
from tests.runtime.strategies.answers.test_look_ups import ask
from tests.runtime.strategies.answers.test_quotes import caveats
from tests.scripts import GIVE_UP, fill, use

BAR = "SELECT sum(amount) FROM takings WHERE shop = 'Bar'"
WITH_BAR = "WITH b AS (FROM takings WHERE shop = 'Bar') SELECT 'Bar', sum(amount) FROM b"
ALL = "SELECT sum(amount) FROM takings"


def query(folder, goal, sql, **replies):
    return ask(folder, goal, **{"approach": "calculate", "sql": sql, "read": "Hm."} | replies)


def shown(result, kind):
    return next(item for item in result.evidence if item.kind == kind)


def test_two_queries_that_agree_are_checked_and_show_their_rows(folder):
    result, model = query(folder, "The bar's takings?", BAR, planned_sql=WITH_BAR, read="30.50")
    assert (result.answer, result.checked, shown(result, "query").source) == ("30.50", True, BAR)
    assert shown(result, "rows").text == "shop,amount,rows_in_all\nBar,10.5,2\nBar,20,2"
    assert not model.prompts["with_sql"]


def test_a_query_is_not_checked_if_the_model_finds_no_answer_in_its_result(folder):
    said = {"planned_sql": BAR, "read": "It does not say.", "refusal": ["cannot", "delivers"]}
    result, _ = query(folder, "The bar's takings?", BAR, **said)
    assert not result.checked and "does not answer the question" in caveats(result)


def test_a_third_query_breaks_a_tie(folder):
    result, _ = query(folder, "The bar's takings?", ALL, planned_sql=BAR, with_sql=WITH_BAR)
    assert "30.5" in result.answer and not result.checked and "2 of 3" in caveats(result)


def test_high_effort_wants_three_to_agree(folder):
    said = {"planned_sql": BAR, "with_sql": WITH_BAR, "agent": {"effort": "high"}}
    result, model = query(folder, "The bar's takings?", BAR, **said)
    assert result.checked and model.prompts["with_sql"]


@pytest.mark.parametrize(
    ("goal", "sql", "doubt"),
    [
        ("The bar's takings?", ALL, "does not use Bar"),
        ("The takings over 15?", ALL, "does not use 15"),
        ("The big takings?", f"{ALL} WHERE amount > 8", "Nothing gives the figure 8"),
    ],
)
def test_queries_that_agree_and_do_not_fit_the_goal_are_not_checked(folder, goal, sql, doubt):
    result, _ = query(folder, goal, sql, planned_sql=sql)
    assert not result.checked and doubt in caveats(result)


@pytest.mark.parametrize("said", ["It is 31.50.", "I cannot tell."])
def test_words_that_lack_the_result_give_way_to_it(folder, said):
    sql = BAR.replace("sum(amount)", "sum(amount) AS total")
    assert query(folder, "The bar's takings?", sql, read=said)[0].answer == "total: 30.5"


def test_a_value_that_no_row_has_is_not_counted_as_zero(folder):
    sql = "SELECT count(*) FROM takings WHERE shop = 'Kiosk'"
    result, _ = query(folder, "How many takings has the kiosk?", [sql, ALL], loop=GIVE_UP)
    assert result.status == "gave_up" and "No row has 'Kiosk' as its shop" in result.reason


def test_a_rate_from_a_long_document_is_used_and_quoted(folder):
    filler = "Be kind to visitors.\n\n" * 90
    fill(folder, {"terms.md": f"{filler}The commission is 0.2 of what is taken.\n\n{filler}"})
    sql, goal = "SELECT sum(amount) * 0.2 FROM takings", "What commission is due on the takings?"
    result, _ = query(folder, goal, sql, planned_sql=sql, pick="takings.csv")
    assert result.checked and shown(result, "quote").source == "terms.md, line 181"
    result, _ = query(folder, goal, ALL, planned_sql=ALL, pick="takings.csv")
    assert not result.checked and "no figure from terms.md" in caveats(result)


def test_a_list_two_levels_down_is_a_table(folder):
    boats = [{"name": "Tern", "crew": [{"age": {"years": n}} for n in (20, 30)]}]
    fleet = {"fleets": [{"name": "North", "boats": boats}, {"name": "South", "boats": boats * 2}]}
    fill(folder, {"club.json": json.dumps(fleet)})
    sql = "SELECT count(*) AS n, sum(age_years) AS s FROM crew WHERE fleets_name = 'South'"
    assert query(folder, "The club's South crew?", sql)[0].answer == "n: 4\ns: 100"


def test_like_files_are_one_table_and_their_inner_fields_are_columns(folder):
    fill(
        folder, {f"laps/{n}.json": json.dumps({"lap": n, "t": {"best": 9 - n}}) for n in (1, 2, 3)}
    )
    sql = "SELECT lap FROM laps ORDER BY t_best LIMIT 1"
    assert query(folder, "The best of the laps?", sql, pick="laps/1.json")[0].answer == "lap: 3"


def test_postgres_formats_and_casts_keep_their_meaning(folder):
    fill(folder, {"fees.csv": "day,fee\n2026-01-05,0.12345\n"})
    sql = "SELECT to_char(day, 'YYYY-MM') AS m, fee::numeric AS f FROM fees"
    assert query(folder, "The fees?", sql)[0].answer == "m: 2026-01\nf: 0.12345"


def test_a_log_and_its_rotations_are_counted_whole_and_by_kind_of_entry(folder):
    lines = [f"2026-01-05 10:00:{n:02} ERROR job {n}0 timed out" for n in range(40)]
    lines += ["2026-01-05 11:00:00 ERROR disk is full"] * 30
    fill(folder, dict.fromkeys(("app.log", "app.log.1"), "\n".join(lines)))
    sql = "SELECT message, count(*) AS n FROM app_log GROUP BY message ORDER BY n DESC LIMIT 1"
    sql = [sql, sql.replace("message", "pattern")]
    result, _ = query(folder, "The commonest error?", sql, approach="find_fact", pick="app.log")
    assert result.answer == "pattern: job # timed out\nn: 80"


@pytest.mark.parametrize(
    ("name", "line", "columns", "first"),
    [
        (
            "auth.log",
            "Dec 31 23:59:0{n} gate door[7]: Refused entry for guest{n} today",
            "time, source, after_for",
            "2025-12-31 23:59:00,door,guest0",
        ),
        ("d.log", "2026-01-05\xa010:00:0{n} INFO up", "time", "2026-01-05 10:00:00"),
        ("a.log", '{{"at": {{"s": {n}}}, "msg": "ok"}}', "at_s, msg", "0,ok"),
        ("b.txt", "2026-01-05 10:00:0{n} | pump {n} | ON", "field1, field2", "pump 0,ON"),
        ("c.log", "2026-01-05 10:00:00 INFO job-77a{n} GET /x", "id, path", "job-77a0,/x"),
    ],
)
def test_the_fields_of_a_log_are_columns(folder, name, line, columns, first):
    fill(folder, {name: "\n".join(line.format(n=n % 10) for n in range(30))})
    os.utime(folder / name, (1768000000, 1768000000))  # in January 2026
    rows = use(folder, "query_database", sql=f"SELECT {columns} FROM {name.split('.')[0]} LIMIT 1")
    assert rows.content.split("\n")[1] == first


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT -sum(amount) AS n FROM takings", "It is 38.5."),
        ("SELECT shop, sum(amount) FROM takings WHERE shop = 'Bar' GROUP BY 1", "Inn, with 30.5."),
        ("SELECT shop, sum(amount) FROM takings GROUP BY 1", "Bar took 8, and Inn 30.5."),
        ("SELECT '[' || shop || '] x' FROM takings", "Bar."),
    ],
)
def test_a_sentence_that_contradicts_the_rows_is_not_given(folder, sql, said):
    assert query(folder, "The takings?", sql, read=said)[0].answer != said


@pytest.mark.parametrize(
    "other",
    [
        "SELECT DISTINCT shop FROM takings",
        "SELECT shop, sum(amount) FROM takings GROUP BY 1 ORDER BY 2",
    ],
)
def test_a_query_with_less_or_in_another_order_confirms_nothing(folder, other):
    sql = "SELECT shop, sum(amount) FROM takings GROUP BY 1 ORDER BY 2 DESC"
    assert not query(folder, "Rank the takings", sql, planned_sql=other)[0].checked


def test_signs_tell_values_apart_and_a_column_may_be_headed_by_one(folder):
    fill(folder, {"marks.csv": "#,grade\na,A+\nb,A+\n"})
    sql = "SELECT count(*) FROM marks WHERE grade = 'A-'"
    result, _ = query(folder, "How many marks?", sql, loop=GIVE_UP)
    assert result.status == "gave_up" and "No row has 'A-'" in result.reason


def test_a_log_keeps_rare_levels_folds_tracebacks_and_hides_tokens(folder):
    lines = [
        f"2026-01-05 10:00:00 got Authorization: Bearer {n}abcDEF123456789xyz0 time=5ms"
        for n in range(30)
    ]
    lines += ["2026-01-05 11:00:00 ERROR broke | retry", "Traceback:", "  line 3"]
    fill(folder, {"app.log": "\n".join(lines), "app.log.1": "2026-01-04 09:00:00 ERROR old\n" * 9})
    text = use(folder, "query_database", sql="FROM app LIMIT 2").content
    assert "abcDEF" not in text and "2026-01-05 10:00:00" in text
    sql = "SELECT count(*) AS n, count_if(level = 'ERROR') AS errors FROM app_log"
    assert (
        query(folder, "Count the app's entries", sql, pick="app.log")[0].answer
        == "n: 40\nerrors: 10"
    )


def test_what_a_document_says_of_the_result_is_the_second_step(folder):
    fill(folder, {"keepers.md": "Bar: kept by Ines\nInn: kept by Noor\n"})
    sql, goal = "SELECT shop FROM takings ORDER BY amount DESC LIMIT 1", "Keeper with top takings?"
    result, model = query(folder, goal, sql, planned_sql=sql, pick="takings.csv", read="Ines.")
    assert (result.answer, result.checked) == ("Ines.", False)
    assert "kept by Ines" in model.prompts["read"][0] and "Noor" not in model.prompts["read"][0]


@pytest.mark.parametrize(
    ("column", "is_answered"),
    [
        ("the profit: missing", False),
        ("the profit: amount", True),
        ("a shop's gain: missing", True),
    ],
)
def test_no_column_stands_in_for_one_that_the_table_lacks(folder, column, is_answered):
    result, _ = query(
        folder, "The profit of the bar?", BAR, planned_sql=BAR, column=column, loop=GIVE_UP
    )
    assert (result.status == "done") == is_answered
    assert is_answered or "A column for the profit is missing" in result.reason


def test_names_that_sql_reserves_need_no_quotes(folder):
    fill(folder, {"order.csv": "from,group,kg\nOslo,a,2\nBern,a,3\nOslo,b,4\n"})
    sql = "SELECT sum(o.kg) AS n FROM order_ o WHERE from_ = 'oslo' GROUP BY group_ ORDER BY 1"
    result, model = query(folder, "The kg of each order from Oslo?", sql)
    assert result.answer == "n\n2\n4" and "TABLE order_ (\n  from_ " in model.prompts["sql"][0]


@pytest.mark.parametrize(("last", "winners"), [("Lena", "Ines"), ("Noor", "Ines Noor")])
def test_all_that_share_the_top_place_are_given(folder, last, winners):
    fill(folder, {"wins.csv": f"who,day\nInes,1\nNoor,2\nInes,3\n{last},4\n"})
    sql = "SELECT who, count(*) AS n FROM wins GROUP BY who ORDER BY n DESC LIMIT 1"
    answer = query(folder, "Who has most wins?", sql)[0].answer
    assert [name for name in ("Ines", "Noor", "Lena") if name in answer] == winners.split()


def test_a_rate_is_found_by_the_name_of_its_table(folder):
    rule = "Boat trips are repaid at 3 a league.\n"
    fill(folder, {"boat trips.csv": "who,leagues\nNoor,4\nNoor,6\n", "rules.txt": rule})
    sql = "SELECT sum(leagues) * 3 FROM boat_trips"
    _, model = query(folder, "What is Noor owed?", sql, pick="boat trips.csv")
    assert rule.strip() in model.prompts["sql"][0]


def test_what_is_worked_out_with_a_documents_rate_needs_no_column(folder):
    fill(folder, {"levy.txt": "The levy on takings is 0.25.\n"})
    sql = "SELECT sum(amount) * 0.25 AS due FROM takings WHERE shop = 'Bar'"
    result, model = query(folder, "The bar's levy on takings?", sql, pick="takings.csv")
    assert "7.6" in result.answer and not model.prompts["column"]


def test_a_short_table_with_gaps_in_a_document_is_queried(folder):
    table = "| day | paid | got |\n|---|---|---|\n| Mon | 5 | |\n| Tue | | 20 |\n| Wed | 7 | |\n"
    fill(folder, {"purse.md": table})
    result, _ = query(folder, "Add up what the purse paid", "SELECT sum(paid) AS paid FROM purse")
    assert result.answer == "paid: 12"


@pytest.mark.parametrize("given", ["zoë ostrey", "zoe  ostrey", "Ostrey", "Zoë Ostray"])
def test_a_value_that_is_spelled_otherwise_goes_back_with_the_real_one(folder, given):
    names = [f"Member {letter}" for letter in "ABCDEFGHIJKLM"]
    fill(folder, {"dues.csv": "\n".join(["who,due", "Zoë Ostrey,7", *(f"{n},1" for n in names)])})
    wrong, right = (f"SELECT due FROM dues WHERE who = '{who}'" for who in (given, "Zoë Ostrey"))
    result, model = query(folder, "Her dues?", [wrong, right], planned_sql=wrong)
    assert (result.answer, result.checked) == ("due: 7", False)
    assert "'Zoë Ostrey'" in model.prompts["sql"][1].rpartition("\n")[2]


def test_a_missing_column_has_no_stand_in_after_an_error_either(folder):
    sql, replies = ["SELECT sum(profit) FROM takings", ALL], {"column": "the profit: missing"}
    result, _ = query(folder, "The profit in the takings?", sql, loop=GIVE_UP, **replies)
    assert result.status == "gave_up" and "is missing" in result.reason


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("kind IN ('map', 'disc')", 2),
        ("code LIKE 'AB%'", 2),
        ("code ILIKE 'ab%'", 3),
        ("code NOT LIKE 'Ab%'", 3),
        ("CAST(1.23456 AS DECIMAL(18, 3)) = 1.235", 3),
        ("title = 'Tea; hot'", 1),
        ("title = 'O''Brien'", 1),
    ],
)
def test_a_filter_runs_as_it_was_written(folder, condition, count):
    rows = "code,kind,title\nAB1,map,Tea; hot\nAB2,disc,O'Brien\nab3,,Other\n"
    fill(folder, {"loans.csv": rows})
    sql = f"SELECT count(*) AS n FROM loans WHERE {condition}"
    result, _ = query(folder, "How many loans?", sql)
    assert (result.answer, shown(result, "query").source) == (f"n: {count}", sql)


@pytest.mark.parametrize(
    ("wrong", "hint"),
    [
        ("SELECT count(*) AS n FROM takings WHERE shop LIKE 'bar%'", "Use ILIKE"),
        ("SELECT count(shop = 'Bar') AS n FROM takings", "counts every row"),
        ("SELECT amount AS n FROM takings", "If one total is asked for"),
    ],
)
def test_a_slip_that_gives_no_error_goes_back(folder, wrong, hint):
    right = "SELECT count(*) AS n FROM takings WHERE shop = 'Bar'"
    result, model = query(
        folder, "How many takings has the bar?", [wrong, right], planned_sql=wrong
    )
    assert (result.answer, result.checked) == ("n: 2", False) and hint in model.prompts["sql"][1]


def test_a_sentence_with_a_currency_that_nothing_gives_yields_to_the_rows(folder):
    sql = BAR.replace("sum(amount)", "sum(amount) AS total")
    result, _ = query(folder, "The bar's takings?", sql, read="It took $30.50.")
    assert result.answer == "total: 30.5"


@pytest.mark.parametrize("condition", ["mail LIKE 'a%'", "mail = 'ann'"])
def test_the_values_in_a_hint_pass_the_users_filter(folder, condition):
    fill(folder, {"staff.csv": "mail,n\nAnn@corp.test,1\n"})
    options = {"policy": Policy(result_filters=[lambda text: text.replace("corp.test", "X")])}
    sql = f"SELECT count(*) FROM staff WHERE {condition}"
    result, model = query(folder, "How many staff?", sql, agent=options, loop=GIVE_UP)
    assert "Ann@X" in model.prompts["sql"][1].rpartition("\n")[2]
    assert "corp.test" not in f"{dict(model.prompts)} {result}"
