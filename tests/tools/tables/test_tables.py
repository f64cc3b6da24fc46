import json
import os
import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import openpyxl
import pytest
import xlsxwriter

from onbelay import Agent
from onbelay.tools.tables.converting import cache
from tests.scripts import Recorder, answer, call, contents, fill, play, use

ROWS = [("2026-01-05", "Café", 1234.5), ("2026-01-20", "Bar", -20.25), ("2026-02-03", "Café", 7)]
CLEAN = "day,shop,amount\n2026-01-05,Café,1234.5\n2026-01-20,Bar,-20.25\n2026-02-03,Café,7"
SEMICOLONS = CLEAN.replace(",", ";")
TOTAL = "\n[t.csv: Its total row is left out.]"


def ask(folder, sql):
    result = use(folder, "query_database", sql=sql)
    return result.content if result.status == "ok" else f"{result.error_code}: {result.message}"


def read(folder, content, sql="SELECT * FROM t"):
    fill(folder, {"t.csv": content})
    return ask(folder, sql)


def respelled(text=CLEAN, days=None, amounts=None):
    lines = text.split("\n")
    separator = ";" if ";" in lines[0] else ","
    for index, (day, shop, amount) in enumerate(ROWS):
        cells = [days[index] if days else day, shop, amounts[index] if amounts else amount]
        lines[index + 1] = separator.join(f'"{cell}"' for cell in cells)
    return "\n".join(lines)


SAME = [
    *(SEMICOLONS, CLEAN.replace(",", "\t"), CLEAN.replace(",", "|"), "sep=;\n" + SEMICOLONS),
    *(CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.replace(",", " , ")),
    *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    *(CLEAN.replace("\n", "\n\n,,\n"), CLEAN.replace("\n", ",,\n"), "\n\n" + CLEAN),
    *("Takings, 2026\n\n" + SEMICOLONS, "Takings,,\n,,\n" + CLEAN, "# Takings\n" + CLEAN),
    CLEAN.replace("\n2026-02", "\nday,shop,amount\n2026-02"),
    SEMICOLONS.replace(".", ","),
    respelled(amounts=["$1,234.50", "($20.25)", "$7.00"]),
    respelled(SEMICOLONS, amounts=["1.234,50 €", "−20,25 €", "7 €"]),
    respelled(amounts=["1\u00a0234,5", "20,25-", "7"]),
    respelled(amounts=["CHF 1'234.50", "CHF -20.25", "7"]),
    respelled(amounts=["1.2345E+03", "-20,25", "+7"]),
    respelled(days=["05/01/2026", "20/01/2026", "03/02/2026"]),
    respelled(days=["1/5/26", "1/20/26", "2/3/26"]),
    respelled(days=["05.01.2026", "20.01.2026", "2026-02-03"]),
    respelled(days=["5-Jan-26", "January 20th, 2026", "Tue, 3 Feb 2026"]),
    respelled(days=["2026年1月5日", "2026/1/20", "2026-02-03 00:00:00"]),
]


@pytest.mark.parametrize("content", SAME)
def test_a_table_as_people_save_it_reads_as_the_clean_one(folder, content):
    assert read(folder, content).partition("\n[t.csv: It fits several encodings")[0] == CLEAN


@pytest.mark.parametrize(
    "row", ["Total,,1221.25", ",TOTAL:,1221.25", ",,1221.25", 'Total 2026,,"1,221.25"']
)
def test_a_total_row_is_left_out(folder, row):
    assert read(folder, f"{CLEAN}\n\n{row}\n") == CLEAN + TOTAL


def test_subtotals_and_footnotes_are_left_out(folder):
    text = "who,n\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nGrand total,12\nMade by the till\n"
    result = read(folder, text, "SELECT sum(n) AS n FROM t")
    assert result.startswith("n\n12\n") and "footnote: Made by the till" in result


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ("a,10/b,20/North Total,30/c,5/d,6/South Total,11/Grand Total,41", "41"),
        ("Jan,10/Feb,20/Total Q1,30/Apr,5/May,6/Total Q2,11", "41"),
        ("Total,30/a,10/b,20", "30"),
        ("a,10.33/" * 5 + "Total sales,51.67", "51.65"),
        ("N,5/S,7/All,12", "12"),
        ("N,5/S,7/Gesamtergebnis,12", "12"),
        ("N,5/S,7/Total amount,12/Count,2", "12"),
        ("a,10/b,20/Total,30/Average,15", "30"),
        ("a,5/b,7/,12/c,1/d,2/,3", "15"),
        ("a,1/,2/,3/b,4/,9", "19"),
        ("Total Energies,5/a,7/b,1/Total,13", "13"),
        ("Ada,5/Bo,7/Max,3", "15"),
        ("Ada,5/Bo,7/Carl,", "12"),
    ],
)
def test_only_totals_and_statistics_are_left_out(folder, rows, total):
    result = read(folder, "who,n\n" + rows.replace("/", "\n"), "SELECT sum(n) AS n FROM t")
    assert result.split("\n")[1] == total
    assert "footnote" not in result


def test_a_total_is_told_by_its_label_and_not_by_one_lucky_sum(folder):
    sql = "SELECT sum(n) AS n FROM t"
    assert read(folder, "no,who,n\n1,a,10\n2,b,20\n3,Total,30", sql) == "n\n30" + TOTAL
    assert read(folder, "ref,item,qty,n\nA1,x,1,10\nA2,y,1,25\n,z,2,99", sql) == "n\n134"


@pytest.mark.parametrize("title", ["Sales, March 2026", "Account,Main\nOwner,Bob"])
def test_a_title_as_wide_as_the_table_is_no_header(folder, title):
    assert read(folder, f"{title}\n\nitem,n\na,1\nb,2").startswith("item,n\na,1\nb,2\n[")


def test_merged_labels_and_formulas_without_a_value(folder):
    book = openpyxl.Workbook()
    for row in [["region", "n"], ["N", 2], [None, 3], ["S", 4], ["S", "=1+1"]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(folder / "t.xlsx")
    assert "\nN,2\nS,2" in ask(folder, "SELECT region, count(*) FROM t GROUP BY 1 ORDER BY 1")
    assert ask(folder, "SELECT sum(n) FROM t").endswith("\n11")
    book.active["B5"] = "=MY_MACRO(1)"
    book.save(folder / "t.xlsx")
    assert "formulas that were never calculated" in ask(folder, "SELECT sum(n) FROM t")


def test_the_zero_that_a_library_stores_for_a_formula_is_not_its_value(folder):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        page = book.add_worksheet()
        rows = [["item", "n", "twice"], ["a", 2, "=B2*2"], ["b", 0, "=B3*2"], ["c", 5, "=B4*2"]]
        for number, row in enumerate(rows):
            page.write_row(number, 0, row)
    assert ask(folder, "SELECT sum(twice) FROM t").endswith("\n14")
    use(folder, "edit_table", path="t.xlsx", sql="UPDATE t SET n = 3 WHERE twice = 4")
    assert ask(folder, "SELECT sum(twice) FROM t").endswith("\n16")


def test_files_that_are_read_as_one_say_how_they_differ(folder):
    fill(folder, {"w/a.csv": "a,n\nx,$9", "w/old/b.csv": "a,n\ny,¥1000", "w/c.csv": "a,m\nz,1"})
    result = ask(folder, "SELECT sum(n) FROM w")
    assert all(part in result for part in ("\n$9\n¥1000\n", "no column n in w/c.csv"))


def test_a_number_in_json_is_not_respelled(folder):
    fill(folder, {"t.json": '[{"v": 1.234}, {"v": "2,5"}]'})
    assert ask(folder, "FROM t") == "v\n1.234\n2.5"
    fill(folder, {"t.json": '[{"v": 1.5}, {"v": NaN}]'})
    assert ask(folder, "SELECT sum(v) AS v FROM t") == "v\n1.5"


def test_logs_and_forms_are_tables(folder):
    fill(
        folder,
        {"app.log": "2026-01-05 10:00:00 ERROR [db] slow ms=70\nINFO [db] ok ms=5"},
    )
    fill(folder, {f"bills/{n}.txt": f"Customer: C{n}\nTotal: ${n}.50" for n in (1, 2, 3)})
    assert ask(folder, "SELECT source, ms FROM app WHERE level = 'error'") == "source,ms\ndb,70"
    assert ask(folder, "SELECT sum(total) AS n FROM bills; SELECT 1 AS m") == "n\n7.5\nm\n1"


def test_a_saved_query_holds_no_formula_and_spares_its_source(folder):
    fill(folder, {"t.csv": "a,n\n=1+1,-2\nx,3"})
    assert use(folder, "save_query", sql="FROM t", path="t.csv").status == "error"
    assert "formula" in use(folder, "save_query", sql="FROM t", path="u.csv").content
    assert contents(folder)["u.csv"] == b"a,n\n'=1+1,-2\nx,3\n"


def test_a_customer_called_total_stays(folder):
    text = "who,town,n\nAcme,Lyon,5\nTotal,Paris,5\nTotal Energies,Pau,7\nBolt,Nice,1\n"
    assert read(folder, text) == text.strip()


@pytest.mark.parametrize(
    ("content", "rows", "note"),
    [
        ("d,n\n13/02/26,1\n02/13/26,2\n1/2/26,3", "13/02/26,1", "mixes day-first"),
        ("a,n\nx,9 kg\ny,100 kg", "x,9 kg", "does not sort"),
        ("a,n\nx,5\ny,inf\nz,６\nw,7", "y,\nz,6", "'inf' is no number"),
        ("a,n\n,kg\nx,5\ny,6", "a,n\nx,5", "gives units"),
        ("a,n\nx,5\ny,6\nz,#DIV/0!", "z,\n", "counts as empty"),
        ("a,n\nx,5%\ny,6%", "x,5\ny,6", "percent"),
        ("a,n\nx,5\ny,6\nz,tbd\nw,N/A", "z,\nw,", "'tbd' is no number"),
        ("a,n\nx,5\ny,6\nz,about 7", "z,about 7", "stays text"),
        ("x,5\ny,6", "column1,column2\nx,5", "no header row"),
        ("a,b,n\nx,y,1\nz,w", "z,w,", "Row 3 lacks"),
        ("a,b,n\nx,y,1\nz,w,2\nTotal,,9", "z,w,2\n[", "does not match the sum"),
    ],
)
def test_what_is_unusual_is_said(folder, content, rows, note):
    result = read(folder, content)
    assert rows in result and note in result


@pytest.mark.parametrize(
    "text",
    [
        "zip,n\n01234,1\n98765,2",
        "version,n\n1.2.10,1\n1.3.11,2",
        "version,n\n1.10,1\n1.1,2",
        "a,kg\nx,1.234\ny,2.125",
        "a,2025,2026\nx,1,2",
        "a,b\nNA,-\nEU,x",
        "name\nAda\nBo",
        'a,b\n"x\ny",2',
    ],
)
def test_what_only_looks_odd_is_left_alone(folder, text):
    assert read(folder, text) == text


def test_one_odd_value_far_down_is_noticed(folder):
    text = "a,n\n" + "x,1\n" * 30000 + 'y,"1,000.5"\n'
    assert read(folder, text, "SELECT sum(n) AS n FROM t") == "n\n31000.5"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "a,n\nx,1\ny,2\nz,3,4\n", "row 4 has 3 cells"),
        ("t.csv", 'a,n\nx,1\n"y,2\nz,3\n', "row 3 has a quote"),
        ("t.csv", "\n", "empty"),
        ("t.csv", b"PK\3\4\0\0\0\0\1\2\3", "binary"),
        *(
            (f"t.{suffix}", "{not this" * 20, "cannot be read")
            for suffix in ("xlsx", "parquet", "db", "json")
        ),
    ],
)
def test_a_broken_file_names_the_cause(folder, name, content, cause):
    fill(folder, {name: content})
    result = ask(folder, "SELECT * FROM t")
    assert result.startswith(f"unreadable: {name}") and cause in result


@pytest.mark.slow
def test_every_format_and_sheet_is_a_table(folder):
    records = [dict(zip(["day", "shop", "amount"], row, strict=True)) for row in ROWS]
    fill(folder, {"a/data.csv": CLEAN, "b/data.csv": "n\n1", "j.json": json.dumps(records)})
    fill(folder, {"w.json": json.dumps({"count": 3, "items": records}).encode("utf-16")})
    fill(folder, {"l.jsonl": "\n".join(map(json.dumps, records))})
    duckdb.sql(f"COPY (FROM '{folder}/j.json') TO '{folder}/p.parquet'")
    book = openpyxl.Workbook()
    for name in ("Jan", "Feb 2", "Mar"):
        sheet = book.create_sheet(name)
        for row in [["Takings"], [], ["day", "shop", "amount"]]:
            sheet.append(row)
        for day, *rest in ROWS:
            sheet.append([date.fromisoformat(day), *rest])
    book.save(folder / "Book 1.xlsx")
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE takings (day, shop, amount)")
        database.executemany("INSERT INTO takings VALUES (?, ?, ?)", ROWS)
    before = contents(folder)
    names = ["a_data", "'a/data.csv'", "a/data.csv", "read_csv('a/data.csv')", "j", "w", "l", "p"]
    for name in [*names, "book_1_jan", '"Book 1"."Feb 2"', "mar", "takings", "shop.takings"]:
        assert ask(folder, f"SELECT * FROM {name}") == CLEAN, name
    assert ask(folder, "FROM b_data") == "n\n1"
    assert "a_data, b_data" in ask(folder, "FROM data")
    assert "book_1_jan, book_1_feb_2, book_1_mar" in ask(folder, "FROM book_1")
    assert contents(folder) == before


def test_a_folder_or_pattern_is_one_table(folder):
    fill(folder, {"days/1.csv": "a,N\nx,1", "days/2.csv": "n;a\n2,5;y"})
    for name in ("days", "'days/*.csv'"):
        result = ask(folder, f"SELECT a, n, file FROM {name} ORDER BY n")
        assert result == "a,n,file\nx,1,days/1.csv\ny,2.5,days/2.csv"


def test_a_repair_that_changes_the_meaning_is_noted(folder):
    fill(folder, {"t.csv": "region,n\nNorth,2\nnorth,3\n"})
    taken = "[There is no column \"NORTH\", so that was taken for the text 'NORTH'.]"
    assert ask(folder, 'SELECT sum(n) AS s FROM t WHERE region = "NORTH"') == f"s\n5\n{taken}"
    assert "s\n5\n[The ORDER BY was left out" in ask(folder, "SELECT sum(n) s FROM t ORDER BY n")
    edit = use(folder, "edit_table", path="t.csv", sql='UPDATE t SET n = 1 WHERE region = "NORTH"')
    assert taken in edit.content


@pytest.mark.parametrize("price", ["5", "€5"])  # with two currencies, the query is traced
def test_an_alias_may_be_another_spelling_of_a_column(folder, price):
    fill(folder, {"t.csv": f"Staff no,pay\n7,$1\n9,{price}\n"})
    sql = 'SELECT -"Staff no" AS staff_no FROM t ORDER BY staff_no'
    assert ask(folder, sql) == "staff_no\n-9\n-7"
    assert ask(folder, f"SELECT min(staff_no) AS staff_no FROM ({sql})") == "staff_no\n-9"


@pytest.mark.parametrize(
    ("condition", "codes"),
    [
        ("code LIKE 'ab%'", ["ab2"]),
        ("code NOT LIKE 'ab%'", ["AB1"]),
        ("code NOT LIKE 'ab%' ESCAPE '!'", ["AB1"]),
        ("'ab1 ab2' LIKE '%' || code || '%'", ["ab2"]),
        ("code ILIKE 'ab%'", ["AB1", "ab2"]),
        ("code COLLATE NOCASE LIKE 'ab%'", ["AB1", "ab2"]),
        ("code IN ('ab1')", ["AB1"]),
    ],
)
def test_like_minds_case_in_queries_and_edits(folder, condition, codes):
    fill(folder, {"t.csv": "code,n\nAB1,1\nab2,1\n"})
    assert ask(folder, f"SELECT code FROM t WHERE {condition}").split()[1:] == codes
    use(folder, "edit_table", path="t.csv", sql=f"UPDATE t SET n = 2 WHERE {condition}")
    assert ask(folder, "SELECT code FROM t WHERE n = 2").split()[1:] == codes


@pytest.mark.slow
def test_slips_are_forgiven_and_errors_say_what_there_is(folder):
    fill(folder, {"t.csv": " Unit Price ,Region,Day\n2,North,2026-01-05\n3,north,2026-02-05\n"})
    for price in ("unit_price", "t.UnitPrice", "`Unit Price`"):
        assert ask(folder, f"SELECT sum({price}) AS s FROM T WHERE region = 'NORTH';") == "s\n5"
    assert ask(folder, "SELECT count(*) AS n FROM t WHERE day LIKE '2026-01%'") == "n\n1"
    assert "t has: unit_price, region, day" in ask(folder, "SELECT cost FROM t")
    assert "t(unit_price" in ask(folder, "SELECT * FROM nothing")
    assert "t(unit_price" in ask(folder, "SHOW TABLES")
    assert "2026-01-05 to 2026-02-05" in ask(folder, "SELECT * FROM t WHERE day > '2027-01-01'")
    assert "DATE" in ask(folder, "DESCRIBE t") and ask(folder, "SELECT now()").startswith("now")


@pytest.mark.parametrize(
    "sql",
    [
        *("DELETE FROM t", "COPY t TO '{work}/x.csv'", "SELECT 1; DROP VIEW t", "INSTALL httpfs"),
        *("WITH a AS (COPY t TO '{work}/x.csv') SELECT 1", "ATTACH '{work}/x.db'"),
        *("FROM '{out}'", "FROM read_csv('{out}')", "FROM read_text('{out}')", "FROM '../o.csv'"),
        *("FROM link", "FROM credentials", "FROM 'credentials.json'", "FROM glob('{work}/../*')"),
        *("FROM query('FROM ''{out}''')", "SET enable_external_access = true", "FROM '../*.csv'"),
    ],
)
def test_sql_can_only_read_the_workspace(folder, sql):
    fill(folder, {"t.csv": CLEAN, "../o.csv": "a\nsesame", "credentials.json": '{"a": "sesame"}'})
    (folder / "link.csv").symlink_to(folder.parent / "o.csv")
    before = contents(folder)
    result = use(folder, "query_database", sql=sql.format(work=folder, out=folder.parent / "o.csv"))
    assert result.status == "error" and "sesame" not in result.message
    assert contents(folder) == before


def test_a_file_is_parsed_once_until_it_changes(folder, monkeypatch, home):
    parsed, convert = [], cache.convert
    monkeypatch.setattr(cache, "convert", lambda *given: parsed.append(1) or convert(*given))
    assert read(folder, "n\n1") == "n\n1" and ask(folder, "SELECT n + 1 AS m FROM t") == "m\n2"
    assert len(parsed) == 1
    assert read(folder, "n\n22") == "n\n22" and len(os.listdir(home / "tables")) == 1  # noqa: PTH208


def test_the_overview_shows_tables_and_columns(folder):
    fill(folder, {"t.csv": SEMICOLONS, "broken.xlsx": "no", "settings.json": '{"a": 1}'})
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("How much?")
    tables = [line for line in model.prompt().split("SQL tables:")[1].split("\n") if "(" in line]
    assert tables == ["t(day DATE, shop e.g. 'Bar' or 'Café', amount): 3 rows in t.csv"]


def test_a_long_result_comes_with_facts_about_all_of_it(folder):
    rows = [f"{n},{'ab'[n % 2]},{10 + n % 5}" for n in range(2000)]
    result = read(folder, "\n".join(["id,kind,amount", *rows, "7,b,12", "2000,a,900"]))
    assert "amount: sum 24912, median 12, min 10, max 900" in result
    assert "7,b,12 (duplicate)\n2000,a,900 (very high amount)" in result
    assert "amount by kind: a 12900, b 12012" in result


@pytest.mark.slow
def test_charts_and_reports(folder):
    fill(folder, {"t.csv": CLEAN.replace("Bar", "$\\x$")})
    actions = [
        call("draw_chart", sql="SELECT shop, amount FROM t", path="c.svg"),
        call("write_report", path="r.md", chart_sql="SELECT * FROM t", text="# Hi\n![x](x.png)"),
        call("draw_chart", sql="SELECT shop FROM t", path="none.png"),
    ]
    results = play(folder, [*actions, answer()], "Write a report with a chart.")[1]
    files = contents(folder)
    assert b">$\\x$<" in files["c.svg"] and b"Sum of amount by shop" in files["c.svg"]
    assert files["r.md"] == b"# Hi\n\n![amount by day](r-chart.png)\n"
    assert files["r-chart.png"].startswith(b"\x89PNG") and results[2].error_code == "bad_sql"


def test_a_table_named_as_a_keyword_and_a_date_as_text_need_no_ceremony(folder):
    fill(folder, {"order.csv": CLEAN})
    sql = "SELECT max(order.amount) AS n FROM order WHERE EXTRACT(YEAR FROM '2026-03-18') = 2026"
    assert ask(folder, f"{sql} ORDER BY n") == "n\n1234.5"


@pytest.mark.parametrize("name", ["syslog", "syslog.out", "syslog.txt"])
def test_a_log_is_known_by_its_lines_and_its_measures_are_numbers(folder, name):
    lines = (f"2026-01-05 10:00:{n:02} INFO the pump ran took={n * 3}ms" for n in range(50))
    fill(folder, {f"a{n}": "x" for n in range(55)})
    fill(folder, {name: "\n".join(lines), "LICENCE": "Free for all to use.\n" * 200})
    assert (
        ask(folder, "SELECT max(took) AS n FROM syslog") == f"n\n147\n[{name}: Its took is in ms.]"
    )
    assert "licence" not in ask(folder, "SHOW TABLES").lower()


def test_a_rare_kind_of_entry_has_its_column_too(folder):
    lines = (f"2026-01-05 10:00:00 {'SALE' if n > 3 else 'REFUND'} {n}.50" for n in range(1, 50))
    fill(folder, {"till.log": "\n".join(lines)})
    assert ask(folder, "SELECT sum(after_refund) AS n FROM till") == "n\n7.5"
