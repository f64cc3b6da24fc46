"""What is saved or drawn from a table has all that the table had."""

import csv
import io
import json
import random
import re

import duckdb
import openpyxl
import pytest

from onbelay import Agent, ScriptedModel
from tests.scripts import answer, call, contents, fill, play, use
from tests.tools.tables.test_tables import ask, read


def saved(folder, sql):
    (folder / "out.csv").unlink(missing_ok=True)
    result = use(folder, "save_query", sql=sql, path="out.csv")
    assert result.status == "ok", result.message
    return (folder / "out.csv").read_bytes().decode()


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_a_time_in_utc_keeps_its_zone_beside_others_in_a_workbook(folder):
    times = ["2026-03-01T10:00Z", "2026-03-01T10:00+01:00"]
    fill(folder, {"t.csv": "\n".join(["sent", *times])})
    use(folder, "save_query", sql="FROM t", path="out.xlsx")
    sheet = openpyxl.load_workbook(folder / "out.xlsx").active
    assert [cell.value for cell in sheet["A"]][1:] == times


def test_every_digit_is_saved(folder):
    fill(folder, {"t.csv": "a,b,c\n0.000012345678,12345678901234567,0.12345678901234567\n"})
    assert saved(folder, "FROM t") == (folder / "t.csv").read_text()
    assert saved(folder, "SELECT a * 2 AS a, b + 1 AS b FROM t") == (
        "a,b\n0.000024691356,12345678901234568\n"
    )
    duckdb.sql(f"COPY (SELECT 1 / 3 AS a, 1e-9::DOUBLE AS b) TO '{folder}/p.parquet'")
    assert saved(folder, "FROM p") == "a,b\n0.3333333333333333,0.000000001\n"
    book = openpyxl.Workbook()
    for row in [["a", "b"], [0.000012345678, 1234567.891234]]:
        book.active.append(row)
    book.save(folder / "x.xlsx")
    assert saved(folder, "FROM x") == "a,b\n0.000012345678,1234567.891234\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t",
        "SELECT who, fee, seen FROM t WHERE id > 0 ORDER BY id",
        "SELECT DISTINCT who, fee, seen FROM (FROM t) ORDER BY seen",
        "SELECT a.who, b.fee, a.seen FROM t a JOIN t b USING (id) ORDER BY id",
        "FROM t WHERE id < 3 UNION ALL FROM t WHERE id >= 3",
    ],
)
def test_a_saved_row_is_the_row_of_its_source(folder, sql):
    source = [
        ["id", "who", "fee", "seen"],
        ["1", "@ann", "€20", "2026-03-01T09:00:00-05:00"],
        ["2", "=1+1", "waived", "2026-03-02T09:00:00-05:00"],
        ["3", "Bo", "€1,200.50", "2026-03-03T09:00:00-05:00"],
    ]
    fill(folder, {"t.csv": "\n".join(",".join(f'"{cell}"' for cell in row) for row in source)})
    source[2][1] = "'=1+1"
    assert [row[-3:] for row in cells(saved(folder, sql))] == [row[1:] for row in source]
    assert ask(folder, "SELECT who FROM out") == "who\n@ann\n=1+1\nBo"


def test_groups_and_rarer_forms_of_query_are_saved_too(folder):
    fill(folder, {"t.csv": "id,fee,seen\n1,€20,2026-03-01T09:00-05:00", "u.csv": "id\n2"})
    grouped = "SELECT fee, max(seen) AS seen FROM t GROUP BY fee"
    assert saved(folder, grouped) == "fee,seen\n€20,2026-03-01T09:00-05:00\n"
    assert saved(folder, "SELECT id FROM t EXCEPT SELECT id FROM u") == "id\n1\n"


@pytest.mark.slow
def test_spellings_that_would_change_their_meaning_together_are_made_plain(folder):
    british, american = (
        "25/01/2026;1,50 €\n01/02/2026;2.000 €",
        "01/25/2026;€3.25\n01/02/2026;€2.000",
    )
    fill(folder, {"m/a.csv": f"d;n\n{british}", "m/b.csv": f"d;n\n{american}"})
    for condition in ("true", "n <> 1.5"):
        saved(folder, sql := f"SELECT d, n FROM m WHERE {condition}")
        assert ask(folder, "FROM out") == ask(folder, sql)


COLUMNS = [
    lambda r: str(r.randint(-999, 10**17)),
    lambda r: f"{r.uniform(-1, 1):.{r.randint(4, 17)}f}",
    lambda r: r.choice(
        [f"{r.choice('$€¥')}{r.randint(1, 99999):,}.{r.randint(10, 99)}"] * 9 + ["n/a"]
    ),
    lambda r: f"{r.randint(1, 999)}.{r.randint(100, 999)}",
    lambda r: f"{r.randint(1, 99)}%",
    lambda r: f"0{r.randint(1000, 9999)}",
    lambda r: f"{r.randint(1, 12):02}/{r.randint(1, 12):02}/2026",
    lambda r: f"{r.randint(1, 28)} March 2026",
    lambda r: (
        f"2026-04-0{r.randint(1, 9)}T0{r.randint(0, 9)}:30{r.choice(['Z', '+02:00', '-05:00'])}"
    ),
    lambda r: r.choice(["TRUE", "false"]),
    lambda r: r.choice(
        [
            "=A1",
            "@ann",
            "@SUM(1)",
            "+x",
            "-y",
            "'quoted",
            "'=z",
            'a "b", c',
            "two\nlines",
            "é中",
            "",
        ]
    ),
]


@pytest.mark.parametrize("seed", range(15))
def test_any_table_that_is_saved_unchanged_reads_back_equal(folder, seed):
    chance = random.Random(seed)
    columns = [lambda r: f"k{r.random()}", *chance.sample(COLUMNS, 5)]
    rows = [[f"c{i}" for i in range(6)]]
    rows += [[make(chance) for make in columns] for _ in range(chance.randint(2, 12))]
    csv.writer(text := io.StringIO(), delimiter=chance.choice(",;\t")).writerows(rows)
    fill(folder, {"t.csv": text.getvalue()})
    readings = [chance.choice(["decimal-point", "decimal-comma"]), "day-first"]
    agent = Agent(ScriptedModel([]), workspace=folder, readings=readings)

    def run(tool, **given):
        result = agent.call(tool, given).result()
        assert result.status == "done", result.reason
        return re.sub(r"\n\[.*", "", result.answer)

    run("save_query", sql="FROM t", path="u.csv")
    run("save_query", sql="FROM u", path="v.csv")
    assert run("query_database", sql="FROM u") == run("query_database", sql="FROM t")
    assert contents(folder)["v.csv"] == contents(folder)["u.csv"]
    written = cells(contents(folder)["u.csv"].decode())
    assert not any(cell.startswith(("=", "@SUM")) for row in written for cell in row)

    def bare(table):
        return [[cell.lstrip("'") for cell in row] for row in table]

    assert bare(written) == bare(rows)


@pytest.mark.slow
def test_a_chart_has_every_series_every_row_and_gaps(folder, monkeypatch):
    from onbelay.tools.builtin import data

    drawn, picture = [], data.render_chart
    monkeypatch.setattr(data, "render_chart", lambda c, form: drawn.append(c) or picture(c, form))
    days = "day,sales,rate\n2026-01-01,90000,0.5\n2026-01-02,,0.6\n2026-01-03,70000,0.7"
    fill(folder, {"t.csv": days, "big.csv": "k,n\n" + "a,1\n" * 100_500 + "z,7\n"})
    for table in ("t", "big"):
        assert use(folder, "draw_chart", sql=f"FROM {table}", path=f"{table}.svg").status == "ok"
    assert [(s.name, len(s.values)) for s in drawn[0].series] == [("sales", 2), ("rate", 3)]
    assert len(drawn[0].points) == 3 and b">rate<" in contents(folder)["t.svg"]
    assert drawn[1].series[0].values == {"a": 100_500, "z": 7}
    assert "n: sum 100507" in ask(folder, "FROM big")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["Żółć Łódź", "Kraków Główny", "Gdańsk Śródmieście"]),
        ("cp1250", ["Jiří Dvořák", "Žižkov náměstí", "České Budějovice"]),
        ("cp1251", ["Москва", "Иван Петров", "Санкт-Петербург"]),
        ("cp1253", ["Αθήνα", "Γιώργος Παπαδόπουλος", "Θεσσαλονίκη"]),
        ("cp949", ["서울특별시", "김철수", "부산광역시"]),
        ("big5", ["臺北市", "王小明", "高雄市鼓山區"]),
        ("gbk", ["北京市", "王小明", "上海市浦东新区"]),
        ("cp932", ["東京都", "やまだ太郎", "大阪府"]),
        *(
            ("cp1252", [word])
            for word in ("tea £3", "Café", "naïve", "Noël", "½ cup", "à la carte")
        ),
        ("cp1252", ["5 µm ± 2"]),
        ("cp1252", ["Müller", "Café", "Señor €5"]),
    ],
)
def test_legacy_encodings_are_read_rightly(folder, encoding, words):
    text = "\n".join(["name,n", *(f"{word},{n}" for n, word in enumerate(words))])
    assert read(folder, text.encode(encoding)).partition("\n[t.csv: It fits several")[0] == text
    assert use(folder, "read_file", path="t.csv").content.partition("\n[It fits")[0] == text


def test_the_copy_of_a_table_goes_with_it(folder, home):
    fill(folder, {"a.csv": "n\n1", "b.json": json.dumps([{"n": 1}])})
    ask(folder, "FROM a, b")
    assert len([*(home / "tables").iterdir()]) == 2
    use(folder, "delete_files", pattern="a.csv")
    assert len([*(home / "tables").iterdir()]) == 1
    (folder / "b.json").unlink()
    play(folder.parent / "work", [call("list_files"), answer()])
    assert not [*(home / "tables").iterdir()]


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ("* EXCLUDE (file)", "Boat name,Length m"),
        ("length_m, boat_name", "Length m,Boat name"),
        ("boat_name AS boat_name, length_m * 2 AS twice", "boat_name,twice"),
    ],
)
def test_files_that_are_read_as_one_table_are_saved_with_their_own_header(folder, columns, header):
    fill(folder, {f"boats/{n}.csv": f"Boat name,Length m\nTern {n},{n}\n" for n in (1, 2)})
    assert saved(folder, f"SELECT {columns} FROM boats").partition("\n")[0] == header


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT * FROM lambs WHERE kg > (SELECT avg(kg) FROM lambs)",
            "1 of the 3 rows of lambs.csv",
        ),
        ("SELECT tag, sum(kg) OVER () FROM Lambs ORDER BY kg", "all 3 rows of lambs.csv"),
        (
            "WITH lambs2 AS (FROM lambs) SELECT DISTINCT pen FROM lambs2",
            "2 of the 3 rows of lambs.csv",
        ),
        ("FROM lambs WHERE tag IN (SELECT tag FROM 'old/a.csv')", "1 of the 3 rows of lambs.csv"),
        ("FROM 'old/*.csv' WHERE kg > 5", "1 of the 2 rows of old/a.csv, old/b.csv"),
        (
            "FROM lambs WHERE kg > 9 UNION ALL FROM 'old/b.csv'",
            "2 of the 4 rows of lambs.csv, old/b.csv",
        ),
        ("SELECT pen, count(*) FROM lambs GROUP BY pen", "2 rows"),
        ("SELECT mean(kg) FROM lambs", "1 row"),
        ("FROM (SELECT max(kg) FROM lambs)", "1 row"),
        ("FROM lambs JOIN 'old/a.csv' USING (tag)", "1 row"),
        ("SELECT 1", "1 row"),
    ],
)
def test_a_saved_selection_says_how_many_rows_were_kept(folder, sql, rows):
    files = {"lambs": "a,x,4\nb,x,5\nc,y,12", "old/a": "a,x,3", "old/b": "d,y,8"}
    fill(folder, {f"{name}.csv": f"tag,pen,kg\n{text}\n" for name, text in files.items()})
    assert use(folder, "save_query", sql=sql, path="o.csv").content == f"Saved {rows} to o.csv."
