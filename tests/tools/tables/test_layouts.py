"""Sheets and exports as people lay them out, and tables at real sizes."""

import csv
import io
from random import Random

import openpyxl
import pytest

from onbelay.tools.tables.converting import cache, large_csv
from onbelay.tools.tables.reading import series
from tests.scripts import fill
from tests.tools.documents.making import sample, saved
from tests.tools.tables.test_tables import ask, read

INCOME = [["Income"], ["item", "amount"], ["rent", 900], ["fees", 100]]
COSTS = [["Costs"], ["item", "amount"], ["roof", 300], ["gas", 50], ["Total", 350]]
STAFF = [
    ["Staff"],
    ["name", "role", "pay"],
    ["Ada", "cook", 7],
    ["Bo", "host", 8],
    ["Cy", "host", 9],
]


def write(folder, suffix, rows, merged=()):
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for area in merged:
            book.active.merge_cells(area)
        book.save(folder / "t.xlsx")
    else:
        csv.writer(text := io.StringIO()).writerows(rows)
        fill(folder, {"t.csv": text.getvalue()})


def rows_of(result):
    return [line for line in result.split("\n") if not line.startswith("[")]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_tables_under_each_other(folder, suffix):
    write(folder, suffix, [*INCOME, [], *COSTS])
    result = ask(folder, "SELECT section, sum(amount) AS n FROM t GROUP BY 1 ORDER BY 1")
    assert rows_of(result) == ["section,n", "Costs,350", "Income,1000"] and "2 tables" in result
    write(folder, suffix, [*INCOME, [], *STAFF])
    first, second = ("t", "t_staff") if suffix == "csv" else ("t_sheet", "t_sheet_staff")
    result = ask(folder, f"SELECT sum(amount) AS n FROM {first}")
    assert rows_of(result) == ["n", "1000"] and "Staff" in result
    assert ask(folder, f"SELECT sum(pay) AS n FROM {second}") == "n\n24"


@pytest.mark.parametrize("seed", range(30))
def test_any_stack_keeps_each_sum_apart(folder, seed):
    chance, rows, sums = Random(seed), [], {}
    headers = [["item", "amount"], ["name", "role", "pay"]]
    for number in range(chance.randint(2, 4)):
        header = chance.choice(headers) if number else headers[0]
        amounts = [chance.randrange(101, 999, 2) for _ in range(chance.randint(2, 6))]
        rows += [[f"Part {'ABCD'[number]}"], *[[]] * chance.randint(0, 1), header]
        rows += [[*[f"w{n}", "x"][: len(header) - 1], n] for n in amounts]
        rows += [[]] * chance.randint(1, 2)
        sums.setdefault(header[-1], {})[f"Part {'ABCD'[number]}"] = sum(amounts)
    width = chance.choice([0, 3])
    write(folder, "csv", [row + [""] * (width - len(row)) for row in rows])
    for column, parts in sums.items():
        table = "t" if column == "amount" else f"t_part_{min(parts)[-1]}"
        grouping = "GROUP BY section ORDER BY section" if len(parts) > 1 else ""
        found = ask(folder, f"SELECT sum({column}) FROM {table} {grouping}")
        assert rows_of(found)[1:] == [*map(str, parts.values())], rows


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("corner", [("Region", None), (None, "Region")])
def test_a_header_of_two_rows(folder, suffix, corner):
    head = [[corner[0], "Q1", None, "Q2", None], [corner[1], "Units", "Sales", "Units", "Sales"]]
    write(
        folder,
        suffix,
        [*head, ["North", 1, 10, 2, 20], ["South", 3, 30, 4, 40]],
        ["B1:C1", "D1:E1"],
    )
    assert (
        ask(folder, "FROM t LIMIT 1")
        == "Region,Q1 Units,Q1 Sales,Q2 Units,Q2 Sales\nNorth,1,10,2,20"
    )


@pytest.mark.parametrize("gap", ["", "\n", ";;\nTransactions\n"])
def test_a_bank_export_gives_its_transactions(folder, gap):
    details = (
        "Holder;A. Miller\nAccount;12345678\nFrom;01.03.2026\nBalance;1.200,50\nCurrency;EUR\n"
    )
    body = "Date;Text;Amount\n02.03.2026;Rent;-900,00\n15.03.2026;Pay;2.000,25\n"
    assert rows_of(read(folder, details + gap + body, "SELECT sum(amount) AS n FROM t")) == [
        "n",
        "1100.25",
    ]


def formatted():
    book = openpyxl.Workbook()
    book.active.append(["code", "share", "price", "phone"])
    for row, sign in (([123, 0.15, 10, 5550123], "[$€-407]"), ([7, 0.075, 5, 5550124], "[$$-409]")):
        book.active.append(row)
        for cell, code in zip(
            book.active[book.active.max_row],
            ["00000", "0.0%", f"{sign}#,##0.00", "0000\\-0000"],
            strict=True,
        ):
            cell.number_format = code
    return book


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_what_a_cell_shows_is_not_lost(folder, suffix):
    data = saved(formatted()) if suffix == "xlsx" else sample(f"formats.{suffix}")
    fill(folder, {f"t.{suffix}": data})
    result = ask(folder, "SELECT code, share, phone FROM t")
    assert (
        rows_of(result)[1:] == ["00123,15,0555-0123", "00007,7.5,0555-0124"] and "percent" in result
    )
    totals = ask(folder, "SELECT sum(price) FROM t")
    assert "15" not in totals and "€" in totals and "$" in totals


XML = (
    '<?xml version="1.0"?><Workbook xmlns="{0}" xmlns:ss="{0}"><Worksheet><Table>'
    "<Row><Cell><Data>item</Data></Cell><Cell><Data>n</Data></Cell></Row>"
    '<Row><Cell><Data>a</Data></Cell><Cell ss:Index="2"><Data ss:Type="Number">1</Data></Cell>'
    "</Row>"
    '<Row><Cell><Data>b</Data></Cell><Cell><Data ss:Type="Number">2</Data></Cell></Row>'
    "</Table></Worksheet></Workbook>"
).format("urn:schemas-microsoft-com:office:spreadsheet")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "item\tn\r\na\t1\r\nb\t2\r\n".encode("utf-16")),
        ("t.xls", "item\tn\na\t1\nb\t2"),
        ("t.xls", "<html><table><tr><th>item<th>n<tr><td>a<td>1<tr><td>b<td>2</table>"),
        ("t.xls", XML),
    ],
)
def test_a_table_under_another_name(folder, name, content):
    fill(folder, {name: content})
    assert ask(folder, "FROM t") == "item,n\na,1\nb,2"


def test_a_person_called_min_and_words_among_amounts(folder):
    assert read(folder, "name,score\nAda,5\nBo,7\nMin,9", "SELECT count(*) AS n FROM t") == "n\n3"
    assert "statistic" in read(folder, "name,score\nAda,5\nBo,7\nMin,5")
    result = read(folder, "name,bail\nAda,$500\nBo,NO BAIL\nCy,$700\nDi,$1", "FROM t")
    assert "NO BAIL" in result and "Bo," in result


def test_one_month_proves_the_order_for_its_series(folder):
    sql = "SELECT month(day) AS m FROM {}"
    fill(folder, {"rent_feb.csv": "day,n\n01/02/2026,1", "rent_mar.csv": "day,n\n25/03/2026,1"})
    fill(folder, {"other.csv": "day,n\n01/02/2026,1"})
    assert ask(folder, sql.format("rent_feb")) == "m\n2"
    assert "day-first" in ask(folder, sql.format("other"))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:50], lambda data: data[:20] + bytes(20) + data[40:]]
)
def test_a_damaged_copy_is_made_anew(folder, home, damage):
    assert read(folder, "n\n1\n2", "SELECT sum(n) AS s FROM t") == "s\n3"
    (copy,) = home.glob("tables/*/content")
    copy.write_bytes(damage(copy.read_bytes()))
    assert ask(folder, "SELECT sum(n) AS s FROM t") == "s\n3"


@pytest.mark.slow
def test_the_widest_table(folder):
    lines = [
        [f"v{n}" for n in range(2000)],
        *([f"{row}.5" if n % 2 else f"w{row}" for n in range(2000)] for row in range(3)),
    ]
    write(folder, "csv", lines)
    assert ask(folder, "SELECT sum(v1999) AS s FROM t") == "s\n4.5"
    write(folder, "csv", [[*line, "x"] for line in lines])
    assert "2000 columns" in ask(folder, "FROM t")


@pytest.mark.slow
@pytest.mark.parametrize(
    "odd",
    ["", "b,€5,2026-01-05", "Total,3,", 'b,"1,5",25/01/2026', "b,waived,2026-01-05", "b,2"],
)
def test_many_files_together_read_as_each_by_itself(folder, monkeypatch, odd):
    files = {f"w/{n}.csv": f"who,paid,day\na,{n},2026-01-02\nb,3,2026-01-03\n" for n in range(12)}
    fill(folder, files | {"w/0.csv": files["w/0.csv"] + odd})
    sql = "SELECT file, sum(paid), max(day) FROM w GROUP BY 1 ORDER BY 1"
    conversions, convert = [], cache.convert
    monkeypatch.setattr(
        cache, "convert", lambda *given: conversions.append(len(given[0])) or convert(*given)
    )
    together = ask(folder, sql)
    assert odd or conversions[-1] == 12
    monkeypatch.setattr(series, "LEAST_FILES", 99)
    assert rows_of(together) == rows_of(ask(folder, sql))


@pytest.mark.parametrize(
    "late",
    [
        *(
            "",
            "007,2026-01-05,a,1.5",
            "8,05/01/2026,a,1.5",
            "8,2026-01-05, a ,1.5",
            "8,2026-01-05,a,$2",
        ),
        *(
            "8,2026-01-05,a,nan",
            ",,,999",
            "8,2026-01-05,password=hunter22,1",
            "8,2026-01-05 10:30,a,1",
        ),
        *("id,day,who,paid", "8,2026-01-05,z,", "8.5,2026-01-05,a,1.50"),
    ],
)
def test_a_large_plain_file_reads_as_a_small_one(folder, monkeypatch, late):
    rows = [f"{n + 1},2026-01-{n % 28 + 1:02},{'ab'[n % 2]},{n}.25" for n in range(60)]
    text = "\n".join(["id,day,who,paid", *rows, *filter(None, [late]), rows[0], ""])
    sql = "SELECT count(*), max(id), max(day), sum(paid), min(who), max(who) FROM t"
    small, taken, converted = read(folder, text, sql), [], large_csv.convert_whole
    monkeypatch.setattr(large_csv, "LEAST_BYTES", 100)
    monkeypatch.setattr(large_csv, "SAMPLE_BYTES", 400)
    monkeypatch.setattr(
        large_csv, "convert_whole", lambda *a: taken.append(converted(*a)) or taken[-1]
    )
    assert read(folder, text + "\n", sql) == small
    assert bool(taken[0]) == (late in ("", "8,2026-01-05,z,"))


@pytest.mark.parametrize("label", ["Razem", "Итого:", "合計", "Summa"])
def test_totals_in_other_languages(folder, label):
    result = read(folder, f"item,n\na,100\nb,200\n{label},300\n", "SELECT sum(n) AS n FROM t")
    assert rows_of(result) == ["n", "300"]


def test_a_last_row_that_adds_up_under_an_unknown_label_is_asked_about(folder):
    rows, sql = "item,n\na,100\nb,200\nc,50\nSamtals,%d\n", "SELECT sum(n) AS n FROM t"
    assert "which is the sum of the others" in read(folder, rows % 350, sql)
    assert read(folder, rows % 351, sql) == "n\n701"


def test_balances_are_no_transactions(folder):
    rows = "text,n\nOpening balance,1000\nPay,100\nTea,-50\nClosing balance,1050\n"
    result = read(folder, rows, "SELECT sum(n) AS n FROM t")
    assert rows_of(result) == ["n", "50"] and "Closing balance 1050" in result


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_tables_beside_each_other(folder, suffix):
    rows = [["In", "n", None, "Out", "n"], ["a", 10, None, "x", 5], ["b", 20, None, "y", 6]]
    write(folder, suffix, [*rows, ["Total", 30, None, "z", 7]])
    name = "t" if suffix == "csv" else "t_sheet"
    assert rows_of(ask(folder, f"SELECT sum(n) AS n FROM {name}")) == ["n", "30"]
    assert rows_of(ask(folder, f"SELECT sum(n) AS n FROM {name}_out")) == ["n", "18"]
    write(folder, suffix, [["name", "q1", None, "q2", "q3"], ["a", 1, None, 2, 3]])
    assert rows_of(ask(folder, "SELECT q1 + q3 AS n FROM t")) == ["n", "4"]


def test_currencies_that_share_a_sign_stay_apart(folder):
    book = openpyxl.Workbook()
    book.active.append(["item", "n"])
    for row, sign in enumerate(["$-409", "$-C09", "$-en-CA", "kr-41D", "kr-414"], 2):
        book.active.append(["a", row])
        book.active.cell(row, 2).number_format = f"[${sign}]0"
    book.save(folder / "t.xlsx")
    sums = rows_of(ask(folder, "SELECT sum(n) AS n FROM t"))[1:]
    assert set(sums) == {"$2", "3 AUD", "4 CAD", "5 SEK", "6 NOK"}


def test_a_table_in_a_markdown_fence(folder):
    result = read(folder, "```csv\nitem,n\na,1\nb,5\n```\n", "SELECT count(*) AS n FROM t")
    assert rows_of(result) == ["n", "2"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([["Stock"], ["Counted by hand on Monday"], []], [[], ["Draft"], ["Ann Lee"]]),
        ([["Note:", "not final"], []], [[], ["Checked by:", "Ann"], ["Date:", "2026-03-01"]]),
        ([["Stock"]], [["Total", "", 9], [], *([f"Remark {n}"] for n in range(15))]),
        ([["", "Kept by the office"], []], [[], ["", "Ask Ann first"], [], ["", "", "Page 1"]]),
        (
            [["Prices are net", "and may change"], []],
            [[], ["All of these are net", "and may change"]],
        ),
        ([["A first remark"], [], ["A second one"]], [["* counted twice"], ["Source: the shop"]]),
        ([], [["", "", "Prices include the usual tax"], ["Last updated", "2026-01-02"]]),
        ([], [[], ["Notes"], ["1.", "Tea is loose"], ["2.", "Pie is apple"], ["Rate", 1.17]]),
        ([], [["Total", "", 9], [], ["Manager", "Ann"]]),
    ],
)
def test_remarks_above_and_below_are_no_rows(folder, suffix, above, below):
    rows = [["item", "shelf", "n"], ["Tea", "top", 1], ["Pie", "low", 6], ["Bun", "top", 2]]
    write(folder, suffix, [*above, *rows, *below])
    result = ask(folder, "SELECT count(*) AS rows, sum(n) AS n FROM t")
    assert rows_of(result) == ["rows,n", "3,9"] and "footnote" in result


@pytest.mark.parametrize(
    "last",
    [[["Jam", "top", 0]], [["Jam", "top"]], [["Jam"], ["Fig", "low", 0]], [["Jam", "", "n/a"]]],
)
def test_rows_below_a_blank_line_are_still_rows(folder, last):
    write(folder, "csv", [["item", "shelf", "n"], ["Tea", "top", 1], ["Pie", "low", 6], [], *last])
    assert rows_of(ask(folder, "SELECT count(*) AS n FROM t")) == ["n", str(2 + len(last))]
