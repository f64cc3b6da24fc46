"""Text that is turned on a PDF's page. Our readers find lines and tables only in level text."""

import io
import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from itertools import groupby
from typing import Any

import pypdfium2 as pdfium

_SAMPLE_STEP = 4  # characters
_SAME, _LEVEL = 10, 1  # degrees
_MOST_DIRECTIONS = 4


def find_directions(layer: Any) -> list[int]:
    """The directions of a page's text, in degrees anticlockwise, the most common first."""
    sample = (_angle_at(layer, index) for index in range(0, layer.count_chars(), _SAMPLE_STEP))
    found: list[int] = []
    for angle, _ in Counter(one for one in sample if one is not None).most_common():
        if all(_distance(angle, other) > _SAME for other in found):
            found.append(angle if _distance(angle, 0) > _LEVEL else 0)
    return found[:_MOST_DIRECTIONS]


def rotate_to_level(document: Any, index: int, direction: int) -> bytes:
    """A PDF of one page, turned so that the text of this direction is level."""
    with closing(pdfium.PdfDocument.new()) as copy:
        copy.import_pages(document, [index])
        with closing(copy[0]) as page:
            # Rounded, so that a table's rules come out exactly level.
            turn = pdfium.PdfMatrix(
                *(round(n, 6) for n in pdfium.PdfMatrix().rotate(direction).get())
            )
            left, low, right, top = turn.on_rect(*page.get_bbox())
            pdfium.raw.FPDFPage_TransFormWithClip(page, turn.translate(-left, -low).to_raw(), None)
            page.set_rotation(0)
            page.set_mediabox(0, 0, right - left, top - low)
            page.set_cropbox(0, 0, right - left, top - low)
        copy.save(file := io.BytesIO())
    return file.getvalue()


def direction_filter(direction: int, directions: list[int]) -> Callable[[float], bool]:
    """Whether text at an angle on the turned page is nearer to this direction than to another."""
    return lambda angle: min(directions, key=lambda d: _distance(angle + direction, d)) == direction


def filter_text(layer: Any, is_wanted: Callable[[float], bool]) -> str:
    angles = [_angle_at(layer, index) for index in range(layer.count_chars())]
    parts = []
    for keeps, same in groupby(enumerate(angles), lambda one: one[1] is None or is_wanted(one[1])):
        run = list(same)
        parts.append(layer.get_text_range(run[0][0], len(run)) if keeps else "")
    return "\n".join(filter(str.strip, "".join(parts).splitlines()))


def angle_of(across: float, up: float) -> int:
    return round(math.degrees(math.atan2(up, across))) % 360


def _angle_at(layer: Any, index: int) -> int | None:
    """A letter's angle, or None for a space. PDFium's own takes slanted letters for turned ones."""
    if pdfium.raw.FPDFText_GetUnicode(layer, index) <= ord(" "):
        return None
    pdfium.raw.FPDFText_GetMatrix(layer, index, matrix := pdfium.raw.FS_MATRIX())
    sign = math.copysign(1, pdfium.raw.FPDFText_GetFontSize(layer, index))
    return angle_of(matrix.a * sign, matrix.b * sign)


def _distance(one: float, other: float) -> float:
    return abs((one - other + 180) % 360 - 180)
