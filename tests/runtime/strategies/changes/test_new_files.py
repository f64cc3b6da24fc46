import json

import docx
import openpyxl
import pytest

from tests.runtime.strategies.changes.acting import change, changed
from tests.scripts import contents, fill

CHEAP = {"sql": "SELECT * FROM prices WHERE price < 3", "file_kind": "table"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cheap.csv", "item,price\nTea,2.50\n"),
        ("cheap.tsv", "item\tprice\nTea\t2.50\n"),
        ("cheap.md", "| item | price |\n| --- | --- |\n| Tea | 2.50 |\n"),
        ("cheap.json", json.dumps([{"item": "Tea", "price": 2.5}], indent=2) + "\n"),
    ],
)
def test_rows_go_from_the_query_to_the_file_in_its_format(folder, name, text):
    result, model, _ = change(folder, f"Cheap prices into {name}", "create_file.", **CHEAP)
    assert (changed(folder), model.prompts["write"]) == ({name: text}, [])
    assert result.answer.startswith(f"Created {name}.\n+ ")


def test_tables_are_joined_with_their_own_columns_and_spellings(folder):
    fill(folder, {"weeks/1.csv": "day,sum\nMon,1.50\n", "weeks/2.csv": "day,sum\nTue,2.00\n"})
    replies = {"sql": "SELECT * FROM weeks", "pick": "weeks/1.csv"}
    change(folder, "All weeks into both.csv", "create_file.", **replies)
    assert contents(folder)["both.csv"] == b"day,sum\nMon,1.50\nTue,2.00\n"


def test_text_stays_text_in_a_workbook_and_a_page(folder):
    replies = CHEAP | {"sql": "SELECT '=1+1<b>' AS item, price FROM prices WHERE price < 3"}
    for name in ("cheap.xlsx", "cheap.html"):
        change(folder, f"Cheap prices into {name}", "create_file.", pick="prices.csv", **replies)
    row = openpyxl.load_workbook(folder / "cheap.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [("=1+1<b>", "s"), (2.5, "n")]
    assert b"<td>=1+1&lt;b&gt;</td>" in contents(folder)["cheap.html"]


def test_a_text_is_written_from_its_sources_without_invented_figures_or_blanks(folder):
    texts = ["[Your shop]\n\nTea is 19.99.\n", "Tea is 2.50.\n"]
    goal = "A sign with the tea price"
    _, model, _ = change(folder, goal, "create_file.", write=texts, name="sign.txt")
    assert changed(folder) == {"sign.txt": "Tea is 2.50.\n"}
    assert "19.99" in model.prompts["write"][1]


def test_the_figures_of_a_report_come_from_a_query(folder):
    replies = {"sql": "SELECT sum(price) FROM prices", "write": "# Prices\nIn all 6.5.\n"}
    _, model, _ = change(
        folder, "Sum up prices in all.docx", "create_file.", file_kind="report", **replies
    )
    paragraphs = docx.Document(folder / "all.docx").paragraphs
    assert [(p.style.name, p.text) for p in paragraphs] == [
        ("Heading 1", "Prices"),
        ("Normal", "In all 6.5."),
    ]
    assert "6.5" in model.prompts["write"][0]


def test_lines_are_copied_byte_for_byte(folder):
    fill(folder, {"pump.log": b"ok 1\r\nFAULT caf\xe9\r\nok 2\r\nFAULT 3"})
    loops = [f"for line in lines:\n    if '{word}' in line:\n" for word in ("fault", "FAULT")]
    change(folder, "Pump faults to out/f.txt", "create_file.", file_kind="lines", script=loops)
    assert contents(folder)["out/f.txt"] == b"FAULT caf\xe9\r\nFAULT 3\n"


def test_each_of_several_new_files_is_written(folder):
    change(folder, "Make a.txt and b.txt", "create_file.", write=["one\n", "two\n"])
    assert changed(folder) == {"a.txt": "one\n", "b.txt": "two\n"}


def test_a_script_is_run_on_a_copy_before_it_is_handed_over(folder):
    scripts = ["print(1 / 0)\n", "import os\nos.remove('soup.txt')\n"]
    result, model, _ = change(folder, "Write tidy.py", "create_file.", write=scripts)
    assert changed(folder) == {"tidy.py": scripts[1]} and "soup.txt" in contents(folder)
    assert "ZeroDivisionError" in model.prompts["write"][1] and "It runs" in result.answer


def test_save_that_takes_the_last_answer(folder):
    history = [("Who sings?", "Ines and Noor.")]
    replies = {"restate": "Save the singers as s.txt", "write": "Ines\nNoor\n"}
    _, model, _ = change(folder, "save that as s.txt", "create_file.", history, **replies)
    assert changed(folder) == {"s.txt": "Ines\nNoor\n"}
    assert "Ines and Noor." in model.prompts["write"][0]


def test_a_change_that_is_only_claimed_is_not_done(folder):
    result, *_ = change(folder, "Make a slide deck, talk.pptx", "create_file.")
    assert result.status == "gave_up" and "No tool has changed" in result.reason


def test_a_source_that_is_protected_is_said_to_be_unread(folder):
    fill(folder, {"site.env": "KEY=1\n"})
    goal = "Make site.env.sample with the keys of site.env"
    result, *_ = change(folder, goal, "create_file.", write="KEY=\n")
    assert "protected: site.env" in result.answer and "site.env.sample" in contents(folder)


def test_json_that_is_no_list_of_records_is_written_from_the_table(folder):
    replies = CHEAP | {"pick": "one object", "write": '{"Tea": 2.50, "Cake": 4.00}\n'}
    change(folder, "prices.csv as a mapping, in by_item.json", "create_file.", **replies)
    assert changed(folder) == {"by_item.json": replies["write"]}


def test_a_filter_that_nobody_asked_for_loses_to_a_query_without_it(folder):
    replies = {"sql": "SELECT * FROM prices", "file_kind": "table"}
    replies["planned_sql"] = "SELECT * FROM prices WHERE item = 'Tea'"
    change(folder, "The prices as all.tsv", "create_file.", **replies)
    assert "Cake" in changed(folder)["all.tsv"]


def test_the_blanks_of_a_form_are_filled_in_from_the_table_with_the_id(folder):
    fill(folder, {"rent letter.txt": "Dear [NAME], your rent.", "who.csv": "no,name\n2B,Ines\n"})
    letters = ["Dear [NAME], your rent.\n", "Dear Ines, your rent.\n"]
    goal = "The rent letter for 2B, as out.txt"
    _, model, _ = change(
        folder, goal, "create_file. out.txt: write", write=letters, pick="rent letter.txt"
    )
    assert (folder / "out.txt").read_text() == letters[1] and "2B,Ines" in model.prompts["write"][0]


def test_words_in_brackets_that_the_model_stands_by_stay(folder):
    scene = "[Enter Hamlet]\nHAMLET: Well?\n"
    result, *_ = change(folder, "Write a scene, as play.txt", "create_file.", write=scene)
    assert changed(folder) == {"play.txt": scene} and "It has [Enter Hamlet]" in result.answer


def test_a_new_file_and_its_columns_keep_the_users_names(folder):
    replies = {"sql": 'SELECT item, price AS "Net price" FROM prices', "file_kind": "table"}
    goal = "Save prices.csv as spring order.xlsx, with the column Net price"
    change(folder, goal, "create_file.", pick="spring order.xlsx", **replies)
    header = openpyxl.load_workbook(folder / "spring order.xlsx").active[1]
    assert [cell.value for cell in header] == ["item", "Net price"]
