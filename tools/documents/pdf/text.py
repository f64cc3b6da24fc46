"""PDF. PDFium gives the text. The slower pdfplumber reads the pages that may hold a table."""

import io
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium

from onbelay.tools.documents.conversion import Conversion, Rows
from onbelay.tools.documents.page_layout import Word, lay_out_words
from onbelay.tools.documents.pdf.annotations import read_annotations
from onbelay.tools.documents.pdf.marks import Box, may_have_marks, write_out_marks
from onbelay.tools.documents.pdf.rotation import (
    angle_of,
    direction_filter,
    filter_text,
    find_directions,
    rotate_to_level,
)
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import some

MOST_PAGES = 5000
_LARGE_PICTURE = 0.15  # of the page
_SHORT_TEXT = 200  # characters: beside a picture, that is a stamp or a caption
_PIXELS = 2000  # on the longer side, for OCR
_AngleTest = Callable[[float], bool] | None
_lock = threading.RLock()  # PDFium is not safe across threads

# Without a handler, their warnings about odd files would be printed.
for library in ("pypdf", "pdfminer", "pdfplumber"):
    logging.getLogger(library).addHandler(logging.NullHandler())


def read(data: bytes, conversion: Conversion) -> str:
    with _lock, ExitStack() as stack:
        try:
            document = stack.enter_context(closing(pdfium.PdfDocument(data)))
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise ToolError("unreadable", f"{conversion.name} is password-protected.") from None
            raise
        if len(document) > MOST_PAGES:
            raise ToolError(
                "too_large", f"{conversion.name} has over {MOST_PAGES} pages. Split it."
            )
        return _PdfReader(document, data, conversion, stack).read()


class _PdfReader:
    def __init__(
        self, document: Any, data: bytes, conversion: Conversion, stack: ExitStack
    ) -> None:
        self._document, self._data, self._conversion = document, data, conversion
        self._stack = stack
        self._unread: list[str] = []

    def read(self) -> str:
        conversion, parts = self._conversion, []
        open_table = False
        for index in range(len(self._document)):
            conversion.report(index, len(self._document))
            known = len(conversion.tables)
            with closing(self._document[index]) as page:
                if text := self._read_page(page, index):
                    parts += [f"[PDF page {index + 1}]", text]
            has_tables = len(conversion.tables) > known
            if open_table and has_tables:
                _join_continued_table(conversion.tables, known)
            open_table = has_tables
        if self._unread:
            where = f"a scan or a picture on PDF page {some(self._unread)}"
            conversion.gaps.append(f"{where} ({conversion.why_not_recognised})")
        elif not parts:
            conversion.gaps.append("its pages are blank, or a scan in which no text was found")
        if self._document.get_formtype() in (2, 3):
            conversion.gaps.append("what only its XFA form holds")
        for index in range(self._document.count_attachments()):
            file = self._document.get_attachment(index)
            parts.append(
                conversion.read_attachment(file.get_name(), bytes(file.get_data()), conversion)
            )
        return "\n".join(filter(None, parts))

    def _read_page(self, page: Any, index: int) -> str:
        layer = page.get_textpage()
        directions = find_directions(layer)
        if any(directions) or (directions and page.get_rotation()):
            texts = (self._read_rotated(index, one, directions) for one in directions)
            text = "\n".join(filter(None, texts))
        else:
            text = self._read_level(page, layer, index, None)
        parts = [text, *self._read_pictures(page, index, text)]
        if pdfium.raw.FPDFPage_GetAnnotCount(page):
            parts += read_annotations(self._pypdf.pages[index], layer)
        return "\n".join(filter(None, parts))

    def _read_rotated(self, index: int, direction: int, directions: list[int]) -> str:
        data = rotate_to_level(self._document, index, direction)
        with ExitStack() as stack:
            copy = stack.enter_context(closing(pdfium.PdfDocument(data)))
            page, reader = copy[0], _PdfReader(copy, data, self._conversion, stack)
            is_wanted = direction_filter(direction, directions) if directions[1:] else None
            return reader._read_level(page, page.get_textpage(), 0, is_wanted)

    def _read_level(self, page: Any, layer: Any, index: int, is_wanted: _AngleTest) -> str:
        text = filter_text(layer, is_wanted) if is_wanted else layer.get_text_range()
        text = re.sub(r"[\x02\ufffe]", "", text).replace("\r\n", "\n").strip()
        boxes = [layer.get_rect(place) for place in range(layer.count_rects())]
        if text and (_may_hold_a_table(boxes) or may_have_marks(page, layer, boxes)):
            return self._read_layout(index, is_wanted)
        return text

    def _read_pictures(self, page: Any, index: int, text: str) -> Iterator[str]:
        quarters = page.get_rotation() // 90
        width, height = page.get_size()[:: -1 if quarters % 2 else 1]
        bounds = [one.get_bounds() for one in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])]
        shares = [
            (right - left) * (top - low) / (width * height) for left, low, right, top in bounds
        ]
        is_scan = sum(shares) > _LARGE_PICTURE and len(text) < _SHORT_TEXT
        is_scan |= not text and any(page.get_objects())  # letters may be drawn as outlines
        # A picture that fills a page of text is a scan with its text layer, or a background.
        large = [
            box for box, share in zip(bounds, shares, strict=True) if _LARGE_PICTURE < share < 0.8
        ]
        for left, low, right, top in [(0, 0, width, height)] if is_scan else large:
            if not self._conversion.can_recognise:
                self._unread.append(str(index + 1))
                return
            crop = [max(margin, 0) for margin in (left, low, width - right, height - top)]
            crop = crop[quarters:] + crop[:quarters]  # it is cut after it is turned
            image = page.render(_PIXELS / max(width, height), crop=crop).to_pil()
            yield self._conversion.recognise(image)

    def _read_layout(self, index: int, is_wanted: _AngleTest) -> str:
        page, table = self._pdfplumber.pages[index], self._conversion.add_table
        if is_wanted:
            page.chars[:] = [one for one in page.chars if is_wanted(angle_of(*one["matrix"][:2]))]
        write_out_marks(page)
        blocks, rest = [], page
        for found in page.find_tables():
            rows = _extract_rows(found)
            if rows[1:] and sum(any(column) for column in zip(*rows, strict=True)) > 1:
                left, top, right, _ = found.bbox
                blocks.append(Word(f"{table(rows)}\n", left, right, top, top))
                rest = rest.filter(lambda char, box=found.bbox: not _is_inside(char, box))
        words = [
            Word(word["text"], word["x0"], word["x1"], word["top"], word["bottom"])
            for word in rest.extract_words(x_tolerance_ratio=0.15)
        ]
        page.close()
        return re.sub(r"\n+", "\n", lay_out_words([*words, *blocks], table)).strip("\n")

    @cached_property
    def _pdfplumber(self) -> Any:
        import pdfplumber

        return self._stack.enter_context(pdfplumber.open(io.BytesIO(self._data)))

    @cached_property
    def _pypdf(self) -> Any:
        from pypdf import PdfReader

        return PdfReader(io.BytesIO(self._data))


def _may_hold_a_table(boxes: list[Box]) -> bool:
    """Whether two lines have a wide gap, with a short text on one side of it."""
    lines = {
        round(low)
        for (left, low, right, top), (start, bottom, end, high) in pairwise(boxes)
        if min(top, high) > max(low, bottom) and start - right > 1.2 * (high - bottom)
        if right - left > 2 * (top - low) or end - start < 15 * (high - bottom)  # no bullet
    }
    return len(lines) > 1


def _extract_rows(table: Any) -> Rows:
    """A label holds for each row that its cell spans."""
    rows = table.extract(x_tolerance_ratio=0.15)
    tops = [row.bbox[1] for row in table.rows]
    for number, row in enumerate(table.rows):
        for column, box in enumerate(row.cells):
            label = rows[number][column] if box else ""
            below = number + 1
            while label and label[0].isalpha() and below < len(tops) and tops[below] < box[3] - 1:
                rows[below][column], below = label, below + 1
    return [[cell or "" for cell in row] for row in rows]


def _is_inside(char: dict[str, Any], box: Box) -> bool:
    x, y = (char["x0"] + char["x1"]) / 2, (char["top"] + char["bottom"]) / 2
    return bool(box[0] <= x <= box[2] and box[1] <= y <= box[3])


def _join_continued_table(tables: list[Rows], index: int) -> None:
    """A table goes on from the page before if it repeats the header, or is as wide and has none."""
    before, rows = tables[index - 1], tables[index]
    if rows[0] == before[0]:
        before += tables.pop(index)[1:]
    elif len(rows[0]) == len(before[0]) and _number_columns(rows[0]) & _number_columns(before[-1]):
        before += tables.pop(index)


def _number_columns(row: list[str]) -> set[int]:
    return {index for index, cell in enumerate(row) if re.match(r"\W{0,2}\d", cell)}
