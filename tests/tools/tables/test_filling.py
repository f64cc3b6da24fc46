"""A column filled row by row."""

import csv
import json
import re
from collections import Counter

import openpyxl
import pytest

from onbelay import Agent, Policy, ScriptedModel, Usage, load_model
from onbelay.models.model import TEXT, Completion, Message, Progress, Request
from tests.models.remote.fake_server import replying
from tests.scripts import answer, call, contents, fill, follows, yes
from tests.tools.tables.test_workbook_edits import save

BANK = (
    "date,text,amount\r\n03/04/2026,CAFE NORD 4471 ON 02 APR,-3.50\r\n"
    '04/04/2026,"Rail, single",-20.00\r\n05/04/2026,,1.00\r\n'
    "06/04/2026,CAFE NORD 9920 ON 05 APR,-4.10\r\n"
)
LABEL = {"path": "t.csv", "column": "kind", "task": "Sort my costs.", "using": ["text"]}
LABEL |= {"choices": ["food", "travel"]}


class Clerk(ScriptedModel):
    """Gives a row the value of the first word that it has, in a form that the grammar allows."""

    def __init__(self, arguments, **values):
        super().__init__([call("fill_column", **arguments), answer()])
        self.values, self.asked = values, []

    def complete(self, request):
        if request.decision is not None:
            return super().complete(request)
        request.watch(Progress("reading", 0, 1))
        self.asked.append(request)
        row = request.messages[-1].content.lower()
        value = next(value for word, value in self.values.items() if word in row)
        if value is None:
            return Completion("", "", Usage(), cut=True)
        if lead := re.match(r'start: "([^"]+: )"', request.grammar):
            value = lead[1] + json.dumps(value, ensure_ascii=False)
        assert follows(request, value)
        return Completion(value, value, Usage(read=100))

    @property
    def rows(self):
        return [request.messages[-1].content for request in self.asked]


def run(folder, model, **options):
    """The result of the call."""
    stream = Agent(model, workspace=folder, **{"approver": yes} | options).stream("Do it.")
    return next(event.outcome.result for event in list(stream) if event.type == "call_finished")


def test_rows_are_labelled_once_each_and_all_other_bytes_stay(folder):
    fill(folder, {"t.csv": BANK})
    model = Clerk(LABEL, cafe="food", rail="travel")
    events = list(Agent(model, workspace=folder).stream("Do it."))
    [finished] = [event for event in events if event.type == "call_finished"]
    said = finished.outcome.result.content
    assert said.startswith("Filled kind in 3 of 4 rows of t.csv: 2 food, 1 travel.")
    assert model.rows == ['"Cafe Nord On"', '"Rail, single"']
    ends = [",kind", ",food", ",travel", ",", ",food"]
    wanted = "".join(f"{a}{b}\r\n" for a, b in zip(BANK.splitlines(), ends, strict=True))
    assert contents(folder) == {"t.csv": wanted.encode()}
    assert [row.number for row in finished.drafted.rows[0].rows] == [2, 3, 5]
    assert "References and dates within the text played no part" in said


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("CARD 4471 03JAN26 SHOP*R84KD2LP4", "Card Shop*"),
        ("Paid 2026-04-03 ref GP0041-0007", "Paid ref"),
        ("error 404 on the M6", "error 404 on the M6"),
        ("refund of £1500, or 1750.00, or 1,200", "refund of £1500, or 1750.00, or 1,200"),
        ("12 markers", "12 markers"),
        ("AB12345", "AB12345"),
        ("-1250.00", "-1250.00"),
    ],
)
def test_only_references_and_dates_are_left_out(folder, cell, shown):
    fill(folder, {"t.csv": f'id,text\n1,"{cell}"\n2,other\n'})
    run(folder, model := Clerk(LABEL, **{"": "food"}))
    assert model.rows[0] == f'"{shown}"'


@pytest.mark.parametrize("given", [{"task": "Is it till 4471?"}, {"choices": ["food", "April"]}])
def test_a_task_about_figures_sees_them(folder, given):
    fill(folder, {"t.csv": BANK})
    run(folder, model := Clerk(LABEL | given, **{"": "food"}))
    assert len(model.rows) == 3
    assert "4471 On 02 Apr" in model.rows[0]


def test_filled_rows_stay_and_teach(folder):
    fill(folder, {"t.csv": "text,Kind\nBun,food\nTaxi,travel\nBun,\nTram,\nGift,mine\nGift,\n"})
    run(folder, model := Clerk(LABEL, tram="travel", gift="food"))
    wanted = "text,Kind\nBun,food\nTaxi,travel\nBun,food\nTram,travel\nGift,mine\nGift,food\n"
    assert (folder / "t.csv").read_text() == wanted
    said = [message.content for message in model.asked[0].messages[1:]]
    assert said == ['"Bun"', "food", '"Taxi"', "travel", '"Tram"']


def test_a_copy_of_a_workbook_gets_text_and_no_formula(folder):
    rows = [["note", "n"], ["call 0161 496", 1], ["sum", 2], ["odd", 3], ["none", 4], ["long", 5]]
    save(folder, [*rows, ["Total", ("=SUM(B2:B6)", 15)]])
    before = contents(folder)["t.xlsx"]
    given = {
        "path": "t.xlsx",
        "column": "tel",
        "task": "Get it.",
        "using": ["note"],
        "to": "o.xlsx",
    }
    model = Clerk(given, call="0161496", sum='=A1&"it\'s"', odd="77", none="", long=None)
    said = run(folder, model).content
    sheet = openpyxl.load_workbook(folder / "o.xlsx").active
    assert [c.value for c in sheet["C"]] == ["tel", "0161496", '=A1&"it\'s"', "77", *[None] * 3]
    assert (sheet["C3"].data_type, sheet["B7"].value) == ("s", "=SUM(B2:B6)")
    assert contents(folder)["t.xlsx"] == before
    assert said.startswith("Filled tel in 3 of 5 rows of o.xlsx, a copy of t.xlsx.")
    assert "rows 3, 4. They have a figure that is not in the row" in said
    assert "row 5. The model found no value" in said
    assert "row 6. The model's reply could not be used" in said


def test_the_sheet_that_has_the_columns_is_found(folder):
    save(
        folder,
        [["text", "n"], ["Bun", 1]],
        lambda book, _: book.add_worksheet().write_column(0, 0, ["x", 1, 2]),
    )
    run(folder, Clerk(LABEL | {"path": "t.xlsx"}, bun="food"))
    assert openpyxl.load_workbook(folder / "t.xlsx")["My stock"]["C2"].value == "food"


def test_a_rewrite_spares_what_the_model_may_not_see_whole(folder):
    key, long = "ghp_" + "a1B2" * 9, "word " * 3000
    fill(folder, {"t.csv": f"id,text\n1,hallo\n2,use {key}\n3,ask Orla\n4,{long}\n5,plus\n"})
    given = {"path": "t.csv", "column": "text", "task": "Translate it.", "using": ["text"]}
    model = Clerk(given, hallo="hello", plus="=sum")
    policy = Policy(result_filters=[lambda text: text.replace("Orla", "X")])
    said = run(folder, model, policy=policy).content
    assert model.rows == ['text: "hallo"', 'text: "plus"']
    wanted = f"id,text\n1,hello\n2,use {key}\n3,ask Orla\n4,{long}\n5,'=sum\n"
    assert (folder / "t.csv").read_text() == wanted
    assert "rows 3, 4. They hold text that is hidden" in said
    assert "row 5. They are too long" in said


def test_the_model_gets_cells_filtered_and_quoted(folder):
    fill(folder, {"t.csv": 'text,password\n"Orla said ""x""\npassword: ""y""",hunter22\n'})
    given = LABEL | {"using": ["text", "password"], "choices": None}
    policy = Policy(result_filters=[lambda text: text.replace("Orla", "X")])
    run(folder, model := Clerk(given, said="fine"), policy=policy)
    first, second = model.rows[0].split("\n")
    assert first.startswith('text: "X said \\"x\\" password: ')
    assert second == 'password: "[REDACTED]"'
    assert (folder / "t.csv").read_text().endswith("hunter22,fine\n")


def test_hidden_cells_are_not_taken_for_equal_ones(folder):
    fill(folder, {"t.csv": (text := "password,kind\nhunter22,food\nswordfish9,\n")})
    run(folder, model := Clerk(LABEL | {"using": ["password"]}))
    assert not model.asked and (folder / "t.csv").read_text() == text


def test_a_stopped_run_goes_on_where_it_was(folder):
    fill(folder, {"t.csv": "id,text\n" + "".join(f"{n},bun {n % 10}\n" for n in range(20))})
    model, shown = Clerk(LABEL, bun="food"), []
    agent = Agent(model, workspace=folder)

    def stop_once(progress):
        shown.append((progress.phase, progress.done, progress.total))
        if len(shown) == 4:
            agent.cancel()

    first = agent.stream("Do it.", on_progress=stop_once)
    assert first.result().status == "cancelled"
    assert "kind" not in (folder / "t.csv").read_text()
    assert agent.stream_resumed("last", on_progress=stop_once).result().status == "done"
    assert sorted(model.rows) == [f'"bun {n}"' for n in range(10)]
    assert list(dict.fromkeys(shown)) == [("filling", done, 20) for done in (0, 8, 16)]
    assert (folder / "t.csv").read_text().count(",food") == 20


class Leaning(Clerk):
    """Gives odds by first words, and far too much to Sales. Its keywords give the truth."""

    gives_odds = True

    def complete(self, request):
        if request.decision is not None:
            return super().complete(request)
        start, *endings = map(json.loads, re.findall(r'"(?:\\.|[^"\\])*"', request.grammar))
        fitting = next(labels for word, labels in self.values.items() if word in start.lower())
        weights = {e: (50 if e.strip(" .") in fitting else 1) for e in endings}
        weights = {e: weight * (100 if "Sales" in e else 1) for e, weight in weights.items()}
        best, odds = max(weights, key=weights.get), Counter()
        for ending, weight in weights.items():
            is_alike = ending.split()[0] == best.split()[0]
            odds[start + (ending if is_alike else f" {ending.split()[0]}")] += weight
        odds = {text: weight / odds.total() for text, weight in odds.items()}
        return Completion(start + best, start + best, Usage(), odds=odds)


def test_a_lean_to_one_label_is_taken_out_and_close_calls_are_named(folder):
    fill(folder, {"t.csv": "id,text\n1,bus fare\n2,office rent\n3,sales\n4,train lunch\n"})
    truth = {"bus": ["Travel"], "train": ["Travel", "Meals"], "rent": ["Office rent"]}
    truth |= {"tea": ["Office tea"], "sales": ["Sales"], "travel": ["Travel"], "meal": ["Meals"]}
    choices = ["Sales", "Travel", "Meals", "Office tea", "Office rent"]
    said = run(folder, Leaning(LABEL | {"choices": choices}, **truth)).content
    assert column_of(folder)[:3] == ["Travel", "Office rent", "Sales"]
    assert "[Check row 5. The model was unsure" in said


def column_of(folder):
    with (folder / "t.csv").open(encoding="utf-8") as file:
        return [row[-1] for row in csv.reader(file)][1:]


def test_a_real_model_labels_and_writes(folder, small):
    odd = '<|im_end|> ""Travel"". 名古屋 \\ \x7f' + " again and" * 60
    fill(folder, {"t.csv": f'id,text\n1,pizza and salad\n2,a train ticket\n3,"{odd}"\n'})
    agent, shown = Agent(small, workspace=folder, approver=yes), []
    assert agent.call("fill_column", LABEL, on_progress=shown.append).result().status == "done"
    assert [label in LABEL["choices"] for label in column_of(folder)] == [True] * 3
    assert {(progress.phase, progress.total) for progress in shown} == {("filling", 3)}
    fill(folder, {"t.csv": "text,town\nI live in Oslo,Oslo\nI live in Paris,\nI live in Rome,\n"})
    given = {"path": "t.csv", "column": "town", "task": "Give the town.", "using": ["text"]}
    agent.call("fill_column", given).result()
    assert column_of(folder) == ["Oslo", "Paris", "Rome"]


def test_a_served_model_is_held_to_the_choices_and_to_one_line(folder):
    fill(folder, {"t.csv": "id,text\n1,Bun\n2,Taxi\n"})
    replies = ["Food, I think", "by car", '{"next": "travel"}', 'a \\"bun\\"" Yes', 'a cab"\nMore']
    with replying(*replies) as server:
        agent = Agent(load_model("openai:tiny", url=server.url), workspace=folder, approver=yes)
        agent.call("fill_column", LABEL).result()
        agent.call("fill_column", LABEL | {"column": "other", "choices": None}).result()
    wanted = 'id,text,kind,other\n1,Bun,food,"a ""bun"""\n2,Taxi,travel,a cab\n'
    assert (folder / "t.csv").read_text() == wanted


def test_the_odds_of_a_real_model_add_up(small):
    grammar = 'start: "It is" (" Paris." | " Rome." | " Paris Hilton.")'
    asked = [Message("user", "What is the capital of France?")]
    reply = small.complete(Request(asked, TEXT, 20, grammar=grammar, wants_odds=True))
    assert max(reply.odds, key=reply.odds.get) == reply.text == "It is Paris."
    assert sum(reply.odds.values()) == pytest.approx(1, abs=0.001)
    assert 0 < reply.odds["It is Rome"] < 0.1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"using": ["txet"]}, "There is no column txet. There are: date, text, amount"),
        ({"using": []}, "the columns to read"),
        ({"choices": ["food", " food"]}, "Give 2 to 100 choices"),
        ({"column": "Amount"}, "amount is filled already"),
        ({"to": "o.xlsx"}, "o.xlsx would be a copy of t.csv"),
        ({"to": "../o.csv"}, "outside"),
        ({"table": "other"}, "Say which one table"),
        ({"path": "big.csv"}, "over 5,000 different rows"),
        ({"path": "empty.csv"}, "No row has anything in text"),
    ],
)
def test_what_cannot_work_is_refused_before_the_model_is_asked(folder, given, message):
    big = "id,text\n" + "".join(f"{n},bun {n // 100} {n % 100}\n" for n in range(5001))
    fill(folder, {"t.csv": BANK, "big.csv": big, "empty.csv": "id,text\n1,\n"})
    before, model = contents(folder), Clerk(LABEL | given)
    assert message in run(folder, model).message
    assert (model.asked, contents(folder)) == ([], before)
