import csv
import io
import random
from datetime import datetime

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from onbelay import undo
from tests.scripts import answer, call, contents, fill, play, use

UP = "UPDATE t SET cost = cost + 1 WHERE item = 'tea'"


@pytest.mark.parametrize(
    ("old", "sql", "new"),
    [
        ("Item;Cost\r\nTea;2,50\r\nPie;1.204,00", UP, "Item;Cost\r\nTea;3,50\r\nPie;1.204,00"),
        (
            'Menu\n\nitem,cost\n\n"Tea","£999.50"\nPie,"£1,000.00"\n',
            UP,
            'Menu\n\nitem,cost\n\n"Tea","£1,000.50"\nPie,"£1,000.00"\n',
        ),
        ("sep=|\nitem|cost\nTea|-4\n", UP, "sep=|\nitem|cost\nTea|-3\n"),
        ("item, cost\nTea, 7\n", "UPDATE t SET cost = cost / 2", "item, cost\nTea, 3.5\n"),
        ("item,cost\nTea,2.50\n", "UPDATE t SET cost = 2.555", "item,cost\nTea,2.555\n"),
        (
            "item,cost\nTea,1\nTotal,1",
            "INSERT INTO t VALUES ('=A1', 2)",
            "item,cost\nTea,1\n'=A1,2\nTotal,1",
        ),
        (
            "item,cost\r\nTea,1",
            "INSERT INTO t (item) VALUES ('a, \"b\"')",
            'item,cost\r\nTea,1\r\n"a, ""b""",',
        ),
        ("item,cost\nTea,-$5\nPie,€1\n", UP, "item,cost\nTea,-$4\nPie,€1\n"),
        ("a,n\nx,.5\ny,+5\n", "UPDATE t SET n = n - 6", "a,n\nx,-5.5\ny,-1\n"),
        ("a,n\nx,2.5e+03\n", "UPDATE t SET n = n + 1", "a,n\nx,2501\n"),
        ("a,n\nx,771\n", "UPDATE t SET n = '0772'", "a,n\nx,0772\n"),
        ("a,n\nx,1.9\n", "UPDATE t SET n = '1.10'", "a,n\nx,1.10\n"),
        ("a,n\nx,\ny,z\n", "DELETE FROM t WHERE n = ''", "a,n\ny,z\n"),
        ("n\n1\n2\n3\n4\nn/a\n", "UPDATE t SET n = n + 1", "n\n2\n3\n4\n5\nn/a\n"),
        ("n\n1\n2\n3\n4\nn/a\n", "DELETE FROM t WHERE n > 2", "n\n1\n2\nn/a\n"),
        ("a,n\nx,2\ny,1\n\nBy us\n", "SELECT * FROM t ORDER BY n", "a,n\ny,1\nx,2\n\nBy us\n"),
        ("item,cost\n", "INSERT INTO t VALUES ('Tea', 1)", "item,cost\nTea,1\n"),
        (
            "item,cost\nTea,1\nPie,2\n",
            "DELETE FROM t WHERE cost = 2; INSERT INTO t VALUES ('Bun', 3)",
            "item,cost\nTea,1\nBun,3\n",
        ),
        ("zip,n\n007,1\n010,2\n", "UPDATE t SET zip = '020' WHERE n = 2", "zip,n\n007,1\n020,2\n"),
        (
            "day,n\n25/03/2026,1\n02/04/2026,2\n",
            "UPDATE t SET day = '2026-05-01' WHERE day > '2026-04-01'",
            "day,n\n25/03/2026,1\n01/05/2026,2\n",
        ),
        (
            "item,cost\nTea,1.50\n",
            "ALTER TABLE t ADD COLUMN Two REAL; UPDATE t SET two = cost * 2",
            "item,cost,Two\nTea,1.50,3\n",
        ),
        (
            "a,b,c\nx,1.0,z\n",
            "ALTER TABLE t DROP COLUMN a; ALTER TABLE t RENAME COLUMN c TO d",
            "b,d\n1.0,z\n",
        ),
        (
            "item,cost\nTea,10\nPie,9.0",
            "SELECT * FROM t ORDER BY cost",
            "item,cost\nPie,9.0\nTea,10",
        ),
        (
            "a,b\nx,1\nx,1\n",
            "DELETE FROM t WHERE rowid NOT IN (SELECT min(rowid) FROM t GROUP BY a)",
            "a,b\nx,1\n",
        ),
    ],
)
def test_a_table_is_edited_as_it_is_saved(folder, old, sql, new):
    fill(folder, {"t.csv": old})
    assert use(folder, "edit_table", path="t.csv", sql=sql).status == "ok"
    assert contents(folder) == {"t.csv": new.encode()}


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("UPDATE t SET n = 1 WHERE item = 'Pie'", "no_match"),
        ('UPDATE t SET n = 5 WHERE "gone" != 1', "bad_sql"),
        ("UPDATE t SET n = item + 1", "bad_sql"),
        ("DELETE FROM t WHERE day < '2026-03-01'", "unclear"),
        ("ATTACH 'other.db' AS other", "bad_sql"),
        ("DROP TABLE t", "bad_sql"),
    ],
)
def test_what_would_go_wrong_is_refused(folder, sql, code):
    fill(folder, before := {"t.csv": b"item,day,n\nTea,03/04/2026,2\n"})
    assert use(folder, "edit_table", path="t.csv", sql=sql).error_code == code
    assert contents(folder) == before


@pytest.mark.parametrize("seed", range(25))
def test_any_edit_keeps_the_other_bytes_and_undo_restores_the_rest(folder, seed):
    chance = random.Random(seed)
    separator, encoding = chance.choice(",;\t"), chance.choice(["utf-8", "utf-8-sig", "utf-16"])
    cells = ["é", " pad ", '"q"', '"two\nlines"', f'"a{separator}b"', '"say ""hi"""', "", "x"]
    rows = [["id", "a", "b"], *([f"k{n}", *chance.choices(cells, k=2)] for n in range(12))]
    ends = chance.choices(chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]]), k=len(rows))

    def saved():
        lines = (separator.join(row) + end for row, end in zip(rows, ends, strict=True))
        return "".join(lines).encode(encoding)

    fill(folder, {"t.csv": (before := saved())})
    gone, changed = chance.sample(range(1, len(rows)), 2)
    sql = f"UPDATE t SET b = 'new' WHERE id = 'k{changed - 1}';"
    sql += f"DELETE FROM t WHERE id = 'k{gone - 1}'"
    result, _ = play(folder, [call("edit_table", path="t.csv", sql=sql), answer()])
    rows[changed][2] = {'"': '"new"', " ": " new"}.get(rows[changed][2][:1], "new")
    del rows[gone], ends[gone]
    assert contents(folder) == {"t.csv": saved()}
    assert (
        len(
            list(csv.reader(io.StringIO(saved().decode(encoding), newline=""), delimiter=separator))
        )
        == 12
    )
    undo(result.run_id)
    assert contents(folder) == {"t.csv": before}


def workbook(folder, chart=False):
    book = openpyxl.Workbook()
    page, other = book.active, book.create_sheet("Sums")
    page.title = "My stock"
    page.append(["item", "cost", "due", "twice"])
    for row, item in enumerate(["Tea", "Pie", "Bun"], 2):
        page.append([item, row, datetime(2026, 1, row), f"=B{row}*2"])
        page.cell(row, 2).number_format, page.cell(row, 1).font = "0.00", Font(bold=True)
    page.append([None, "=SUM(B2:B4)"])
    other.append(["what", "value"])
    other.append(["buns", "='My stock'!$B$4"])
    if chart:
        (bars := BarChart()).add_data(Reference(page, 2, 2, 2, 4))
        page.add_chart(bars)
    book.save(folder / "t.xlsx")


def edited(folder, sql):
    edit = call("edit_table", path="t.xlsx", table="my_stock", sql=sql)
    return play(folder, [edit, answer()])[0], openpyxl.load_workbook(folder / "t.xlsx")


def test_a_workbook_keeps_its_formulas_formats_and_other_sheets(folder):
    workbook(folder)
    added = "INSERT INTO my_stock (item, cost, due) VALUES ('=Jam', 5, '2026-02-01')"
    result, book = edited(folder, f"DELETE FROM my_stock WHERE item = 'Tea'; {added}; {added}")
    page = book["My stock"]
    assert result.status == "done"
    assert list(page.values)[2:] == [
        ("Bun", 4, datetime(2026, 1, 4), "=B3*2"),
        ("=Jam", 5, datetime(2026, 2, 1), "=B4*2"),
        ("=Jam", 5, datetime(2026, 2, 1), "=B5*2"),
        (None, "=SUM(B2:B5)", None, None),
    ]
    assert (page["A4"].data_type, page["A4"].font.bold, page["B4"].number_format) == (
        "s",
        True,
        "0.00",
    )
    assert book["Sums"]["B2"].value == "='My stock'!$B$3"


@pytest.mark.parametrize(
    ("chart", "sql", "lost"),
    [
        (True, "UPDATE my_stock SET cost = 9", "charts"),
        (False, "UPDATE my_stock SET twice = 9", "formulas that get a value"),
        (False, "DELETE FROM my_stock WHERE item = 'Bun'", "formulas that use the removed cells"),
    ],
)
def test_what_a_workbook_cannot_keep_is_asked_about(folder, chart, sql, lost):
    workbook(folder, chart)
    before = contents(folder)
    result, _ = edited(folder, sql)
    assert (result.status, contents(folder)) == ("needs_human", before)
    assert f"cannot keep the {lost}" in result.reason
