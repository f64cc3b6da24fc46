"""Changing the paragraphs and rows of a slide."""

from copy import deepcopy

from onbelay.tools.documents.ooxml.elements import Element, add_child, qualify, remove_all
from onbelay.tools.office.paragraphs import ParagraphEditor, append_runs, content_of


class SlideEditor(ParagraphEditor):
    def delete_paragraph(self, paragraph: Element) -> None:
        """A shape must keep one."""
        frame = paragraph.getparent()
        if frame.findall("{*}p")[1:]:
            frame.remove(paragraph)
        else:
            remove_all(paragraph, "r", "br", "fld")

    def delete_row(self, row: Element) -> None:
        table = row.getparent()
        gone = row if table.findall("{*}tr")[1:] else next(table.iterancestors("{*}graphicFrame"))
        gone.getparent().remove(gone)

    def new_paragraph(self, model: Element) -> Element:
        paragraph = model.makeelement(model.tag)
        paragraph.extend(map(deepcopy, [*model.findall("{*}pPr"), *model.findall("{*}endParaRPr")]))
        return remove_all(paragraph, "hlinkClick")

    def new_row(self, model: Element) -> Element:
        row = remove_all(deepcopy(model), "extLst")  # with the row's id
        for cell in row.iterfind("{*}tc"):
            for name in ("rowSpan", "vMerge", "id"):
                cell.attrib.pop(name, None)
            for frame in cell.iterfind("{*}txBody"):
                first = frame.find("{*}p")
                remove_all(frame, "p").append(self.new_paragraph(first))
        return row

    def _new_run(self, text: str, model: Element, paragraph: Element) -> Element:
        run = paragraph.makeelement(qualify(paragraph, "br" if text == "\n" else "r"))
        form = paragraph.find("{*}endParaRPr") if model is None else model.find("{*}rPr")
        if form is not None:
            add_child(run, "rPr", **form.attrib).extend(map(deepcopy, form))
        if text != "\n":
            add_child(run, "t").text = text
        return run

    def _insert(self, run: Element, spot: Element) -> None:
        spot.addprevious(run)

    def _delete_run(self, run: Element) -> None:
        run.getparent().remove(run)

    def _join(self, first: Element, second: Element) -> None:
        append_runs(first, content_of(second))
        second.getparent().remove(second)

    def _split(self, spot: Element) -> bool:
        first = spot.getparent()
        first.addnext(second := self.new_paragraph(first))
        content = content_of(first)
        append_runs(second, content[content.index(spot) :])
        return True
