import csv
import io
import random

import pytest

from onbelay import undo
from onbelay.tools.tables.converting import large_csv
from tests.scripts import answer, call, contents, fill, play, use, yes
from tests.tools.tables.test_tables import ask

UP = "UPDATE t SET cost = cost + 1 WHERE item = 'tea'"
DUE = "a,due\nx,15/01/2026\ny,25/12/2025\nz,tbc\nw,01/03/2026\n"
NAMES = "first,middle,name\nAda,May,old\nBo,,Bo Doe\n"
TYPED = [
    (DUE, "DELETE FROM t WHERE due < '2026-02-01'", "a,due\nz,tbc\nw,01/03/2026\n"),
    (DUE, "UPDATE t SET due = '2026-04-05' WHERE due = 'TBC'", DUE.replace("tbc", "05/04/2026")),
    (DUE, "UPDATE t SET due = '05/04/2026' WHERE a = 'z'", DUE.replace("tbc", "05/04/2026")),
    (DUE, "UPDATE t SET due = NULL", "a,due\nx,\ny,\nz,\nw,\n"),
    *(
        (f"a,d\nx,{old}\n", "UPDATE t SET d = d + INTERVAL 9 DAY", f"a,d\nx,{new}\n")
        for old, new in [
            ("1/25/2026", "2/3/2026"),
            ("25 FEB 2026", "06 MAR 2026"),
            ("25. Februar 2026", "06. März 2026"),
            ('"Sun, January 25th 2026"', '"Tue, February 3rd 2026"'),
            ("2026-01-25T23:30:00+02:00", "2026-02-03T23:30:00+02:00"),
            ("25/01/2026 9:05 PM", "03/02/2026 9:05 PM"),
            ("2026年1月25日", "2026年2月3日"),
        ]
    ),
    ("a,date\nx,20260125\n", "UPDATE t SET date = '2026-03-04'", "a,date\nx,20260304\n"),
    ("a,version\nx,1.1\ny,1.10\n", "DELETE FROM t WHERE version = '1.1'", "a,version\ny,1.10\n"),
    ("a,version\nx,1.1\n", "UPDATE t SET version = '1.10'", "a,version\nx,1.10\n"),
    ("a,phone\nx,5551\n", "UPDATE t SET phone = '+441715551'", "a,phone\nx,+441715551\n"),
    ("a,off\nx,5%\ny,0.5%\n", "UPDATE t SET off = off * 3 WHERE off < 1", "a,off\nx,5%\ny,1.5%\n"),
    ("a,n\nx,$1\ny,€2\n", "DELETE FROM t WHERE n LIKE '$%'", "a,n\ny,€2\n"),
    ("a,n\nx,(2.00)\ny,1.00\n", "UPDATE t SET n = -n", "a,n\nx,2.00\ny,(1.00)\n"),
    ("a,ok\nx,TRUE\n", "UPDATE t SET ok = NOT ok", "a,ok\nx,FALSE\n"),
    ("a,n\nx,2\n", "UPDATE t SET n = 2.5; UPDATE t SET n = n * 2", "a,n\nx,5\n"),
    ("a,n\nx,2\n", "INSERT INTO t VALUES ('b;', 'n/a'), ('O''B', 3)", "a,n\nx,2\nb;,n/a\nO'B,3\n"),
    (DUE, "INSERT INTO t SELECT * FROM t WHERE a > 'x'", f"{DUE}y,25/12/2025\nz,tbc\n"),
    ("n\n1,5\n2,5\n", "UPDATE t SET n = n + 1", "n\n2,5\n3,5\n"),
    ("a,b\nx,y\n", "UPDATE t SET a = b, b = a", "a,b\ny,x\n"),
    (NAMES, "UPDATE t SET name = first || ' ' || middle", NAMES.replace("old", "Ada May")),
    ("a,n\nx,100.00\n", "UPDATE t SET n = n * 1.1 ^ 3", "a,n\nx,133.10\n"),
    ("n\n2\n", "ALTER TABLE t ADD m NUMERIC(9,2); UPDATE t SET m = n / 3", "n,m\n2,0.67\n"),
    ("a,n\nx,1\n", "ALTER TABLE t ADD COLUMN note", "a,n,note\nx,1,\n"),
    ("a,n\nx,1\n", "ALTER TABLE t ADD c DEFAULT '007', DROP n", "a,c\nx,007\n"),
    (
        "a;Unit Price\nx;1,50\n",
        'ALTER TABLE t ADD "Net price" INT; UPDATE t SET net_price = unit_price * 3',
        "a;Unit Price;Net price\nx;1,50;4,5\n",
    ),
    (
        "a,n\nx,2\ny,1\n",
        "UPDATE t SET n = 3 WHERE n = 1; SELECT * FROM t ORDER BY 2",
        "a,n\nx,2\ny,3\n",
    ),
]
PRICES = 'a,n\nx,"$1,200.00"\ny,$3.50\nz,waived\n'
RESPELLED = [
    (
        DUE,
        "UPDATE t SET due = to_char(due, 'YYYY-MM-DD')",
        "a,due\nx,2026-01-15\ny,2025-12-25\nz,tbc\nw,2026-03-01\n",
    ),
    ("d\n2026-02-03\n", "UPDATE t SET d = strftime(d, '%m/%d/%Y')", "d\n02/03/2026\n"),
    (DUE, "UPDATE t SET due = replace(due, '2025', '2024')", DUE.replace("2025", "2024")),
    (PRICES, "UPDATE t SET n = replace(n, '$', '')", PRICES.replace("$", "")),
    ("a,n\nx,2.50\n", "UPDATE t SET n = '$' || n", "a,n\nx,$2.50\n"),
    ("n\n2.50\n", "UPDATE t SET n = round((n / 3)::numeric, 4)", "n\n0.8333\n"),
    ("n\n2.50\n", "UPDATE t SET n = n / 1000", "n\n0.0025\n"),
    ("a,n\nx,\ny,1.50\n", "UPDATE t.csv SET [n] = coalesce(n, 'none')", "a,n\nx,none\ny,1.50\n"),
    (
        "a,v\nx,1.1\ny,1.10\nz,2.0\nz,2.0\n",
        "DELETE FROM t WHERE v = '1.1' OR ctid NOT IN (SELECT min(ctid) FROM t GROUP BY a)",
        "a,v\ny,1.10\nz,2.0\n",
    ),
    (
        "a,n\nx,1\n",
        "INSERT INTO t VALUES (012, 9007199254740995), ('z', 9007199254740996)",
        "a,n\nx,1\n012,9007199254740995\nz,9007199254740996\n",
    ),
]
STACKED = "In\nitem,n\nrent,9\nfee,1\n\nOut\nitem,n\nroof,3\ngas,5\n"
STAFF = "\nStaff\nname,role,pay\nAda,cook,7\nBo,host,8\nCy,host,9\n"
FIRST = "In\nitem,n\nrent,9\nfee,1\n"
BESIDE = "a,n,,b,m\nx,1,,p,4\ny,2,,q,5\nz,3,,,\n"
LAID_OUT = [
    ("a,n\nx,1\n\ny,\nz,2\n", "UPDATE t SET n = 7", "a,n\nx,7\n\ny,7\nz,7\n"),
    *(
        (
            f"a,b,n\nx,p,1\n\ny\nz,q,{n}\nw,r,2\n",
            "DELETE FROM t WHERE b > 'p'",
            "a,b,n\nx,p,1\n\ny\n",
        )
        for n in ("", "tbc")
    ),
    ("a,n\nx,1\na,n\ny,2\n", "ALTER TABLE t RENAME n TO m", "a,m\nx,1\na,m\ny,2\n"),
    (STACKED, "DELETE FROM t WHERE section = 'Out' AND n > 4", STACKED.replace("gas,5\n", "")),
    (STACKED, "INSERT INTO t VALUES ('tip', 2, 'In')", STACKED.replace("1\n", "1\ntip,2\n")),
    (STACKED, "ALTER TABLE t DROP item", "In\nn\n9\n1\n\nOut\nn\n3\n5\n"),
    (FIRST + STAFF, "UPDATE t_staff SET pay = 1 WHERE pay > 8", FIRST + STAFF.replace("9", "1")),
    (FIRST + STAFF, "ALTER TABLE t ADD c", f"In\nitem,n,c\nrent,9,\nfee,1,\n{STAFF}"),
    (BESIDE, "DELETE FROM t WHERE n = 1", "a,n,,b,m\ny,2,,p,4\nz,3,,q,5\n"),
    (BESIDE, "INSERT INTO t_b VALUES ('r', 6)", BESIDE.replace("z,3,,,", "z,3,,r,6")),
    (BESIDE, "SELECT * FROM t ORDER BY n DESC", "a,n,,b,m\nz,3,,p,4\ny,2,,q,5\nx,1,,,\n"),
]
FIRMS = "firm,town,n\nAcme,Hull,10\nTotal,Paris,4\nZed,York,7\nTotal,,21\n"
GROUPS = "area,who,n\nN,a,2\nN,b,1\nSubtotal,,3\nS,c,7\nS,d,4\nSubtotal,,11\nTotal,,14\n"
SUMMED = "a,n\nx,1\ny,2\nz,6\nTotal,9\n"
TOTALLED = [
    (
        "a,n\nx,3\ny,4\nSubtotal,7\nPostage,2\nTotal,9\n",
        "INSERT INTO t VALUES ('z', 1)",
        "a,n\nx,3\ny,4\nz,1\nSubtotal,8\nPostage,2\nTotal,10\n",
    ),
    (
        "a,n\nx,1\nTotal,5\nz,2\nTotal,8\n",
        "UPDATE t SET n = n * 2",
        "a,n\nx,2\nTotal,10\nz,4\nTotal,16\n",
    ),
    ("a,n\nx,9\nTotal,5\nz,2\n", "UPDATE t SET n = n * 2", "a,n\nx,18\nTotal,10\nz,4\n"),
    (FIRMS, "UPDATE t SET n = 5 WHERE firm = 'Total'", FIRMS.replace("4", "5").replace("21", "22")),
    (SUMMED, "DELETE FROM t WHERE n < 6", "a,n\nz,6\nTotal,6\n"),
    (SUMMED, "INSERT INTO t SELECT 'Average', avg(n) FROM t", f"{SUMMED}Average,3\n"),
    (SUMMED, "INSERT INTO t SELECT 'Average n', avg(n) FROM t", f"{SUMMED}Average n,3\n"),
    (f"{SUMMED}Mean n,3\n", "DELETE FROM t WHERE n < 6", "a,n\nz,6\nTotal,6\nMean n,6\n"),
    ("a,n\nx,1\ny,2\nMean Girls,7\n", "DELETE FROM t WHERE n > 1", "a,n\nx,1\n"),
    (SUMMED, "INSERT INTO t VALUES ('Mean', avg(n))", f"{SUMMED}Mean,3\n"),
    (SUMMED, "INSERT INTO t VALUES ('Max', 1)", SUMMED.replace("Total,9", "Max,1\nTotal,10")),
    (f"{SUMMED}Average,3\n", "DELETE FROM t WHERE n = 2", "a,n\nx,1\nz,6\nTotal,7\nAverage,3.5\n"),
    (
        "a,n\nx,£900.00\ny,£50.50\nTotal,£950.50\n\nPrices with VAT\n",
        "UPDATE t SET n = n - 0.5",
        "a,n\nx,£899.50\ny,£50.00\nTotal,£949.50\n\nPrices with VAT\n",
    ),
    (
        GROUPS,
        "INSERT INTO t VALUES ('N', 'e', 5), ('W', 'f', 1)",
        GROUPS.replace("Subtotal,,3", "N,e,5\nSubtotal,,8").replace(
            "Total,,14", "W,f,1\nTotal,,20"
        ),
    ),
    (
        GROUPS,
        "UPDATE t SET n = 8 WHERE n = 7",
        GROUPS.replace("7", "8").replace("11", "12").replace("14", "15"),
    ),
    (
        GROUPS,
        "SELECT * FROM t ORDER BY n",
        GROUPS.replace("N,a,2\nN,b,1", "N,b,1\nN,a,2").replace("S,c,7\nS,d,4", "S,d,4\nS,c,7"),
    ),
    (
        "a,b,n\nx,p,1\ny,q,2\nTotal,,9\n",
        "UPDATE t SET n = 4 WHERE n = 1",
        "a,b,n\nx,p,4\ny,q,2\nTotal,,9\n",
    ),
    (
        "what,n\nOpening balance,10\nx,1\ny,2\nz,4\nClosing balance,17\n",
        "DELETE FROM t WHERE n = 2",
        "what,n\nOpening balance,10\nx,1\nz,4\nClosing balance,15\n",
    ),
]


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
            "item,cost\nTea,1\n'=A1,2\nTotal,3",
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
        *TYPED,
        *RESPELLED,
        *LAID_OUT,
        *TOTALLED,
    ],
)
def test_a_table_is_edited_as_it_is_saved(folder, old, sql, new):
    fill(folder, {"t.csv": old})
    assert use(folder, "edit_table", path="t.csv", sql=sql).status == "ok"
    assert contents(folder) == {"t.csv": new.encode()}


@pytest.mark.parametrize(
    "sql",
    [
        'ALTER TABLE t ADD COLUMN "Net price" AS price - tax',
        'ALTER TABLE t ADD COLUMN "Net price" DOUBLE; UPDATE t SET "Net price" = price - tax',
    ],
)
def test_a_computed_column_is_added_under_its_own_name(folder, sql):
    fill(folder, {"t.csv": "price,tax\n12,2\n6,1\n"})
    use(folder, "edit_table", path="t.csv", sql=sql)
    assert contents(folder) == {"t.csv": b"price,tax,Net price\n12,2,10\n6,1,5\n"}


REFUSED = {
    "UPDATE t SET n = 1 WHERE item = 'Pie'": "no_match",
    'UPDATE t SET n = 5 WHERE "gone" != 1': "bad_sql",
    "UPDATE t SET n = item + 1": "bad_sql",
    "UPDATE t SET n = n / 0": "bad_value",
    "UPDATE t SET n = [1, 2]": "bad_value",
    "UPDATE t SET day = '2026-02-30'": "bad_value",
    "INSERT INTO t VALUES ('Pie', NULL, 1, NULL, 'more')": "bad_value",
    "INSERT INTO t (n, n) VALUES (1, 2)": "bad_value",
    "UPDATE t SET n = v FROM (VALUES (3), (4)) AS new(v)": "bad_value",
    "DELETE FROM t WHERE weight > '10'": "bad_sql",
    "SELECT * FROM t WHERE n > 1 ORDER BY n": "bad_sql",
    "ALTER TABLE t ADD COLUMN Net price REAL": "bad_sql",
    "ALTER TABLE t ADD COLUMN note TEXT AFTER item": "bad_sql",
    "UPDATE t SET item = to_char(n, '000')": "bad_sql",
    "UPDATE other SET n = 1": "bad_sql",
    "UPDATE t SET item = (SELECT content FROM read_text('t.csv'))": "not_allowed",
    "UPDATE t SET item = (SELECT max(t1) FROM main.__AFTER)": "bad_sql",
    "COPY t TO 'out.csv'": "bad_sql",
    "UPDATE t SET n = 3; SET enable_external_access = true": "bad_sql",
    "ATTACH 'other.db' AS other": "bad_sql",
    "DROP TABLE t": "bad_sql",
}


@pytest.mark.slow
def test_what_would_go_wrong_is_refused(folder):
    fill(folder, before := {"t.csv": b"item,day,n,weight\nTea,03/04/2026,2,5 kg\nBun,,1,12 kg\n"})
    codes = {sql: use(folder, "edit_table", path="t.csv", sql=sql).error_code for sql in REFUSED}
    assert codes == REFUSED
    assert contents(folder) == before


@pytest.mark.parametrize("seed", range(8))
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


@pytest.mark.parametrize(
    ("sql", "asks"),
    [
        ("DELETE FROM t WHERE month(day) = 1", True),
        ("UPDATE t SET day = '2026-05-06' WHERE n = 1", True),
        ("UPDATE t SET day = '2026-05-05' WHERE n = 1", False),
        ("UPDATE t SET n = 5 WHERE year(day) = 2026", False),
        ("SELECT * FROM t ORDER BY day DESC", False),
    ],
)
def test_an_ambiguous_table_asks_only_if_the_effect_depends_on_it(folder, sql, asks):
    fill(folder, before := {"t.csv": b"day,n\n01/02/2026,1\n01/03/2026,2\n"})
    steps = [call("edit_table", path="t.csv", sql=sql), answer()]
    result, _ = play(folder, steps)
    assert (result.status, contents(folder) == before) == ("needs_human" if asks else "done", asks)
    if asks:
        assert "day-first" in result.reason
        play(folder, steps, readings=["month-first"], approver=yes)
        assert contents(folder) != before


def test_the_answer_says_what_was_rounded_replaced_or_passed_over(folder):
    fill(folder, {"t.csv": f"{PRICES}\nDraft\n"})
    result = use(folder, "edit_table", path="t.csv", sql="UPDATE t SET n = coalesce(n / 3, 0)")
    assert all(word in result.content for word in ("rounded", "'waived'", "footnote: Draft"))


@pytest.mark.parametrize("value", ["middle", "replace(name, 'old', '')"])
def test_emptying_a_filled_cell_by_a_computed_value_asks(folder, value):
    fill(folder, {"t.csv": NAMES})
    steps = [call("edit_table", path="t.csv", sql=f"UPDATE t SET name = {value}"), answer()]
    result, _ = play(folder, steps)
    assert result.status == "needs_human" and "empties 1 filled cell of name" in result.reason


def test_values_may_come_from_another_table(folder):
    fill(folder, {"t.csv": "item,cost\nTea,1.00\nPie,2.00\n", "new.csv": "item;cost\nPie;2,5\n"})
    sql = "UPDATE t SET cost = new.cost FROM new WHERE new.item = t.item"
    use(folder, "edit_table", path="t.csv", sql=sql)
    assert contents(folder)["t.csv"] == b"item,cost\nTea,1.00\nPie,2.50\n"


def test_edits_of_one_batch_see_each_other(folder):
    fill(folder, {"t.csv": SUMMED})
    statements = ["INSERT INTO t VALUES ('w', 1)", "UPDATE t SET n = n + 4 WHERE a = 'w'"]
    calls = [{"tool_name": "edit_table", "input": {"path": "t.csv", "sql": s}} for s in statements]
    use(folder, "change_files", calls=calls)
    assert contents(folder) == {"t.csv": SUMMED.replace("Total,9", "w,5\nTotal,14").encode()}


def test_secrets_are_neither_shown_nor_spread(folder):
    fill(folder, {"t.csv": "name,password,n\nAda,hunter2x,1\nBo,swordfish9,2\n"})
    copied = use(folder, "edit_table", path="t.csv", sql="UPDATE t SET name = password")
    steps = [call("edit_table", path="t.csv", sql="DELETE FROM t"), answer()]
    result, _ = play(folder, steps)
    assert copied.error_code == "not_allowed" and "removes every row" in result.reason
    assert "hunter" not in repr(result)


def test_a_file_that_is_read_in_bulk_is_edited_by_its_real_lines(folder, monkeypatch):
    monkeypatch.setattr(large_csv, "LEAST_BYTES", 0)
    fill(folder, {"t.csv": "a,n\nx,1\n\ny,2\nz,4\n"})
    use(folder, "edit_table", path="t.csv", sql="UPDATE t SET n = 5 WHERE a = 'y'")
    assert contents(folder) == {"t.csv": b"a,n\nx,1\n\ny,5\nz,4\n"}


def test_a_guessed_encoding_is_named(folder):
    fill(folder, {"t.csv": "city,n\nČáslav,3\nBrno,4\n".encode("cp1250")})
    assert "Windows-125" in ask(folder, "SELECT * FROM t")
    assert "Windows-125" in str(use(folder, "edit_table", path="t.csv", sql="UPDATE t SET n = 1"))
