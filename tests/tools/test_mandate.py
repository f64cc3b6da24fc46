import pytest

from onbelay import Permissions
from onbelay.tools.mandate import Mandate
from onbelay.tools.paths import Paths
from tests.scripts import fill

FILES = [
    *("app.py", "config.ini", "notes.txt", "old/notes.txt", "sales.csv", "shopping.txt"),
    *("a.jpg", "b.png", "invoice-1.pdf", "lease.pdf", "my plan.md", "销售.csv"),
]


def mandate(folder, goal):
    fill(folder, dict.fromkeys(FILES, "x"))
    return Mandate.of_goal(goal, Paths(folder, Permissions(), []), FILES)


@pytest.mark.parametrize(
    "goal",
    [
        "List the customers and sort them by revenue.",
        "Explain the rules for insert, update and delete.",
        "Find the top 3 regions and format the answer as a table.",
        "Show the total and turn it into euros.",
        "Add the amounts in sales.csv.",
        "Can you tell me who wrote notes.txt?",
        "What happened to out.txt?",
        "Read notes.txt, but do not change it.",
        "查看设置",
        "总结一下最近的更新",
    ],
)
def test_a_goal_that_only_asks_is_offered_no_change(folder, goal):
    assert mandate(folder, goal).offers == set()


@pytest.mark.parametrize(
    ("goal", "kind", "covered"),
    [
        ("Fix app.py but do not touch config.ini.", "edit", ["app.py"]),
        ("Read config.ini and update app.py to use its port.", "edit", ["app.py"]),
        ("Fix the typos in app.py and config.ini.", "edit", ["app.py", "config.ini"]),
        ("Update app.py, config.ini and sales.csv.", "edit", ["app.py", "config.ini", "sales.csv"]),
        ("Read app.py and fix the bug.", "edit", ["app.py"]),
        ("In config.ini change the port to 8080.", "edit", ["config.ini"]),
        ("Compare sales.csv to notes.txt and write a summary.", "edit", []),
        ("Translate the text according to notes.txt and save it.", "edit", []),
        ("Sort notes.txt.", "edit", ["notes.txt"]),
        ("Save the total in notes.txt", "edit", ["notes.txt"]),
        ("Summarise sales.csv into notes.txt.", "edit", ["notes.txt"]),
        ("Can you swap the two columns in sales.csv?", "edit", ["sales.csv"]),
        ("Find the duplicate rows in sales.csv and drop them.", "edit", ["sales.csv"]),
        ("Add a date to my plan.md", "edit", ["my plan.md"]),
        ("Delete the backups.", "edit", []),
        ("Remove milk from my shopping list", "edit", ["shopping.txt"]),
        ("把config.ini里的日志级别改成 warning，别的不要动。", "edit", ["config.ini"]),
        ("修改销售.csv的表头", "edit", ["销售.csv"]),
        ("Move the jpg files into photos.", "move", ["a.jpg"]),
        ("Put the pictures in img and the PDFs in docs.", "move", FILES[6:10]),
        ("Move the invoice PDFs to old.", "move", ["invoice-1.pdf"]),
        ("Move app.py and the PNGs to old.", "move", ["app.py", "b.png"]),
        ("Move all files except app.py into archive.", "move", FILES[1:]),
        ("Tidy up: invoices go in bills. Leave the rest where it is.", "move", ["invoice-1.pdf"]),
        ("Move the PNGs to old, but don't touch anything else.", "move", ["b.png"]),
        ("Fix the bug. Leave app.py alone.", "edit", FILES[1:]),
    ],
)
def test_which_files_a_goal_covers(folder, goal, kind, covered):
    found = mandate(folder, goal)
    assert [name for name in FILES if found.covers(kind, name)] == covered


@pytest.mark.parametrize(
    "goal",
    [
        "Show me a bar chart of sales.",
        "Analyse sales.csv and give me a chart.",
        "When you have the total, write it to new.md.",
        "What is the total, and write it to new.md",
        "Summarise notes.txt in a new file.",
        "Write a report on U.S. sales, e.g. by region.",
        "Write a short intro to Node.js",
        "Add a README.",
        "Pull out the names and stick them in new.md",
        "Find out where it is and note it down in new.md.",
        "Get the total and pop it in new.md.",
        "Read the notes and put the date and the place into new.md.",
        "Don't forget to write a report.",
    ],
)
def test_a_goal_that_wants_a_new_file(folder, goal):
    assert mandate(folder, goal).covers("create", "new.md")
