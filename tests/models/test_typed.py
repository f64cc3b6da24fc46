"""A typed value is true to its text."""

import datetime as dt
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from onbelay import Agent, AmbiguousDate, ModelError, ScriptedModel
from tests.scripts import Actor, answer, call, fill, onbelay, script_file


class Bill(BaseModel):
    day: dt.date
    total: float | None = None
    order: str | None = Field(None, description="Such as PO-1")


def bill(text, readings=(), copied="copied", then=None, **said):
    """`then` is what the model corrects if its reply is sent back. By default it holds to it."""
    first = {"day": None, "total": None, "order": None} | said
    model = Actor(typed=[first, first | (then or {})], copied=copied)
    return model.generate(text, Bill, readings=readings), model


@pytest.mark.parametrize(
    "written",
    [
        *("14 March 2026", "March 14th, 2026", "14 Mar 26", "Sat, 14 March 2026", "2026-03-14"),
        *(
            "14.03.2026",
            "14/3/26",
            "03/14/2026",
            "2026/03/14",
            "14. März 2026",
            "Samstag, den 14. März 2026",
            "14 mars 2026",
        ),
        *("14 de marzo de 2026", "2026年3月14日", "the 14th of March 2026"),
    ],
)
def test_a_date_is_copied_and_converted(written):
    text = f"Invoice of {written}."
    assert bill(text, day=written)[0].day == dt.date(2026, 3, 14)
    assert bill(text, day="2026-03-14")[0].day == dt.date(2026, 3, 14)


@pytest.mark.parametrize("said", ["03/04/2026", "2026-04-03"])
def test_an_ambiguous_date_is_settled_by_the_text_or_a_reading_and_never_guessed(said):
    with pytest.raises(AmbiguousDate, match="day-first"):
        bill("Of 03/04/2026.", day=said)
    assert bill("Of 03/04/2026, due 17/04/2026.", day=said)[0].day.month == 4
    assert bill("Of 03/04/2026.", ["day-first"], day=said)[0].day.month == 4
    assert bill("Of 03/04/2026.", ["month-first"], day="03/04/2026")[0].day.month == 3
    assert bill("Vom 03.04.2026.", day="03.04.2026")[0].day.month == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "said", "copy", "day"),
    [
        ("Of 03/04/2026, due 17/04/2026.", "2026-03-04", "03/04/2026", dt.date(2026, 4, 3)),
        ("For 2025. Of 14 March.", "2019-03-14", "14 March", dt.date(2025, 3, 14)),
        ("Of 14 March 2025.", "2019-03-14", "14 March 2025", dt.date(2025, 3, 14)),
        ("From 2019 to 2020. Of 14 March.", "14 March", "14 March 2020", dt.date(2020, 3, 14)),
    ],
)
def test_a_date_that_the_text_does_not_bear_out_is_sent_back(text, said, copy, day):
    assert bill(text, day=said, then={"day": copy})[0].day == day
    with pytest.raises(ModelError, match="No whole date for day"):
        bill(text, day=said)


@pytest.mark.parametrize(
    ("form", "said", "value"),
    [
        ("date-time", "2026-03-14T15:30:00.250Z", "2026-03-14T15:30:00.250Z"),
        ("date-time", "2026-03-14", "2026-03-14T00:00:00Z"),
        ("time", "15:30:00Z", "15:30:00Z"),
        ("time", "15:30", "15:30:00Z"),
    ],
)
def test_a_time_is_converted_only_if_it_is_not_valid_as_written(form, said, value):
    schema = {"type": "string", "format": form}
    assert Actor(typed=said).generate("On 14 March 2026 at 15:30.", schema) == value


def test_a_date_with_no_year_takes_that_of_the_text(caplog):
    assert bill("Accounts for 2019. Paid on 2 May.", day="2 May")[0].day == dt.date(2019, 5, 2)
    assert not caplog.text
    assert bill("Paid on 2 May.", day="2 May")[0].day.year == dt.date.today().year
    assert "no year for day" in caplog.text


def test_a_date_that_the_text_lacks_is_refused_unless_it_is_the_models_to_give():
    with pytest.raises(ModelError, match="No whole date for day"):
        bill("Of 14 March 2026.", day="1403-06-26")
    assert bill("Invent a bill.", copied="mine", day="2026-01-02")[0].day.day == 2


def test_an_optional_value_that_the_text_lacks_is_sent_back_and_the_fields_are_shown(caplog):
    value, model = bill("Of 2 May 2026.", day="2 May 2026", order="PO-1", then={"order": None})
    assert value.order is None and "(Such as PO-1)" in model.systems["typed"]
    assert "does not give order" in model.prompts["typed"][-1] and not caplog.text
    assert bill("Of 2 May 2026.", copied="mine", day="2 May 2026", order="PO-1")[0].order == "PO-1"
    assert bill("Of 2 May 2026, po-7.", day="2 May 2026", order="PO-7")[0].order == "PO-7"


@pytest.mark.parametrize(("name", "said"), [("order", "PO-1"), ("order", "None"), ("total", 1.234)])
def test_a_valid_value_that_the_model_holds_to_stands_with_a_warning(name, said, caplog):
    value, model = bill("2 May 2026: 1.234,50 €", day="2 May 2026", **{name: said})
    assert getattr(value, name) == said and len(model.prompts["typed"]) == 2
    assert f"{name} is not in the text" in caplog.text


@pytest.mark.parametrize(("written", "total"), [("1.234,50 €", 1234.5), ("$1,234.00", 1234)])
def test_an_amount_that_stops_at_its_second_separator_is_sent_back(written, total):
    said = {"day": "2 May 2026", "total": 1.234, "then": {"total": total}}
    value, model = bill(f"2 May 2026: {written}", **said)
    assert value.total == total and f"that number is {total}" in model.prompts["typed"][-1]


@pytest.mark.parametrize(("field", "calls"), [("country", 2), ("town", 1)])
def test_a_name_that_belongs_in_an_empty_field_is_sent_back(field, calls):
    class Place(BaseModel):
        town: str | None
        country: str | None

    replies = [{"town": "Peru", "country": None}, {"town": None, "country": "Peru"}]
    model = Actor(typed=replies, sorting={"is": f"a {field}", "field": field})
    assert getattr(model.generate("Ship it to Peru.", Place), field) == "Peru"
    assert len(model.prompts["typed"]) == calls


def test_any_type_a_system_text_and_messages(medium):
    messages = [{"role": "user", "content": "Name the colour of grass."}]
    assert medium.generate(messages, Literal["green", "loud"], system="Be brief.") == "green"
    assert "green" in medium.generate(messages, system="Be brief.").lower()
    times = ScriptedModel([], replies=[["3:30 pm"]]).generate("At 3:30 pm.", list[dt.time])
    assert times == [dt.time(15, 30)]
    with pytest.raises(ModelError, match="the last must be the user's"):
        medium.generate([{"role": "assistant", "content": "Hi"}])


def test_a_real_model_copies_a_date(medium):
    class Invoice(BaseModel):
        date: dt.date

    assert medium.generate("Invoice of 14 March 2026.", Invoice).date == dt.date(2026, 3, 14)


def test_an_agent_says_where_each_field_was_found_and_asks_about_a_date(folder):
    agent = Agent(Actor(typed={"day": "03/04/2026", "total": 9}, pick="day-first"), [], folder)
    asked = agent.run("Read the bill.", attachment="Of 03/04/2026: 9.00", output=Bill)
    assert asked.status == "needs_human" and "03/04/2026" in asked.reason
    result = agent.resume(asked.run_id, answer="the day", output=Bill)
    assert (result.output.day.month, result.checked) == (4, True)
    assert ("total, in the text", "9.00") in [(e.source, e.text) for e in result.evidence]


@pytest.mark.parametrize(
    "written", ["23.11.2019", "23 November 2019", "23/11/19", "23 novembre 2019"]
)
def test_a_typed_answer_from_a_document(folder, written):
    fill(folder, {"bill.txt": f"The bill is of {written}."})
    model = Actor(intent="search_files.", typed={"day": written})
    result = Agent(model, workspace=folder).run("When is the bill of?", output=Bill)
    assert result.output.day == dt.date(2019, 11, 23) and "bill.txt" in result.evidence[0].source


@pytest.mark.parametrize(("guests", "status"), [(2, "done"), (741, "gave_up")])
def test_a_converted_time_needs_no_source_but_the_models_own_figure_does(folder, guests, status):
    class Party(BaseModel):
        at: dt.time
        guests: int

    fill(folder, {"party.txt": "The party of two is at 7 pm."})
    said = {"at": "7 pm", "guests": guests}
    model = Actor([{"action": "give_up", "reason": "No."}], intent="search_files.", typed=said)
    assert Agent(model, workspace=folder).run("When is the party?", output=Party).status == status


def test_a_shell_script_gets_a_typed_result(folder, tmp_path):
    schema = '{"type": "object", "properties": {"on": {"type": "string", "format": "date"}}}'
    (tmp_path / "s.json").write_text(schema)
    model = script_file(
        tmp_path / "m", [{"action": "final_answer", "answer": {"on": "2 May 2026"}}]
    )
    options = ["-m", model, "-w", folder, "--no-memory", "--schema"]
    assert onbelay("run", "When?", *options, tmp_path / "s.json").stdout == '{"on": "2026-05-02"}\n'
    assert onbelay("run", "When?", *options, tmp_path / "s.json" / "..").returncode == 2


def test_a_short_summary_is_kept():
    said = {"day": "2 May 2026", "order": "Ropes were sold"}
    assert bill("2 May 2026: we sent three ropes.", **said)[0].order == "Ropes were sold"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *(("$19.99", 1999), ("19,99 €", 1999), ("$1,234.50", 123450), ("$20", 2000)),
        *(("2.5 cm", 25), ("1,500 g", 1.5), ("12.5%", 0.125), ("12,5 kg", 125)),
        *(("1.5 hours", 90), ("2 kg", 2000), ("$1,234.50", 1234.5), ("1.250 kg", 1.25)),
    ],
)
def test_a_number_stands_as_the_model_gave_it(written, said):
    value, model = bill(f"14 May 2026: {written}", day="14 May 2026", total=said)
    assert value.total == said and sum(map(len, model.prompts.values())) == 1


def test_a_value_in_another_unit_is_traced_to_its_words_and_not_checked(folder):
    class Receipt(BaseModel):
        total_cents: int

    fill(folder, {"receipt.txt": "The total is $19.99."})
    model = Actor(intent="search_files.", typed={"total_cents": 1999})
    result = Agent(model, workspace=folder).run("What is the total?", output=Receipt)
    assert (result.output.total_cents, result.checked) == (1999, False)
    assert "19.99" in [one.text for one in result.evidence]


def test_a_value_in_another_unit_may_come_from_a_tools_result(folder):
    def read_receipt() -> str:
        return "The total is $19.99."

    model = Actor([call("read_receipt"), answer(1999)])
    result = Agent(model, [read_receipt], folder).run("In cents?", output=int, job="use_tools")
    assert (result.status, result.output) == ("done", 1999)


@pytest.mark.parametrize("copied", ["copied", "mine"])
@pytest.mark.parametrize(
    "written", ["March 2026", "2026", "03/2026", "2026-03", "Mar '26", "the 14th", "29 February"]
)
def test_a_missing_day_or_month_is_never_made_up(written, copied):
    text = f"Accounts for 2026. Invoice of {written}."
    model = Actor(typed=[written, "2026-03-01"], copied=copied)
    with pytest.raises(ModelError, match="No whole date"):
        model.generate(text, dt.date)
    assert Actor(typed=written, copied=copied).generate(text, dt.date | None) is None


@pytest.mark.parametrize(
    ("text", "said", "year"),
    [
        ("Of 14 March 2025. Due in 2026, or late in 2026.", "14 March", 2025),
        ("Of 14 March. Total $1850.00, order PO-1999.", "14 March", dt.date.today().year),
        ("In 2020 and 2020 we paid. In 2019 it was 14 March.", "2019-03-14", 2019),
        ("For 2019. Of 14/03.", "14/03", 2019),
    ],
)
def test_a_missing_year_comes_from_the_text_or_is_this_one(text, said, year):
    assert bill(text, day=said)[0].day == dt.date(year, 3, 14)


def test_a_day_and_a_month_with_no_year_can_be_ambiguous_too():
    with pytest.raises(AmbiguousDate):
        bill("Of 03/04.", day="03/04")


@pytest.mark.parametrize(("written", "said"), [("3 hours", 180), ("1.5 h", 90), ("3k", 3000)])
def test_a_measure_from_a_file_stands_and_is_not_checked(folder, written, said):
    class Note(BaseModel):
        amount: int

    fill(folder, {"note.txt": f"It took {written}."})
    model = Actor(intent="search_files.", typed={"amount": said})
    result = Agent(model, workspace=folder).run("Read note.txt", output=Note)
    assert (result.status, result.output.amount, result.checked) == ("done", said, False)
