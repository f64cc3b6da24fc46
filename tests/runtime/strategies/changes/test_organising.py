import os

import pytest

from onbelay import Permissions
from tests.runtime.strategies.changes.acting import FILES, change, changed
from tests.scripts import contents, fill, use, yes

ASKING = {"permissions": Permissions()}


def organise(folder, goal, select, pairs=(), intent=None, **replies):
    first = select if isinstance(select, str) else select[0]
    command = "cp" if first.startswith("copy") else "mv"
    shell = "".join(f'{command} "{old}" "{new}"\n' for old, new in dict(pairs).items())
    intent = intent or ("delete_files." if first.startswith("delete") else "move_files.")
    replies = {"shell": shell, "options": {"approver": yes}} | replies
    result, model, _ = change(folder, goal, intent, select=select, **replies)
    return result, model, set(contents(folder)) - set(FILES)


def test_code_tests_each_file_against_the_condition(folder):
    pairs = {"choir.txt": "text/choir.txt", "soup.txt": "text"}
    result, _, new = organise(folder, "Texts go in text", "move WHERE extension = 'txt'", pairs)
    assert new == {"text/choir.txt", "text/soup.txt"}
    assert result.answer.startswith("Moved choir.txt to text/choir.txt.\nMoved soup.txt to")


@pytest.mark.parametrize(
    ("operation", "goal", "rule"),
    [
        ("move", "Into old", "old/IMG {}.jpg"),
        ("rename", "Start them with lake", "in/lake {}.jpg"),
        ("rename", "Pad them", "in/IMG {:03}.jpg"),
        ("rename", "No spaces", "in/IMG_{}.jpg"),
        ("rename", "Small letters", "in/img {}.jpg"),
        ("move", "By type", "jpg/IMG {}.jpg"),
        ("move by date", "By month", "2021/{1:02}/IMG {0}.jpg"),
    ],
)
def test_three_examples_give_the_rule_for_all(folder, operation, goal, rule):
    wanted = {f"in/IMG {n}.jpg": rule.format(n, n % 2 + 1) for n in range(30, 90)}
    fill(folder, {name: b"\0" + name.encode() for name in wanted})
    for n in range(30, 90):
        os.utime(folder / f"in/IMG {n}.jpg", (1610700000 + n % 2 * 31 * 86400,) * 2)
    shown = {name: wanted[name] for name in (f"in/IMG {n}.jpg" for n in (30, 60, 89))}
    _, model, new = organise(folder, goal, f"{operation} WHERE kind = 'image'", shown)
    assert (new, len(model.prompts["shell"])) == (set(wanted.values()), 1)


def test_a_folder_that_came_from_the_examples_texts_is_no_rule(folder):
    senders = {f"post/{n}.txt": "Noor" if n == 1 else "Ines" for n in range(5)}
    fill(folder, {name: f"From {who}" for name, who in senders.items()})
    lines = [f'mv "{name}" "{who}/"\n' for name, who in senders.items()]
    shell = ["".join(lines[::2]), "".join(lines)]
    *_, new = organise(folder, "By sender", "move WHERE folder = 'post'", shell=shell)
    assert new == {f"{who}/{name[5:]}" for name, who in senders.items()}


def test_a_collision_moves_nothing(folder):
    fill(folder, {"old/soup.txt": "Another."})
    pairs = {"choir.txt": "old/", "soup.txt": "old/"}
    result, _, new = organise(
        folder, "Texts go", "move WHERE folder = '.' AND extension = 'txt'", pairs
    )
    assert (result.status, new) == ("gave_up", {"old/soup.txt"})
    assert "would overwrite" in result.reason


def test_a_deletion_asks_once_and_keeps_one_of_each_duplicate(folder):
    fill(folder, {"a.bin": b"\0a", "a copy.bin": b"\0a", "sub/a.bin": b"\0a", "b.bin": b"\0b"})
    fill(folder, {"p/x.py": "", "q/x.py": ""})
    asked = []
    options = {"approver": lambda approval: asked.append(approval) or True}
    *_, new = organise(folder, "Bin the doubles", "delete WHERE is_duplicate", options=options)
    assert (new, len(asked)) == ({"a.bin", "b.bin", "p/x.py", "q/x.py"}, 1)


@pytest.mark.parametrize("condition", ["name = 'x'", "extension = 'txt'"])
def test_if_no_file_or_several_fit_one_name_the_user_is_asked(folder, condition):
    pairs = dict.fromkeys(["choir.txt", "soup.txt"], "final.txt")
    result, _, new = organise(
        folder,
        "Call it final.txt",
        f"rename WHERE {condition}",
        pairs,
        pick=["choir.txt", "soup.txt"],
    )
    assert (result.status, new) == ("needs_human", set())
    assert "do you mean: choir.txt" in result.reason


def test_a_copy_stays_beside_its_source_and_overwrites_nothing(folder):
    fill(folder, {"[id]/a.txt": "a"})
    *_, new = organise(
        folder, "Copy a to b.txt", "copy WHERE name = 'a.txt'", {"[id]/a.txt": "b.txt"}
    )
    assert new == {"[id]/a.txt", "[id]/b.txt"}
    assert use(folder, "copy_file", path="soup.txt", to="choir.txt").error_code == "exists"
    assert set(changed(folder)) == new


def test_a_folder_is_renamed_with_its_subfolders(folder):
    fill(folder, {"tmp/a.txt": "a", "tmp/s/b.txt": "b"})
    *_, new = organise(folder, "tmp is work", "rename WHERE folder = 'tmp'", {"tmp/a.txt": "work/"})
    assert new == {"work/a.txt", "work/s/b.txt"}


def test_a_folder_moves_whole(folder):
    fill(folder, {"trip/a.txt": "a"})
    organise(folder, "Archive trip", "move WHERE folder = 'trip'", {"trip/a.txt": "old/trip/"})
    assert (folder / "old/trip/a.txt").exists() and not (folder / "trip").exists()


def test_a_goal_that_is_read_as_a_move_cannot_delete(folder):
    with pytest.raises(AssertionError, match="delete WHERE"):  # the grammar has no room for it
        organise(folder, "Flatten it", "delete WHERE folder = '.'", intent="move_files.")


def test_an_inner_folder_that_the_goal_names_is_shown(folder):
    fill(folder, {f"web/on/{n}.conf": f"name {n}.example.org" for n in ("aa", "bb")})
    fill(folder, {"web/retired/cc.conf": "name cc.example.org"})
    goal, pairs = "bb.example.org is retired", {"web/on/bb.conf": "web/retired/"}
    _, model, new = organise(folder, goal, "move WHERE text LIKE '%bb.%'", pairs)
    assert new == {"web/on/aa.conf", "web/retired/bb.conf", "web/retired/cc.conf"}
    assert "web/retired/" in model.prompts["shell"][0]


def dated(folder, names, time=1718000000):  # in June 2024
    fill(folder, dict.fromkeys(names, "x"))
    for name in names:
        os.utime(folder / name, (time, time))


@pytest.mark.parametrize(
    "name", ["DSC_1994.jpg", "invoice 1987.pdf", "IMG_199401.jpg", "DSC_2000.jpg"]
)
def test_a_serial_number_is_not_taken_for_a_year(folder, name):
    dated(folder, [name])
    select = "move WHERE dated < '2000-01-01'"
    result, _, new = organise(folder, "Those before 2000 go to old", select)
    assert result.reason.startswith("No file fits.") and new == {name}


def test_a_year_in_a_name_counts_if_the_goal_has_it(folder):
    dated(folder, ["tax 2019.pdf", "tax 2020.pdf"])
    select = "move WHERE dated >= '2019' AND dated < '2020'"
    *_, new = organise(folder, "Those of 2019 go to old", select, {"tax 2019.pdf": "old/"})
    assert new == {"old/tax 2019.pdf", "tax 2020.pdf"}


def test_sorting_by_date_goes_by_no_serial_number(folder):
    dated(folder, names := [f"IMG_{n:04}.jpg" for n in (1, 2, 3, 4, 2012, 3000)])
    pairs = dict.fromkeys(["IMG_0001.jpg", "IMG_0004.jpg", "IMG_3000.jpg"], "2024/")
    *_, new = organise(folder, "Photos by year", "move by date WHERE kind = 'image'", pairs)
    assert new == {f"2024/{name}" for name in names}


def test_hidden_files_that_stay_in_an_emptied_folder_are_mentioned(folder):
    fill(folder, {"old/a.txt": "x", "old/.settings": "y"})
    result, _, new = organise(folder, "Empty old", "delete WHERE folder = 'old'")
    assert new == {"old/.settings"} and "1 hidden" in result.answer


@pytest.mark.parametrize(
    ("condition", "moved"),
    [
        ("folder = 'in' ORDER BY bytes DESC LIMIT 2", ["O'Brien.txt", "a; b.txt"]),
        ("name = 'O''Brien.txt'", ["O'Brien.txt"]),
        ("name LIKE '%; %' OR name GLOB 'c TO *'", ["a; b.txt", "c TO d.txt"]),
    ],
)
def test_the_condition_is_any_sql(folder, condition, moved):
    fill(folder, {"in/O'Brien.txt": "x" * 30, "in/a; b.txt": "x" * 20, "in/c TO d.txt": "x"})
    pairs = {f"in/{name}": "old/" for name in moved}
    organise(folder, "Those go to old", f"move WHERE {condition}", pairs)
    assert sorted(path.name for path in (folder / "old").iterdir()) == moved


@pytest.mark.parametrize(
    ("wrong", "hint"),
    [
        ("name LIKE '*.txt'", "No file fits"),
        ("(name = 'choir.txt'", "That failed: "),
        ("extension = 'txt'", "also takes soup.txt"),
    ],
)
def test_a_condition_that_fails_or_takes_a_spared_file_goes_back(folder, wrong, hint):
    select = [f"delete WHERE {wrong}", "delete WHERE name = 'choir.txt'"]
    intent = "delete_files. soup.txt: read"
    _, model, _ = organise(folder, "Bin texts but soup.txt", select, intent=intent)
    assert set(contents(folder)) == {"soup.txt", "prices.csv"}
    assert hint in model.prompts["select"][1]


def test_the_question_says_so_if_the_model_stands_by_taking_a_spared_file(folder):
    select, intent = "delete WHERE extension = 'txt'", "delete_files. soup.txt: read"
    result, *_ = organise(folder, "Bin texts but soup.txt", select, intent=intent, options=ASKING)
    assert result.status == "needs_human" and "also takes soup.txt" in result.reason


@pytest.mark.parametrize(
    ("operation", "wrong", "hint"),
    [
        ("move", "path/to/Texts/", "no folder path/to"),
        ("move", "Texts/my_soup.txt", "also renames soup.txt"),
        ("rename", "Texts/soup", "must end in .txt"),
    ],
)
def test_a_path_with_a_slip_goes_back(folder, operation, wrong, hint):
    shell = [f'mv "soup.txt" "{path}"\n' for path in (wrong, "Texts/soup.txt")]
    select = f"{operation} WHERE name = 'soup.txt'"
    _, model, new = organise(folder, "It goes to Texts", select, shell=shell)
    assert new == {"Texts/soup.txt"} and hint in model.prompts["shell"][1]
