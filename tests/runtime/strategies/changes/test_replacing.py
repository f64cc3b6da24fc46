"""A name is replaced in files of every kind, and the answer names those that were left."""

import io

import openpyxl
import pytest

from tests.runtime.strategies.changes.acting import change
from tests.scripts import contents, fill, pdf, yes
from tests.tools.documents.making import sample
from tests.tools.office.documents import docx, p, pptx, select, shape, shown, xml
from tests.tools.office.test_replacing import workbook


@pytest.mark.parametrize("first", ["a.docx", "b.xlsx"])
def test_a_name_is_replaced_in_a_header_a_cell_and_a_slide(folder, first):
    left = {
        "printed.pdf": pdf("The Pear orchard"),
        "talk.odp": sample("talk.odp"),
        "sent.eml": "Content-Transfer-Encoding: base64\n\nUGVhcg==\n",
        "broken.docx": "no",
        "old.doc": b"\0\1",
        ".env": "A=1",
    }
    unconcerned = {"lease.odt": sample("lease.odt"), "formats.xls": sample("formats.xls")}
    unconcerned |= {"other.pdf": pdf("Pearls"), "plain.docx": docx(p("Pearls"))}
    header = {"word/header1.xml": xml("w:hdr", p("Pe", "ar Ltd"))}
    edited = {
        "a.docx": docx(p("Pearls"), more=header),
        "b.xlsx": workbook("Pear Ltd", "Pearls"),
        "c.pptx": pptx(shape("Pearls"), master=shape("Pear Ltd")),
    }
    fill(folder, left | unconcerned | edited)
    replies = {"edit_kind": "replace_all", "replace": 'Replace "Pear" with "Fig"', "pick": first}
    result, *_ = change(
        folder, "Pear is now Fig", "edit_file.", options={"approver": yes}, **replies
    )
    now = contents(folder)
    assert shown(now["a.docx"]) == "Pearls\nFig Ltd"
    cells = openpyxl.load_workbook(io.BytesIO(now["b.xlsx"])).active[2]
    assert [one.value for one in cells] == ["Fig Ltd", "Pearls"]
    assert select(now["c.pptx"], "//a:t/text()", "ppt/slideMasters/slideMaster1.xml") == ["Fig Ltd"]
    assert [name for name in left | unconcerned if name in result.answer] == list(left)


def test_the_lines_of_a_slide_are_written_again(folder):
    fill(folder, {"talk.pptx": sample("talk.pptx")})
    reply = shown(sample("talk.pptx")).replace("August.", "June.\nPlums too")
    replies = {"edit": f"{reply}\n", "pick": "talk.pptx", "options": {"approver": yes}}
    result, *_ = change(folder, "Pears ripen in June, plums too", "edit_file.", **replies)
    assert shown(contents(folder)["talk.pptx"]) == reply and "Plums too" in result.answer
