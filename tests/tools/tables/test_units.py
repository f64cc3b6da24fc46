"""Currencies and time zones stay with their values."""

import json

import openpyxl
import pytest

from onbelay import Agent, ScriptedModel
from onbelay.runtime.checks import claims
from tests.scripts import contents, fill, use
from tests.tools.tables.test_tables import ask, read

SPELLINGS = [
    "item,kind,n\na,x,$100\nb,x,¥5000\nc,y,$20",
    "item,kind,n\na,x,100 USD\nb,x,JPY 5000\nc,y,US$20",
    "item,kind,n,currency\na,x,100,USD\nb,x,5000,JPY\nc,y,20,usd",
    "item,kind,n,cur\na,x,100,usd\nb,x,5000,jpy\nc,y,20,usd",
    "item,kind,cur,n\na,x,$,100\nb,x,¥,5000\nc,y,$,20",
]
ZONES = "id,seen\n1,2026-03-28T23:45+01:00\n2,2026-04-01T00:30+02:00\n3,2026-03-31T23:45+01:00"


def rows(result):
    return [line for line in result.split("\n")[1:] if not line.startswith("[")]


@pytest.mark.parametrize("content", SPELLINGS)
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT sum(n) FROM t", ["$120", "¥5000"]),
        ("SELECT round(sum(n * 2) / 2, 2) AS total FROM t", ["$120", "¥5000"]),
        ("SELECT coalesce(sum(CAST(n AS DOUBLE)), 0) FROM t", ["$120", "¥5000"]),
        ("SELECT avg(n) FROM t", ["$60", "¥5000"]),
        ("SELECT max(n) FROM t", ["$100", "¥5000"]),
        ("SELECT sum(m) FROM (SELECT n AS m FROM t)", ["$120", "¥5000"]),
        ("WITH u AS (FROM t) SELECT sum(u.n) FROM u", ["$120", "¥5000"]),
        ("SELECT kind, sum(n) FROM t GROUP BY 1", ["x,$100", "x,¥5000", "y,$20"]),
        ("SELECT kind, sum(n) FROM t GROUP BY ALL", ["x,$100", "x,¥5000", "y,$20"]),
        ("SELECT item, n FROM t ORDER BY n DESC LIMIT 1", ["a,$100", "b,¥5000"]),
        ("SELECT sum(n) FROM t WHERE item <> 'b'", ["$120"]),
        ("SELECT sum(n) FROM t WHERE n LIKE '$%'", ["$120"]),
        ("SELECT sum(n) FROM t WHERE n NOT LIKE '%USD%'", ["¥5000"]),
        ("SELECT count(n) FROM t", ["3"]),
    ],
)
def test_each_currency_has_its_own_total(folder, content, sql, expected):
    assert rows(read(folder, content, sql)) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT item, sum(n) OVER (ORDER BY item) FROM t",
        "SELECT (SELECT sum(n) FROM t)",
        "SELECT sum(s) FROM (SELECT sum(n) AS s FROM t GROUP BY kind)",
        "SELECT a.n + b.n FROM t a, t b",
        "SELECT kind FROM t GROUP BY kind HAVING sum(n) > 200",
        "SELECT arg_max(item, n) FROM t",
        "SELECT item FROM t WHERE n = (SELECT max(n) FROM t)",
        "SELECT list_sum(list(n)) FROM t",
        "SELECT sum(COLUMNS('^n$')) FROM t",
        "SELECT sum(n) FROM t GROUP BY ROLLUP (kind)",
        "SELECT sum(v) FROM (SELECT n AS v FROM t UNION SELECT n FROM t)",
        "SUMMARIZE t",
        "PIVOT t ON kind USING sum(n) GROUP BY item",
    ],
)
def test_no_form_of_query_mixes_them(folder, sql):
    result = read(folder, SPELLINGS[0], sql)
    assert result.startswith(("mixed_units", "bad_sql", "read_only")) or "¥" in result
    assert not any(wrong in result for wrong in ("5120", "5100", "1706"))


@pytest.mark.slow
def test_one_currency_or_a_stated_rate_needs_no_ceremony(folder):
    assert read(folder, "n\n$1\n2 USD\n3", "SELECT sum(n) AS s FROM t") == "s\n6"
    grouped = "SELECT currency, sum(n) AS s FROM t GROUP BY 1 ORDER BY 1"
    assert read(folder, SPELLINGS[2], grouped) == "currency,s\nJPY,5000\nUSD,120"
    fill(folder, {"rates.csv": "currency,rate\nUSD,1\nJPY,0.01"})
    assert rows(ask(folder, "SELECT sum(n * rate) FROM t JOIN rates USING (currency)")) == ["170"]
    by_hand = "SELECT sum(CASE WHEN currency = 'JPY' THEN n / 100 ELSE n END) FROM t"
    assert rows(ask(folder, by_hand)) == ["170"]


@pytest.mark.slow
def test_nested_records_keep_their_currencies(folder):
    prices = [{"amount": 100, "currency": "USD"}, {"amount": 5000, "currency": "JPY"}]
    fill(folder, {"t.json": json.dumps([{"price": p, "lines": [p]} for p in prices])})
    fields = ("price.amount", "price['amount']", "(price ->> 'amount')::INT", "lines[1].amount")
    unnested = "sum(p.amount) FROM (SELECT unnest(lines) p FROM t)"
    for sql in (*(f"sum({field}) FROM t" for field in fields), unnested):
        assert rows(ask(folder, f"SELECT {sql}")) == ["5000 JPY", "100 USD"]
    assert rows(ask(folder, "SELECT count(*) FROM t, unnest(lines) AS u(p)")) == ["2"]


@pytest.mark.parametrize(
    "content",
    [
        "name,current_dept,n\na,ENG,100\nb,OPS,200",
        "name,n,unit\na,100,HR\nb,200,IT",
        "tenant,n,unit\na,100,A\nb,200,B",
        "name,n,salary,currency\na,100,5,USD\nb,200,6,EUR",
    ],
)
def test_other_columns_are_no_units(folder, content):
    assert rows(read(folder, content, "SELECT sum(n) FROM t")) == ["300"]


@pytest.mark.slow
def test_further_places_of_a_currency(folder):
    content = "amount,tip,xyz,currency\n9,1,1.25,US Dollar\n9,50,2.5,Yen"
    for name in ("tip", "xyz"):
        assert len(rows(read(folder, content, f"SELECT sum({name}) FROM t"))) == 2

    fill(folder, {"tx.csv": "acc,amount\n1,100\n2,5000", "acc.csv": "acc,currency\n1,USD\n2,JPY"})
    joined = "SELECT sum(amount) FROM tx JOIN acc USING (acc)"
    assert rows(ask(folder, joined)) == ["5000 JPY", "100 USD"]

    book = openpyxl.Workbook()
    book.active.append(["n"])
    for value, form in [(100.125, '"$"#,##0.00'), (5000, "[$¥-411]#,##0"), (-20, "$0.00_)")]:
        book.active.append([value])
        book.active.cell(book.active.max_row, 1).number_format = form
    book.save(folder / "x.xlsx")
    assert rows(ask(folder, "SELECT sum(n) FROM x")) == ["$80.125", "¥5000"]

    for n in range(10):
        fill(folder, {f"{n}.txt": f"hotel paid {('USD: 100.00', 'JPY: 5000.00')[n % 2]}"})
    assert "$500 and ¥25000" in use(folder, "search_files", query="paid hotel").content


def test_a_query_may_treat_an_amount_as_its_file_spells_it(folder):
    for sql in ("sum(CAST(substr(n, 2) AS INT)) FROM t", "sum(n) FROM t WHERE n LIKE '$%'"):
        assert rows(read(folder, "n\n$100\n$250", f"SELECT {sql}"))[0].lstrip("$") == "350"


def test_a_piece_of_an_amount_does_not_get_its_sign_again(folder):
    assert rows(read(folder, "n\n$100\n€250", "SELECT left(n, 2) FROM t")) == ["$1", "€2"]


def test_currencies_in_headers_and_units_of_measure_are_kept_apart(folder):
    both = "SELECT sum(price_usd + price_eur) FROM t"
    assert read(folder, "price_usd,price_eur\n1,2", both).startswith("mixed_units")
    weights = read(folder, "item,n,unit\na,2,kg\nb,500,g\nc,1,kg", "SELECT sum(n) FROM t")
    assert rows(weights) == ["500 g", "3 kg"]


@pytest.mark.slow
def test_searches_maps_reports_and_cut_results_keep_them_apart(folder):
    lines = [
        f"Paid {'$1.00' if n % 2 else '¥50.00'} for lunch. {'Very good. ' * 20}" for n in range(40)
    ]
    fill(folder, {"notes.txt": "\n\n".join(lines)})
    found = use(folder, "search_files", query="lunch paid").content
    assert "¥1000 and $20" in found and "1020" not in found

    fill(folder, {"b/1.txt": "Due: $100", "b/2.txt": "Due: ¥5000", "b/3.txt": "Due: $20"})
    model = ScriptedModel([], replies=[{"due": 100}, {"due": 5000}, {"due": 20}])
    given = {"pattern": "b", "question": "What is due?", "fields": {"due": "number"}}
    mapped = Agent(model, workspace=folder).call("map_files", given).result().answer
    assert "$120 and ¥5000" in mapped and "5120" not in mapped

    long = read(folder, "k,n\n" + "".join(f"r{n},{'$¥'[n % 2]}3\n" for n in range(2000)))
    assert "n in $: sum 3000" in long and "n in ¥: sum 3000" in long and "6000" not in long

    fill(folder, {"t.csv": SPELLINGS[0]})
    assert use(folder, "draw_chart", sql="SELECT kind, n FROM t", path="c.svg").status == "ok"
    assert all(f">{sign}<".encode() in contents(folder)["c.svg"] for sign in "$¥")

    shown = "a,$100\nb,¥5000\nc,$20"
    assert claims.figures("It is 5120.", shown, shown) == ["5120"]
    assert claims.figures("It is $120.", shown, shown) == []


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT id FROM t WHERE month(seen) = 4", ["2"]),
        ("SELECT id FROM t WHERE seen >= '2026-04-01'", ["2"]),
        ("SELECT id FROM t ORDER BY seen", ["1", "2", "3"]),
        ("SELECT id FROM (FROM t) ORDER BY seen DESC LIMIT 1", ["3"]),
        ("SELECT id FROM t WHERE seen > '2026-03-31T22:40:00Z'", ["3"]),
        ("SELECT id FROM t WHERE seen = TIMESTAMPTZ '2026-03-31 17:30:00-05'", ["2"]),
        ("SELECT seen - lag(seen) OVER (ORDER BY seen) FROM t QUALIFY id = 3", ["0:15:00"]),
        (
            "SELECT lag(seen) OVER (ORDER BY seen) FROM t QUALIFY id = 3",
            ["2026-04-01 00:30:00+02:00"],
        ),
        ("SELECT seen AT TIME ZONE 'UTC' FROM t WHERE id = 2", ["2026-03-31 22:30:00"]),
        *(
            (f"SELECT {seconds} FROM t a, t b WHERE a.id = 2 AND b.id = 3", ["900"])
            for seconds in (
                "date_sub('second', a.seen, b.seen)",
                "epoch(age(b.seen, a.seen))",
                "(epoch_ms(b.seen) - epoch_ms(a.seen)) / 1000",
                "EXTRACT(epoch FROM b.seen) - EXTRACT(epoch FROM a.seen)",
            )
        ),
        ("SELECT max(seen) FROM t", ["2026-03-31 23:45:00+01:00"]),
        ("SELECT arg_max(id, seen) FROM t", ["3"]),
        ("SELECT id FROM t QUALIFY row_number() OVER (ORDER BY seen DESC) = 1", ["3"]),
        ("SELECT b.seen - a.seen FROM t a, t b WHERE a.id = 2 AND b.id = 3", ["0:15:00"]),
    ],
)
def test_a_time_keeps_its_own_day_and_sorts_by_its_instant(folder, sql, expected):
    assert rows(read(folder, ZONES, sql)) == expected
