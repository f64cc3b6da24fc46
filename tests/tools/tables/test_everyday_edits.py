"""Short statements for everyday changes do the same to a CSV file and to a workbook."""

from datetime import date, time

import openpyxl
import pytest

from tests.scripts import fill, use
from tests.tools.tables.test_tables import ask
from tests.tools.tables.test_workbook_edits import edited, save

PEOPLE = [["a", "phone", "x"], ["Al", "p1", 10], ["Bo", "p2", 30], ["Al", "p1", 40]]
NEW = "ALTER TABLE t ADD COLUMN y NUMERIC; UPDATE t SET y ="
SLOTS = "ALTER TABLE t ADD COLUMN slot TIME;"
SLOTS += "UPDATE t SET slot = TIME '09:30' + (rowid - 1) * INTERVAL '10 minutes'"
TOTAL = "INSERT INTO t SELECT 'Total', sum(a), sum(b) FROM t"
AVERAGE = "INSERT INTO t VALUES ('Average', (SELECT avg(a) FROM t), NULL)"


def format_lines(rows):
    return [",".join("" if cell is None else str(cell) for cell in row) for row in rows]


@pytest.fixture(params=["t.csv", "t.xlsx"])
def change(request, folder):
    """Gives the lines below the header."""

    def change(rows, sql):
        path = folder / request.param
        if path.suffix == ".csv":
            fill(folder, {path.name: "\n".join(format_lines(rows))})
        else:
            save(folder, rows)
        result = use(folder, "edit_table", path=path.name, sql=sql)
        assert result.status == "ok", result
        if path.suffix == ".csv":
            return path.read_text().splitlines()[1:]
        return format_lines(openpyxl.load_workbook(path).active.values)[1:]

    return change


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("UPDATE t SET phone = NULL", "Al,,10 Bo,,30 Al,,40"),
        ("DELETE FROM t", ""),
        ("DELETE FROM t WHERE rowid <= 2", "Al,p1,40"),
        ("DELETE FROM t WHERE rowid = (SELECT max(rowid) FROM t)", "Al,p1,10 Bo,p2,30"),
        (
            "DELETE FROM t WHERE rowid NOT IN (SELECT min(rowid) FROM t GROUP BY a, phone)",
            "Al,p1,10 Bo,p2,30",
        ),
        (f"{NEW} sum(x) OVER (ORDER BY rowid)", "Al,p1,10,10 Bo,p2,30,40 Al,p1,40,80"),
        (f"{NEW} rank() OVER (ORDER BY x DESC)", "Al,p1,10,3 Bo,p2,30,2 Al,p1,40,1"),
        (f"{NEW} round(100 * x / sum(x) OVER (), 1)", "Al,p1,10,12.5 Bo,p2,30,37.5 Al,p1,40,50"),
        ("UPDATE t SET x = round(x * power(1.04, 7), 2)", "Al,p1,13.16 Bo,p2,39.48 Al,p1,52.64"),
    ],
)
def test_an_everyday_change(change, sql, lines):
    assert change(PEOPLE, sql) == lines.split()


@pytest.mark.parametrize(
    ("first", "kind"), [([date(2026, 1, 25), date(2026, 1, 26)], "DATE"), ([101, 102], "BIGINT")]
)
def test_a_label_below_dates_or_ids_makes_a_row_of_totals(change, folder, first, kind):
    rows = [["k", "a", "b"], [first[0], 1, 2.5], [first[1], 5, 3]]
    assert change(rows, f"{TOTAL}; {AVERAGE}")[2:] == ["Total,6,5.5", "Average,3,"]
    read = ask(folder, "SELECT count(*) AS n, max(typeof(k)) AS k FROM t")
    assert f"2,{kind}" in read and "total row is left out" in read


def test_a_new_total_counts_the_new_rows_before_it(change):
    sql = f"INSERT INTO t VALUES ('z', 3, 3); {TOTAL}; {AVERAGE}"
    rows = [["k", "a", "b"], ["x", 1, 1], ["y", 5, 1]]
    assert change(rows, sql)[2:] == ["z,3,3", "Total,9,5", "Average,3,"]


def test_times_are_written_as_people_write_them(folder):
    fill(folder, {"t.csv": "a,n\nx,1\ny,2\n"})
    use(folder, "edit_table", path="t.csv", sql=SLOTS)
    assert (folder / "t.csv").read_text() == "a,n,slot\nx,1,09:30\ny,2,09:40\n"


def test_a_workbook_gets_times_and_not_texts(folder):
    save(folder, PEOPLE)
    assert [cell.value for cell in edited(folder, SLOTS)["D"][1:3]] == [time(9, 30), time(9, 40)]
