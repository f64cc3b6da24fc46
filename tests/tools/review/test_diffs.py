"""What a person is shown of a change."""

import json
import random

import pytest

from onbelay.tools.text import diffs
from tests.scripts import answer, call, fill, play

FILLER = [f"item{n}: {n}" for n in range(8)]


def preview(folder, action):
    questions = []
    play(folder, [action, answer()], job="look_up", approver=questions.append)
    return questions[0].preview


@pytest.mark.parametrize(
    ("heading", "indent", "shown"),
    [
        ("## Flat {}", "", "## Flat 2"),
        ("## Flat {}\n", "", "## Flat 2"),
        ("[flat {}]", "", "[flat 2]"),
        ("flat{}:", "  ", "flat2:"),
        ("\nFlat {}", "", "Flat 2"),
        ("\nFlat {}\n", "", "Flat 2"),
        ("Flat {}", "", "Flat 2"),
        ("FLAT {}", "", "FLAT 2"),
        ("Flat {}\n------", "", "Flat 2"),
        ("<h2>Flat {}</h2>", "", "<h2>Flat 2</h2>"),
        ("# House {0}\n## Rent", "", "# House 2 > ## Rent"),
    ],
)
def test_a_changed_line_comes_with_its_heading_and_its_neighbours(heading, indent, shown):
    def lines(rents):
        for number, rent in enumerate(rents, 1):
            yield from heading.format(number).split("\n")
            yield from (indent + line for line in [*FILLER, f"rent: {rent}", "due: 1"])

    first, *rest = diffs.format_hunks([*lines([950] * 3)], [*lines([950, 990, 950])], False)
    assert first.endswith(f"@@ {shown}")
    around = [" item7: 7", "-rent: 950", "+rent: 990", " due: 1"]
    assert rest[2:6] == [line[0] + indent + line[1:] for line in around]


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [
        ("a.csv", "Prices,,\n\nitem,price,unit\n", "tea{},2,box\n"),
        ("a.tsv", "item\tprice\tunit\n", "tea{}\t2\tbox\n"),
        ("a.md", "# Prices\n\n| item | price | unit |\n|---|---|---|\n", "| tea{} | 2 | box |\n"),
    ],
)
def test_a_changed_row_stands_under_its_header(folder, name, start, row):
    fill(folder, {name: start + "".join(map(row.format, range(50)))})
    lines = preview(folder, call("edit_file", path=name, old="tea40", new="cake")).split("\n")
    assert "item" in lines[2] and "unit" in lines[2] and lines[3] == " …"


@pytest.mark.slow
def test_a_change_deep_in_a_large_file_or_a_long_line_is_shown(folder):
    fill(folder, {"a.txt": "some words\n" * 200_000 + "x" * 9000 + " old " + "y" * 9000})
    shown = preview(folder, call("edit_file", path="a.txt", old=" old ", new=" new "))
    assert "x old y" in shown and "x new y" in shown and len(shown) < 1000


def test_a_long_diff_leaves_room_for_the_other_files(folder):
    calls = [
        {"tool_name": "write_file", "input": {"path": name, "content": f"{name}\n" * 500}}
        for name in ("a.txt", "b.txt")
    ]
    shown = preview(folder, call("change_files", calls=calls))
    assert "+b.txt" in shown and shown.count("is not shown") == 2


@pytest.mark.parametrize("seed", range(40))
def test_the_changed_lines_of_a_diff_account_for_the_whole_change(seed, monkeypatch):
    monkeypatch.setattr(diffs, "_MOST_ALIGNED", 16)
    chance = random.Random(seed)
    old = [f"line {n}" for n in range(chance.randrange(80))]
    new = old.copy()
    for edit in range(chance.randrange(1, 6)):
        place = chance.randint(0, len(new))
        added = [f"new {edit} {n}" for n in range(chance.randrange(25))]
        new[place : place + chance.randrange(25)] = added
    lines = list(diffs.format_hunks(old, new, False))
    gone, come = ({line[1:] for line in lines if line[0] == sign} for sign in "-+")
    assert [line for line in old if line not in gone] == [line for line in new if line not in come]


@pytest.mark.parametrize("first", ["Flat: {}", "- Flat {}", "Flat {}, Mill Road."])
def test_a_record_with_no_heading_is_known_by_its_first_line(first):
    old = [line for n in range(3) for line in (first.format(n), *FILLER, "rent: 950", "")]
    new = [*old[:20], "rent: 990", *old[21:]]
    assert [*diffs.format_hunks(old, new, False)][1:3] == [f" {first.format(1)}", " …"]


def test_an_object_in_a_list_is_known_by_its_first_field():
    def lines(rents):
        flats = [{"flat": n, **dict.fromkeys("abcde"), "rent": r} for n, r in enumerate(rents)]
        return json.dumps(flats, indent=1).split("\n")

    assert next(diffs.format_hunks(lines([9, 9]), lines([9, 8]), False)).endswith('@@ "flat": 1,')


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("password = Xy7!kq92\nb\n", "password = Zz8!kq92\nc\n", "] (the hidden value changes)"),
        ("a\r\nb\r\n", "a\nc\n", "line ends CRLF -> LF"),
        ("é\nb\n".encode("utf-16"), "é\nc\n", "-> utf-8"),
        ("a\n" * 300, "b\n" * 250, "+b\n"),
        ("a\n" * 300, "b\n" * 250, "It had 300 lines, and gets 250"),
        ("w " * 3000 + "950\n", "w " * 3000 + "990\nb\n", "w 990"),
    ],
    ids=range(6),
)
def test_one_change_does_not_hide_another(folder, old, new, shown):
    fill(folder, {"a.ini": old, "b.ini": new})
    text = preview(folder, call("run_command", command="cat b.ini > a.ini"))
    assert shown in text and "kq92" not in text
