"""SWAP and MOVE, alone and among other statements."""

import pytest

from tests.scripts import answer, call, contents, fill, play, use
from tests.tools.tables.test_edits import BESIDE, GROUPS, STACKED, SUMMED
from tests.tools.tables.test_workbook_edits import STOCK, edited, save

FOUR = "a,n\nw,1\nx,2\ny,3\nz,4\n"
ADD = "INSERT INTO t VALUES ('v', 5)"

WIDE = "a,b,c\nx,1,p\n"
COLUMN_MOVES = [
    (WIDE, "SWAP COLUMNS c AND A", "c,b,a\np,1,x\n"),
    (WIDE, "swap columns 1 and 2 in t", "b,a,c\n1,x,p\n"),
    (WIDE, "MOVE COLUMN a TO 3", "b,c,a\n1,p,x\n"),
    (WIDE, "MOVE COLUMN a TO 1", WIDE),
    (WIDE, "ALTER TABLE t ADD d AS b * 2; MOVE COLUMN d TO 2", "a,d,b,c\nx,2,1,p\n"),
    (WIDE, "ALTER TABLE t ADD d; MOVE COLUMN d TO 1; ALTER TABLE t DROP b", "d,a,c\n,x,p\n"),
    (WIDE, "MOVE COLUMN c TO 1; INSERT INTO t VALUES ('q', 'y', 2)", "c,a,b\np,x,1\nq,y,2\n"),
    ("a\nx\n", "ALTER TABLE t ADD n AS rowid; MOVE COLUMN n TO 1", "n,a\n1,x\n"),
    (
        'Menu\r\n\r\nItem;Unit Price\r\n"a;\nb";1,50 \r\n\r\nc\r\nd;2\r\n\r\nSource: our own list',
        'MOVE COLUMN "Unit Price" TO 1',
        'Menu\r\n\r\nUnit Price;Item\r\n1,50 ;"a;\nb"\r\n\r\n;c\r\n2;d\r\n\r\nSource: our own list',
    ),
    ('n, a\n7, "x,y"\n', "SWAP COLUMNS n AND a", 'a, n\n"x,y", 7\n'),
    (SUMMED, "SWAP COLUMNS a AND n; SWAP ROWS 1 AND 2", "n,a\n2,y\n1,x\n6,z\n9,Total\n"),
    (BESIDE, "SWAP COLUMNS b AND m IN t_b", "a,n,,m,b\nx,1,,4,p\ny,2,,5,q\nz,3,,,\n"),
    (
        STACKED.replace("Out", "Out,"),
        "SWAP COLUMNS item AND n",
        "In\nn,item\n9,rent\n1,fee\n\nOut,\nn,item\n3,roof\n5,gas\n",
    ),
]


def review(folder, path, sql):
    """The question about a run that also deletes a file, which always asks."""
    asked = []
    fill(folder, {"old.txt": "x"})
    steps = [call("edit_table", path=path, sql=sql), call("delete_files", pattern="old.txt")]
    play(folder, [*steps, answer()], approver=lambda question: asked.append(question) or True)
    return asked[0].preview


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SWAP ROWS 1 AND 3", "y3 x2 w1 z4"),
        ("move row 4 to 1 in t.csv;", "z4 w1 x2 y3"),
        ("MOVE ROW 1 TO 3 IN t", "x2 y3 w1 z4"),
        ("SWAP ROWS 1 AND 2; SWAP ROWS 2 AND 3", "x2 y3 w1 z4"),
        ("SWAP ROWS 2 AND 2", "w1 x2 y3 z4"),
        (f"{ADD}; MOVE ROW 5 TO 2", "w1 v5 x2 y3 z4"),
        (f"{ADD}; MOVE ROW 5 TO 1; UPDATE t SET n = rowid", "v1 w2 x3 y4 z5"),
        (f"DELETE FROM t WHERE rowid = 2; {ADD}; MOVE ROW 5 TO 2", "w1 v5 y3 z4"),
        ("DELETE FROM t WHERE rowid = 1; SWAP ROWS 2 AND 4", "z4 y3 x2"),
        ("INSERT INTO t (a) VALUES ('v'); MOVE ROW 5 TO 1", "v w1 x2 y3 z4"),
        ("SELECT * FROM t ORDER BY n DESC; MOVE ROW 1 TO 4", "y3 x2 w1 z4"),
        ("SELECT * FROM t ORDER BY n DESC; DELETE FROM t WHERE rowid > 2", "z4 y3"),
        (f"MOVE ROW 1 TO 4; {ADD}; SELECT * FROM t ORDER BY a", "v5 w1 x2 y3 z4"),
    ],
)
def test_rows_move_by_their_numbers(folder, sql, rows):
    fill(folder, {"t.csv": FOUR})
    assert use(folder, "edit_table", path="t.csv", sql=sql).status == "ok"
    assert (folder / "t.csv").read_text().replace(",", "").split()[1:] == rows.split()


@pytest.mark.parametrize(
    ("old", "sql", "new"),
    [
        ('a;n\r\n"x" ;1,50\r\ny;2', "SWAP ROWS 1 AND 2", 'a;n\r\ny;2\r\n"x" ;1,50'),
        (SUMMED, f"{ADD}; MOVE ROW 4 TO 1", "a,n\nv,5\nx,1\ny,2\nz,6\nTotal,14\n"),
        (BESIDE, "SWAP ROWS 1 AND 2 IN t_b", "a,n,,b,m\nx,1,,q,5\ny,2,,p,4\nz,3,,,\n"),
        (
            GROUPS,
            "INSERT INTO t VALUES ('N', 'e', 0); MOVE ROW 5 TO 1",
            GROUPS.replace("N,a", "N,e,0\nN,a"),
        ),
        *COLUMN_MOVES,
    ],
)
def test_a_move_keeps_all_else(folder, old, sql, new):
    fill(folder, {"t.csv": old})
    assert use(folder, "edit_table", path="t.csv", sql=sql).status == "ok"
    assert contents(folder) == {"t.csv": new.encode()}


@pytest.mark.parametrize(
    ("old", "sql", "why"),
    [
        (FOUR, f"{ADD}; MOVE ROW 6 TO 1", "no row 6. The table has 5 rows"),
        (FOUR, "MOVE ROW 1 TO 0", "no row 0"),
        (FOUR, "MOVE ROW 1 UP", "MOVE ROW 9 TO 1"),
        (FOUR, "SWAP ROWS 1 AND 2 IN other", "only the table t"),
        (SUMMED, "SWAP ROWS 1 AND 4", "no row 4"),
        (GROUPS, "SWAP ROWS 1 AND 3", "within its group"),
        (FOUR, "INSERT INTO t VALUES (NULL, NULL); MOVE ROW 5 TO 1", "empty line"),
        (FOUR, "MOVE COLUMN n TO 3", "from 1 to 2"),
        (FOUR, "SWAP COLUMNS n AND m", "no column m. There are: a, n"),
        (FOUR, "MOVE COLUMN Unit Price TO 1", "double quotes"),
    ],
)
def test_a_move_that_cannot_be_made_changes_nothing(folder, old, sql, why):
    fill(folder, {"t.csv": old})
    assert why in use(folder, "edit_table", path="t.csv", sql=sql).message
    assert contents(folder) == {"t.csv": old.encode()}


def test_a_row_is_inserted_at_a_position_of_a_sheet(folder):
    rows = [[*row, f"=B{number}*2"] for number, row in enumerate(STOCK[1:], 2)]
    rows = [[*STOCK[0], "twice"], *rows, ["Total", "=SUM(B2:B4)"]]
    save(folder, rows, lambda book, _: book.add_worksheet("Other").write_column(0, 0, "abc"))
    page = edited(folder, "INSERT INTO my_stock (item, n) VALUES ('Jam', 3); MOVE ROW 4 TO 1")
    assert list(page.values)[1:3] == [("Jam", 3, "=B2*2"), ("Tea", 1, "=B3*2")]
    assert page["B6"].value == "=SUM(B2:B5)"


def test_a_column_is_inserted_at_a_position_of_a_sheet(folder):
    total = ["Total", ("=SUM(B4:B6)", 9)]
    save(folder, [["Stock in May"], [], *STOCK, total, ["Source: our own count"]])
    sql = "ALTER TABLE t ADD id AS rowid; MOVE COLUMN id TO 1; INSERT INTO t VALUES (4, 'Jam', 3)"
    page = edited(folder, sql)
    rows = [[cell for cell in row if cell] for row in page.values]
    assert rows[2:4] == [["id", "item", "n"], [1, "Tea", 1]]
    assert rows[6:8] == [[4, "Jam", 3], ["Total", "=SUM(C4:C7)"]]
    assert (page["A1"].value, page["A9"].value) == ("Stock in May", "Source: our own count")


def test_a_total_whose_label_moves_out_of_sight_is_named(folder):
    fill(folder, {"t.csv": "a,n,m\nx,1,1\ny,2,2\nTotal,3,3\n"})
    result = use(folder, "edit_table", path="t.csv", sql="MOVE COLUMN a TO 3")
    assert "may take that row for data" in result.content


@pytest.mark.parametrize("path", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SWAP ROWS 1 AND 3", "rows 1 and 3 swapped"),
        (f"{ADD}; MOVE ROW 4 TO 1", "row 4 moved to 1"),
        ("MOVE COLUMN n TO 1", "column n moved to 1"),
    ],
)
def test_the_review_names_the_move(folder, path, sql, words):
    fill(folder, {"t.csv": SUMMED})
    save(folder, STOCK)
    assert words in review(folder, path, sql)
