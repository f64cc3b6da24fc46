"""After any edit the text is the wanted one, and every other part has the same bytes."""

import itertools
import random
import re

import pytest

from tests.tools.office import documents as made
from tests.tools.office.documents import changed_parts, edited, rejected, select, shown

KEPT = "//w:footnoteReference | //w:bookmarkStart | //w:bookmarkEnd | //w:pict"


def paragraph(chance, words, run, extras):
    """Its words are cut into runs anywhere."""
    text = " ".join(itertools.islice(words, chance.randint(1, 6)))
    cuts = sorted({0, len(text), *chance.choices(range(len(text)), k=3)})
    runs = [run(text[a:b]) for a, b in itertools.pairwise(cuts)]
    for extra in extras:
        runs.insert(chance.randint(1, len(runs)), extra)
    return runs


def random_docx(chance, words, is_tracked):
    notes = []

    def run(text):
        own = made.r(text, chance.choice(["", "<w:b/>", "<w:i/>"]))
        theirs = f'<w:ins w:id="{chance.randrange(10**6)}" w:author="Ann">{own}</w:ins>'
        link = f'<w:hyperlink r:id="link">{own}</w:hyperlink>'
        return chance.choice([own, own, own, theirs, link])

    def block():
        mark = '<w:bookmarkStart w:id="{0}" w:name="b{0}"/><w:bookmarkEnd w:id="{0}"/>'
        extras = chance.sample([mark.format(next(words)[1:]), made.PICTURE, "<w:proofErr/>"], 1)
        runs = paragraph(chance, words, run, extras)
        if chance.random() < 0.3:
            notes.append("Note")
            runs.append(made.note(len(notes)))
        return made.p(*runs) + made.p() * chance.randint(0, 1)

    blocks = [block() for _ in range(6)]
    grid = made.table(*([next(words) for _ in range(3)] for _ in range(3)))
    return made.docx(*blocks, grid, made.p(), notes=notes, settings=made.TRACKING * is_tracked)


def random_pptx(chance, words):
    def run(text):
        return made.a_r(text, chance.choice(["", 'b="1"']))

    blocks = [made.a_p(*paragraph(chance, words, run, ())) for _ in range(6)]
    grid = made.a_table(*([next(words) for _ in range(3)] for _ in range(3)))
    return made.pptx(made.shape(*blocks), grid)


def body_of(data):
    """Without the marks of notes, which an edit need not repeat."""
    text = re.sub(r"\[\d+\]|\[slide 1\]\n|\n\d+\. Note", "", shown(data))
    return [line for line in text.split("\n") if line.strip()]


def random_edit(chance, lines, words):
    """Some lines, and what they become."""
    rows = [line for line in lines if "|" in line]
    if rows[1:] and chance.random() < 0.3:
        row, other = chance.choice(rows), " | ".join(itertools.islice(words, 3))
        changed = row.replace(chance.choice(row.split(" | ")), next(words))
        return [row], chance.choice([[changed], [row, other], [other, row], [], [other]])
    plain = [line for line in lines if "|" not in line]
    start = chance.randrange(len(plain))
    old = plain[start : start + chance.randint(1, 3)]
    tokens = re.split(r"([ \n])", "\n".join(old))
    for place in chance.choices(range(len(tokens)), k=chance.randint(1, 3)):
        if place % 2:
            tokens[place] = chance.choice([" ", "\n", f"\n{next(words)}\n", f" {next(words)} "])
        else:
            tokens[place] = chance.choice([next(words), f"{tokens[place]} {next(words)}"])
    return old, "".join(tokens).split("\n")


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("kind", ["docx", "tracked", "pptx"])
def test_any_edit_gives_the_wanted_text_and_keeps_all_else(kind, seed):
    chance, words = random.Random(seed), (f"w{n}" for n in itertools.count(100))
    is_word = kind != "pptx"
    first = random_docx(chance, words, kind == "tracked") if is_word else random_pptx(chance, words)
    data, main = first, "word/document.xml" if is_word else "ppt/slides/slide1.xml"
    for _ in range(4):
        lines = body_of(data)
        old, new = random_edit(chance, lines, words)
        if old != new:
            data = edited(data, "".join(f"{x}\n" for x in old), "".join(f"{x}\n" for x in new))
            place = lines.index(old[0])
            assert body_of(data) == [*lines[:place], *new, *lines[place + len(old) :]]
    assert changed_parts(first, data) <= {main}
    assert len(select(data, KEPT)) == len(select(first, KEPT))
    assert not select(
        data, "//spot | //w:r[not(*)] | //a:r[not(a:t)] | //a:endParaRPr/following-sibling::*"
    )
    if kind == "tracked":
        assert shown(rejected(data)) == shown(first)
