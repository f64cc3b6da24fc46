"""For any table and condition, an edit touches exactly the rows that a query shows."""

import csv
import io
import re
from datetime import date, timedelta
from random import Random

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from tests.scripts import use

HEADER = ["id", "due", "price", "off", "version", "weight", "area", "mark"]
DATE_FORMS = ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %b %Y", "%d.%m.%Y"]
CONDITIONS = [
    "due < '2026-02-01'",
    "month(due) = 1",
    "due IS NULL",
    "due = 'tbc'",
    "price > 999.5",
    "price * 1.1 ^ 2 < 800",
    "price >= (SELECT avg(price) FROM t)",
    "off < 1",
    "off BETWEEN 5 AND 20",
    "version = '1.1'",
    "version LIKE '%0'",
    "weight > 10",
    "weight = '5 kg'",
    "area = 'north'",
    "area IN ('SOUTH', 'Total')",
    "area = ''",
]


def messy_table(chance):
    """Rows of dates, numbers and texts, each with the format that a workbook shows it in."""
    days = [date(2025, 12, 25) + timedelta(n) for n in (0, *chance.sample(range(90), 11))]
    rows, total = [], 0
    for number, day in enumerate(days):
        total += (price := chance.randrange(100, 200_000) / 100)
        rows.append(
            [
                f"k{number}",
                "tbc" if number and chance.random() < 0.1 else day,
                (price, '"£"#,##0.00'),
                (chance.choice([0.005, 0.05, 0.15, 0.5]), "0.0%"),
                "1.10" if not number else chance.choice(["1.1", "1.10", "2.0"]),
                chance.choice(["5 kg", "12 kg"]) if number > 1 else ["5 kg", "12 kg"][number],
                chance.choice(["North", "north", "South", "Total", ""]),
                "old",
            ]
        )
        rows += [[]] * (number > 3 and chance.random() < 0.1)
    rows += [["Total", "", (round(total, 2), '"£"#,##0.00')]] * chance.randint(0, 1)
    below = chance.choice([[], [[], ["Draft"], ["Prepared by:", "Ann"]]])
    return [*chance.choice([[], [["Orders of 2026"], []]]), HEADER, *rows, *below]


def save_csv(path, rows, chance):
    separator, form = chance.choice(",;\t"), chance.choice(DATE_FORMS)

    def spelled(cell):
        if not isinstance(cell, tuple):
            return cell.strftime(form) if isinstance(cell, date) else cell
        text = f"{cell[0] * 100:g}%" if "%" in cell[1] else f"£{cell[0]:,.2f}"
        return text.translate(str.maketrans(",.", ".,")) if separator == ";" else text

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([*map(spelled, row)] for row in rows)
    return lambda: list(csv.reader(io.StringIO(path.read_text("utf-8")), delimiter=separator))


def save_workbook(path, rows, chance):
    top, left = chance.randint(0, 2), chance.randint(0, 2)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows, top):
            for column, cell in enumerate(row, left):
                value, code = cell if isinstance(cell, tuple) else (cell, None)
                sheet.write(number, column, value, code and book.add_format({"num_format": code}))
    return lambda: (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("name", "save"), [("t.csv", save_csv), ("t.xlsx", save_workbook)])
def test_an_edit_touches_the_rows_that_a_query_shows(folder, name, save, seed):
    chance = Random(f"{name} {seed}")
    read = save(folder / name, messy_table(chance), chance)
    condition = CONDITIONS[2 * seed + (save is save_csv)]
    if chance.random() < 0.5:
        condition += chance.choice([" AND ", " OR ", " AND NOT "]) + chance.choice(CONDITIONS)
    deletes, before = chance.random() < 0.5, read()
    shown = use(folder, "query_database", sql=f"SELECT id FROM t WHERE {condition}")
    start = "DELETE FROM t" if deletes else "UPDATE t SET mark = 'new'"
    edited = use(folder, "edit_table", path=name, sql=f"{start} WHERE {condition}")
    if shown.status == "error":
        assert (edited.error_code, read()) == (shown.error_code, before)
        return
    taken = set(re.findall(r"(?m)^k\d+$", shown.content))
    assert edited.status == "ok" if taken else edited.error_code == "no_match"
    expected = [row for row in before if not (deletes and row and row[0] in taken)]
    expected = [[*row[:-1], "new"] if row and row[0] in taken else row for row in expected]
    assert [r for r in read() if r[:1] != ["Total"]] == [r for r in expected if r[:1] != ["Total"]]
    assert "does not match" not in use(folder, "query_database", sql="FROM t").content
