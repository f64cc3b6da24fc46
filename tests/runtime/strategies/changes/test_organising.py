import os

import pytest

from tests.runtime.strategies.changes.acting import FILES, change, changed
from tests.scripts import contents, fill, use, yes


def organise(folder, goal, select, pairs=(), intent=None, **replies):
    command = "cp" if select.startswith("copy") else "mv"
    shell = "".join(f'{command} "{old}" "{new}"\n' for old, new in dict(pairs).items())
    intent = intent or ("delete_files." if select.startswith("delete") else "move_files.")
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


def test_a_file_that_is_named_to_be_left_is_not_moved(folder):
    pairs, intent = {"choir.txt": "old/", "prices.csv": "old/"}, "move_files. soup.txt: read"
    *_, new = organise(
        folder, "All but soup.txt into old", "move WHERE folder = '.'", pairs, intent
    )
    assert new == {"old/choir.txt", "old/prices.csv"}


def test_a_copy_stays_beside_its_source_and_overwrites_nothing(folder):
    fill(folder, {"[id]/a.txt": "a"})
    *_, new = organise(
        folder, "Copy a to b.txt", "copy WHERE name = 'a.txt'", {"[id]/a.txt": "b.txt"}
    )
    assert new == {"[id]/a.txt", "[id]/b.txt"}
    assert use(folder, "copy_file", path="soup.txt", to="choir.txt").error_code == "exists"
    assert set(changed(folder)) == new


def test_a_renaming_that_was_read_as_an_edit_asks(folder):
    replies = {"edit_kind": "file_names", "options": {}, "intent": "edit_file."}
    select, pairs = "rename WHERE name = 'soup.txt'", {"soup.txt": "1 soup.txt"}
    result, _, new = organise(folder, "Number the soup", select, pairs, **replies)
    assert (result.status, new) == ("needs_human", set()) and "move_files" in result.reason


def test_a_folder_is_renamed_with_its_subfolders(folder):
    fill(folder, {"tmp/a.txt": "a", "tmp/s/b.txt": "b"})
    *_, new = organise(folder, "tmp is work", "rename WHERE folder = 'tmp'", {"tmp/a.txt": "work/"})
    assert new == {"work/a.txt", "work/s/b.txt"}


def test_a_file_to_be_left_stays_also_if_no_other_fits(folder):
    select, intent = "move WHERE extension = 'csv'", "move_files. prices.csv: read"
    result, _, new = organise(folder, "Tables but prices.csv go", select, intent=intent)
    assert (result.status, new) == ("needs_human", set())


def test_a_folder_moves_whole(folder):
    fill(folder, {"trip/a.txt": "a"})
    organise(folder, "Archive trip", "move WHERE folder = 'trip'", {"trip/a.txt": "old/trip/"})
    assert (folder / "old/trip/a.txt").exists() and not (folder / "trip").exists()


def test_where_no_condition_fits_the_model_sees_each_file(folder):
    commands = 'mv "soup.txt" "kitchen/"\n'
    *_, new = organise(folder, "Shift it", "move WHERE name = 'stew.txt'", commands=commands)
    assert new == {"kitchen/soup.txt"}


@pytest.mark.parametrize(("operation", "left"), [("move", "old"), ("delete", "logs/a")])
def test_subfolders_and_dates_in_names_are_tried_but_never_to_delete(folder, operation, left):
    fill(folder, {"logs/a/2019-04.txt": "x", "logs/now": "z"})
    select = f"{operation} WHERE folder = 'logs' AND modified < '2020'"
    *_, new = organise(folder, "Logs before 2020 go", select, {"logs/a/2019-04.txt": "old/"})
    assert new == {f"{left}/2019-04.txt", "logs/now"}


def test_a_file_that_is_named_to_be_kept_is_not_deleted_with_others(folder):
    select = "delete WHERE name = 'soup.txt' OR extension = 'txt'"
    organise(folder, "Bin texts but soup.txt", select, intent="delete_files. soup.txt: read")
    assert set(contents(folder)) == {"soup.txt", "prices.csv"}


def test_rows_that_are_to_go_do_not_take_their_table_with_them(folder):
    replies = {"sql": "DELETE FROM prices WHERE item = 'Tea'"}
    organise(folder, "Drop the tea", "delete WHERE folder = '.'", edit_kind="remove", **replies)
    assert changed(folder) == {"prices.csv": "item,price\nCake,4.00\n"}


@pytest.mark.parametrize("pattern", ["%.txt", "*.txt", r".*\.txt$", r"\w+\.txt", "(choir|soup).*"])
def test_a_pattern_of_any_kind_selects(folder, pattern):
    pairs = {"choir.txt": "text", "soup.txt": "text"}
    *_, new = organise(folder, "Texts go in text", f"move WHERE name LIKE '{pattern}'", pairs)
    assert new == {"text/choir.txt", "text/soup.txt"}


def test_no_folder_is_made_up_above_the_one_that_is_named(folder):
    pairs = {"choir.txt": "path/to/Texts", "soup.txt": "path/to/Texts/soup.txt"}
    *_, new = organise(folder, "They go to Texts", "move WHERE extension = 'txt'", pairs)
    assert new == {"Texts/choir.txt", "Texts/soup.txt"}


def test_a_folder_that_nobody_named_is_narrowed_to_the_file_that_was(folder):
    fill(folder, {"etc/proxy.cfg": "a\n", "etc/clock.cfg": "b\n"})
    pairs = {"etc/proxy.cfg": "etc/proxy.cfg.bak"}
    *_, new = organise(folder, "Back up the proxy", "copy WHERE folder = 'etc'", pairs)
    assert new == {"etc/proxy.cfg", "etc/clock.cfg", "etc/proxy.cfg.bak"}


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


@pytest.mark.parametrize(
    ("goal", "name"), [("To work", "draft_a.txt"), ("To work, no draft", "a.txt")]
)
def test_a_move_shortens_a_name_only_if_the_goal_speaks_of_it(folder, goal, name):
    fill(folder, {"in/draft_a.txt": "a"})
    *_, new = organise(folder, goal, "move WHERE folder = 'in'", {"in/draft_a.txt": "work/a.txt"})
    assert new == {f"work/{name}"}


@pytest.mark.parametrize(("written", "place"), [("in/cold/", "cold"), ("old/cold/", "old/cold")])
def test_a_folder_that_is_there_is_not_made_again_beside_the_files(folder, written, place):
    fill(folder, {"in/a.txt": "a", "cold/b.txt": "b", "old/c.txt": "c"})
    organise(folder, "Put it in cold", "move WHERE folder = 'in'", {"in/a.txt": written})
    assert (folder / place / "a.txt").exists()


def dated(folder, names, time=1718000000):  # in June 2024
    fill(folder, dict.fromkeys(names, "x"))
    for name in names:
        os.utime(folder / name, (time, time))


@pytest.mark.parametrize(
    "name", ["DSC_1994.jpg", "invoice 1987.pdf", "IMG_199401.jpg", "DSC_2000.jpg"]
)
def test_a_serial_number_is_not_taken_for_a_year(folder, name):
    dated(folder, [name])
    select, offered = "move WHERE modified < '2000-01-01'", f'mv "{name}" "old/"\n'
    result, _, new = organise(folder, "Those before 2000 go to old", select, commands=offered)
    assert result.reason.startswith("No file fits.") and new == {name}


def test_a_year_in_a_name_counts_if_the_goal_has_it(folder):
    dated(folder, ["tax 2019.pdf", "tax 2020.pdf"])
    select = "move WHERE modified >= '2019' AND modified < '2020'"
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
