"""A new Word document has Word's formats for Markdown's marks, and a letter's own characters."""

import io

import docx
import pytest

from onbelay.tools.office.new_document import new_document
from tests.tools.office.documents import select, shown

REPORT = """# Plan
Some **bold**, *slanted*, ***both***, ~~gone~~ and `a*b` at [the shop](https://shop.org/a).

## Steps
1. One
   - Inner
2. Two
Thanks

> Quoted

| Item | Cost |
|---|--:|
| **Tea** \\| hot | 2 | more |

---
1) Again
1) And again
"""


def test_markdown_becomes_formats():
    document = docx.Document(io.BytesIO(data := new_document(REPORT)))
    assert shown(data).split("\n") == [
        *("Plan", "Some bold, slanted, both, [struck out: gone] and a*b at the shop.", "Steps"),
        *("1. One", "- Inner", "2. Two", "Thanks", "Quoted", "Item | Cost"),
        *("Tea ¦ hot | 2 ¦ more", "1) Again", "2) And again"),
    ]
    assert [one.style.name for one in document.paragraphs][:8] == [
        *("Heading 1", "Normal", "Heading 2", "List Number", "List Bullet 2", "List Number"),
        *("Normal", "Quote"),
    ]
    words = document.paragraphs[1]
    assert [run.text for run in words.runs if run.bold] == ["bold", "both"]
    assert [run.text for run in words.runs if run.italic] == ["slanted", "both"]
    assert [(one.text, one.url) for one in words.hyperlinks] == [("the shop", "https://shop.org/a")]
    assert not select(data, "//w:t[starts-with(., '1')]")


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee\n4 Mill Lane\nYork",
        "12. March 2026\nDear Sir,",
        "1. First\n5. Fifth",
        "It is 2*3*4 or 5 * 6, in my_file_name and #4.",
        "See C:\\_old\\*.txt and \\\\server\\share",
        "Ann <ann@example.org> says a < b & <name> is AT&T",
        "Name: ______ Date: ______\n____________",
        "[1]: Smith\nPrices* are net*",
    ],
)
def test_a_letter_keeps_its_lines_and_characters(text):
    assert shown(new_document(text)) == text


def test_an_indented_line_is_no_code_and_a_control_character_is_spelled_out():
    assert shown(new_document("Dear Ann,\r\n\r\n    **Thanks** \x07")) == "Dear Ann,\nThanks \\x07"


def test_marks_that_markdown_itself_would_leave():
    text = "**Name: **Ann, **注意：**内容 and **a**, or **b**\n\n- [ ] Pay\n- [x] Sign"
    first, *tasks = docx.Document(io.BytesIO(new_document(text))).paragraphs
    assert [run.text for run in first.runs if run.bold] == ["Name: ", "注意：", "a", "b"]
    assert [task.text for task in tasks] == ["☐ Pay", "☒ Sign"]
