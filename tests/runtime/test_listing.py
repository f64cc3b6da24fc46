"""The workspace's files and tables, as a prompt shows them."""

import random
import re

import pytest

from onbelay import ScriptedModel
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.listing import list_files, list_tables
from onbelay.tools.calling.budget import Budget
from onbelay.tools.tables.description import Column, Description
from onbelay.tools.tables.schema.catalogue import Table
from onbelay.tools.tables.schema.outline import Line

COUNT = ScriptedModel([]).count


def names(chance, count, folders):
    def word():
        return "".join(chance.choices("abcdeé销 1", k=chance.randint(1, 14))) + "x"

    places = ["", *(f"{word()}/" * chance.randint(1, 3) for _ in range(folders))]
    return list(dict.fromkeys(f"{chance.choice(places)}{word()}.txt" for _ in range(count)))


@pytest.mark.parametrize("seed", range(30))
def test_the_files_keep_to_their_budget_and_the_likeliest_is_named(seed):
    chance = random.Random(seed)
    files = names(chance, chance.choice([1, 9, 300, 2500]), chance.choice([0, 4, 400]))
    budget = Budget(chance.choice([80, 160, 700, 2700]), COUNT)
    text = list_files(files, budget)
    assert budget.fits(text) and files[0].rpartition("/")[2] in text
    assert " more" in text or all(name.rpartition("/")[2] in text for name in files)


@pytest.mark.parametrize("folders", [1, 300, 100_000])
def test_the_work_does_not_grow_with_a_hundred_thousand_names(folders):
    files, counted = [f"d{n % folders}/scan {n}.pdf" for n in range(100_000)], []
    text = list_files(files, Budget(700, lambda text: counted.append(text) or COUNT(text)))
    assert COUNT(text) <= 700 and len(counted) < 25 and re.search(r"and \d+ more", text)


def test_a_long_series_leaves_room_for_other_names():
    text = list_files([*(f"IMG_{n}.jpg" for n in range(100, 600)), "rules.md"], Budget(40, COUNT))
    assert "IMG_100.jpg, IMG_599.jpg, rules.md and 498 more" in text


@pytest.mark.parametrize("seed", range(20))
def test_the_tables_keep_to_their_budget_and_say_if_there_are_more(seed):
    chance = random.Random(seed)
    tables = [f"{letter * 5}s" for letter in "abcdefghijklmnopqrstuvwx"[: chance.randint(1, 24)]]
    lines = []
    for name in tables:
        keys = [f"{other[:-1]}_id" for other in chance.sample(tables, min(len(tables), 3))]
        columns = tuple(Column(name=column, type="BIGINT") for column in ("id", *keys))
        text = f"{name}(id, {', '.join(keys)})"
        lines.append(
            Line(text, name, [Table(f"data/{name}.csv")], Description(rows=9, columns=columns))
        )
    files = [line.tables[0].file for line in lines]
    budget = Budget(chance.choice([120, 240, 1000]), COUNT)
    text = list_tables(lines, files, budget)
    assert budget.fits(text.removeprefix("SQL tables:\n").removesuffix(prompts.MORE_TABLES).strip())
    assert f"9 rows in {files[0]}" in text
    assert text.endswith(prompts.MORE_TABLES) == (files[-1] not in text)
