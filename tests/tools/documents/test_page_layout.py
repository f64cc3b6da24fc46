from random import Random

import pytest

from onbelay.tools.documents.html import expand_spans
from onbelay.tools.documents.page_layout import Word, lay_out_words

PROSE = "the wheel turns all day and the stones grind the corn for us"


def placed(text, left, top):
    for word in text.split():
        yield Word(word, left, left + 5 * len(word), top, top + 10)
        left += 5 * len(word) + 3


@pytest.mark.parametrize("seed", range(60))
def test_values_stay_under_their_headers(seed):
    chance = Random(seed)
    width, height = chance.randint(2, 7), chance.randint(1, 9)
    rows = [[f"long head {n}" for n in range(width)]]
    for _ in range(height):
        kept = chance.sample(range(width), chance.randint(2, width))
        rows.append([str(chance.randrange(10**6)) if n in kept else "" for n in range(width)])
    on_the_right = [chance.random() < 0.5 for _ in range(width)]
    words = [*placed(f"{PROSE} " * 3, 0, 0), *placed("The end", 0, 14 * (height + 2))]
    for top, row in enumerate(rows, 1):
        for n, text in enumerate(row):
            left = 80 * n + (51 - 5 * len(text) if top > 1 and on_the_right[n] else 0)
            words += placed(text, left, 14 * top + chance.random())
    chance.shuffle(words)
    tables = []
    lines = lay_out_words(words, lambda found: tables.append(found) or "TABLE").split("\n")
    assert tables == [rows] and lines[1:] == ["TABLE", "The end"]


def test_two_columns_of_prose_are_read_one_after_the_other():
    words = [
        w
        for n in range(3)
        for side in (0, 1)
        for w in placed(f"{side}{n} {PROSE}", 400 * side, 12 * n)
    ]
    assert [line[:2] for line in lay_out_words(words, None).split("\n")] == [
        "00",
        "01",
        "02",
        "10",
        "11",
        "12",
    ]


@pytest.mark.parametrize("seed", range(40))
def test_merged_cells_keep_their_columns_and_an_amount_counts_once(seed):
    chance, size = Random(seed), 5
    written, taken, starts = [[] for _ in range(size)], set(), {}
    for top, left in ((top, left) for top in range(size) for left in range(size)):
        if (top, left) not in taken:
            height = chance.randint(1, size - top)
            width = (
                2
                if left + 1 < size and (top, left + 1) not in taken and chance.random() < 0.3
                else 1
            )
            taken |= {(top + r, left + c) for r in range(height) for c in range(width)}
            starts[top, left] = str(len(starts))
            written[top].append((starts[top, left], width, height))
    rows = expand_spans(written)
    assert rows == [[starts.get((top, left), "") for left in range(size)] for top in range(size)]


def test_a_wrapped_cell_stays_in_its_row():
    rows = [
        ["Day", "Text", "Paid"],
        ["1", "Rent for the", "500"],
        ["", "month", ""],
        ["2", "Tea", "3"],
    ]
    words = [
        w
        for y, row in enumerate(rows)
        for x, t in enumerate(row)
        for w in placed(t, 90 * x, 14 * y)
    ]
    assert lay_out_words(words, str) == str([rows[0], ["1", "Rent for the month", "500"], rows[3]])
