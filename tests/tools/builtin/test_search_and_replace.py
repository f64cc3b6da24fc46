"""Ranges of lines, workbooks as text, every use of a name, and replacing across files."""

import docx
import openpyxl
import pytest

from onbelay import Agent, Aids
from tests.scripts import Actor, answer, call, contents, fill, pdf, play, use, yes

KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("lines", "shown"),
    [
        ("4-5", "four\nfive\n[Lines 4-5 of 6.]"),
        ("5", "five\n[Lines 5-5 of 6.]"),
        ("5-", "five\nsix\n[Lines 5-6 of 6.]"),
        ("6-90", "six\n[Lines 6-6 of 6.]"),
    ],
)
def test_a_range_counts_the_lines_of_the_file(folder, lines, shown):
    fill(folder, {"a.txt": KEY + "four\r\nfive\r\nsix\r\n"})
    assert use(folder, "read_file", path="a.txt", lines=lines).content == shown


@pytest.mark.parametrize(("lines", "hint"), [("9", "last is 2"), ("2-1", "120-180"), ("x", "120")])
def test_a_bad_range_says_how_to_write_one(folder, lines, hint):
    fill(folder, {"a.txt": "1\n2\n"})
    assert hint in use(folder, "read_file", path="a.txt", lines=lines).message


def test_a_range_of_a_large_file_and_of_markup(folder):
    log = "".join(f"{n} {'x' * 99}\n" for n in range(1, 25_001))
    fill(folder, {"a.log": log, "p.html": "<p>\n<img src='a.png'>\n</p>"})
    shown = use(folder, "read_file", path="a.log", lines="24000").content
    assert shown.startswith("24000 x") and shown.endswith("of 25000.]")
    assert use(folder, "read_file", path="p.html", lines="2").content.startswith("<img")


def test_after_a_range_a_file_can_be_edited_and_not_overwritten(folder):
    fill(folder, {"a.txt": "1\n2\n3\n"})
    actions = [
        call("read_file", path="a.txt", lines="2"),
        call("write_file", path="a.txt", content="two\n"),
        call("edit_file", path="a.txt", old="2", new="two"),
    ]
    results = play(folder, [*actions, answer()], approver=yes)[1]
    assert results[1].error_code == "would_lose_content"
    assert contents(folder) == {"a.txt": b"1\ntwo\n3\n"}


def test_a_workbook_is_written_and_read_in_one_form(folder):
    text = "[Sheet Costs]\nzip,day,sum\n01067,2026-01-30,0.1\n\n,,=C2+0.2\n"
    text += "[Sheet Logins]\nname,password\nana,sesame-4417"
    use(folder, "write_file", path="b.xlsx", content=text)
    sheet = openpyxl.load_workbook(folder / "b.xlsx")["Costs"]
    assert [cell.data_type for cell in [*sheet[2], sheet["C4"]]] == ["s", "d", "n", "f"]
    shown = text.replace("=C2+0.2", "0.3").replace("sesame-4417", "[REDACTED]")
    assert use(folder, "read_file", path="b.xlsx").content == shown
    assert "b.xlsx:3: 01067" in use(folder, "search_files", query="01067", every=True).content
    assert use(folder, "write_file", path="c.xlsx", content="[Sheet a/b]\n1").status == "error"


def test_a_damaged_workbook_is_named(folder):
    fill(folder, {"b.xlsx": b"PK\3\4 cut off"})
    assert "b.xlsx cannot be read" in use(folder, "read_file", path="b.xlsx").message


def test_every_use_of_a_name_is_listed(folder):
    fill(folder, {"a.css": "url(logo.png)\n" * 12, "p.html": "<p>Hi\n<img src='Logo.png'>"})
    assert "markup of p.html" in use(folder, "search_files", query="logo.png").content
    head, *lines = use(folder, "search_files", query="logo.png", every=True).content.split("\n")
    assert "13 lines" in head and lines[11:] == [
        "a.css:12: url(logo.png)",
        "p.html:2: <img src='Logo.png'>",
    ]


def test_a_text_is_replaced_across_formats_and_what_is_left_is_named(folder):
    word, book = docx.Document(), openpyxl.Workbook()
    word.add_paragraph("To Acme.")
    word.save(folder / "a.docx")
    book.active["A1"] = "Acme"
    book.save(folder / "b.xlsx")
    texts = {"c.txt": "Acme, Acmes\r\n", "locked.txt": "Acme", ".env": "Acme", "d.pdf": pdf("Acme")}
    fill(folder, texts)
    (folder / "locked.txt").chmod(0o444)
    said = use(folder, "replace_in_files", old="Acme", new="Apex").content
    assert said.startswith("Replaced Acme in 3 files.")
    assert "longer word: c.txt" in said
    assert all(name in said for name in ("a.docx", "b.xlsx", *texts))
    assert docx.Document(folder / "a.docx").paragraphs[0].text == "To Apex."
    assert openpyxl.load_workbook(folder / "b.xlsx").active["A1"].value == "Apex"
    assert (folder / "c.txt").read_bytes() == b"Apex, Acmes\r\n"
    assert use(folder, "replace_in_files", old="Zeta", new="x").error_code == "no_match"


def test_the_loop_can_map_files(folder):
    fill(folder, {"m/1.txt": "Rent is 5", "m/2.txt": "Fuel is 7"})
    fields = {"amount": "number", "kind": ["home", "car"]}
    wanted = call("save_map", pattern="m", question="What?", fields=fields, path="all.csv")
    rows = [{"amount": 5, "kind": "home"}, {"amount": 7, "kind": "car"}]
    model = Actor([wanted, answer()], map=rows)
    aids = Aids(first_look=False, narrowing=False)
    Agent(model, workspace=folder, approver=yes, aids=aids).run("List them.", job="create")
    assert model.allows(0, wanted)
    assert contents(folder)["all.csv"] == b"file,amount,kind\nm/1.txt,5,home\nm/2.txt,7,car\n"


def test_an_edit_that_misses_shows_the_line_that_differs(folder):
    fill(folder, {"a.py": "def f():\n    return 1\n"})
    said = use(folder, "edit_file", path="a.py", old="def f():\n    return 2", new="").message
    assert said.endswith("The closest line is:     return 1")


def test_an_error_in_a_long_query_shows_its_line(folder):
    fill(folder, {"t.csv": "a\n1\n"})
    said = use(folder, "query_database", sql="SELECT a,\n  sum(a) total FORM t\nGROUP BY a").message
    assert "In line 2: sum(a) total FORM t" in said


def test_the_tools_see_and_redo_what_the_run_has_written(folder):
    actions = [
        call("write_file", path="b.xlsx", content="firm\nZeta"),
        call("write_file", path="b.xlsx", content="firm\nAcme"),
        call("write_file", path="test_a.py", content="def test():\n    assert 'Acme' == 'Apex'\n"),
        call("replace_in_files", old="Acme", new="Apex"),
        call("read_file", path="b.xlsx"),
        call("run_tests"),
    ]
    *_, read, tested = play(folder, [*actions, answer()], approver=yes)[1]
    assert (read.content, tested.content) == ("[Sheet Sheet1]\nfirm\nApex", "Passed.\n1 passed")
