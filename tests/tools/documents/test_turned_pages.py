"""A PDF's page reads the same however it is turned."""

import io
import math

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from onbelay.tools.documents.reading import read_document
from tests.tools.documents.making import sample

PROSE = [(150, 450, "First"), (180, 450, "line"), (150, 434, "The second one"), (150, 418, "End")]
ROWS = [["Item", "May", "June"], ["Tea", "", "2"], ["Cake", "3", "4"]]
TABLE = [(150 + 99 * j, 380 - 16 * i, x) for i, row in enumerate(ROWS) for j, x in enumerate(row)]


def page(*texts, rotate=0):
    """Each is some words with their places, and the angle by which their matrix turns them."""
    sheet, steps = (writer := PdfWriter()).add_blank_page(600, 640), []
    for words, angle in texts:
        c, s = (round(f(math.radians(angle)), 5) for f in (math.cos, math.sin))
        for x, y, word in ((x - 300, y - 300, word) for x, y, word in words):
            place = f"{300 + x * c - y * s:.2f} {300 + x * s + y * c:.2f}"
            steps.append(f"BT /F 12 Tf {c} {s} {-s} {c} {place} Tm ({word}) Tj ET")
    (stream := DecodedStreamObject()).set_data("\n".join(steps).encode())
    sheet.replace_contents(stream)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    entry = DictionaryObject({NameObject(key): NameObject(to) for key, to in font.items()})
    for key in ("/F", "/Font"):
        entry = DictionaryObject({NameObject(key): entry})
    sheet[NameObject("/Resources")] = entry
    sheet.rotate(rotate)
    writer.write(file := io.BytesIO())
    return read_document("a.pdf", file.getvalue())


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("angle", [0, 3, 30, 90, 180, 270])
def test_lines_and_tables_of_a_turned_page(angle, rotate):
    lines = "[PDF page 1]\nFirst line\nThe second one\nEnd"
    assert page((PROSE, angle), rotate=rotate).text == lines
    both = page((PROSE + TABLE, angle), rotate=rotate)
    assert both.text.startswith(lines) and both.tables == [ROWS]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_table_among_level_text(angle):
    document = page((PROSE, 0), (TABLE, angle))
    assert document.tables == [ROWS] and "First line\nThe second one\nEnd" in document.text
    assert document.text.count("Cake") == document.text.count("End") == 1


@pytest.mark.parametrize("is_in_content", [False, True])
def test_a_page_with_rules_and_marks(is_in_content):
    writer = PdfWriter(clone_from=io.BytesIO(sample("lease.pdf")))
    for one in writer.pages:
        one.rotate(90)
        if is_in_content:
            one.transfer_rotation_to_content()
    writer.write(file := io.BytesIO())
    assert read_document("a.pdf", file.getvalue()) == read_document("a.pdf", sample("lease.pdf"))
