"""What a PDF shows only by drawing: a raised digit after a number, and a line through text."""

from itertools import groupby, islice, pairwise
from typing import Any

import pypdfium2 as pdfium

from onbelay.tools.documents.formatting import to_superscript

Box = tuple[float, float, float, float]
_THIN = 2.5  # points
_MOST_LINES = 300  # more are a drawing


def may_have_marks(page: Any, layer: Any, boxes: list[Box]) -> bool:
    """A quick look at PDFium's page, and at the boxes of its text."""
    for (left, low, right, top), (start, bottom, _, high) in pairwise(boxes):
        is_raised = low + (top - low) / 3 < bottom < top and 0 <= start - right < high - bottom
        if is_raised and layer.get_text_bounded(left, low, right, top).strip()[-1:].isdigit():
            return True
    paths = islice(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH]), _MOST_LINES)
    return any(
        low + (top - low) / 4 < (bottom + high) / 2 < top - (top - low) / 4
        for start, bottom, end, high in (path.get_bounds() for path in paths)
        if high - bottom < _THIN < end - start
        for left, low, right, top in boxes
        if start < right and left < end
    )


def write_out_marks(page: Any) -> None:
    """Write raised digits and strike-outs into the characters of pdfplumber's page."""
    for before, char in pairwise(page.chars):
        is_raised = before["top"] < char["bottom"] < before["bottom"] - before["height"] / 4
        goes_on = before["text"] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁻" and char["bottom"] == before["bottom"]
        if goes_on or (is_raised and before["text"].isdigit()):
            char["text"] = "⁻" if char["text"] in ("-", "−") else to_superscript(char["text"])
    lines = [one for one in [*page.lines, *page.rects] if one["height"] < _THIN < one["width"]]

    def is_struck(char: dict[str, Any]) -> bool:
        middle, base, size = (char["x0"] + char["x1"]) / 2, char["matrix"][5], char["size"]
        return any(
            line["x0"] < middle < line["x1"] and base + size / 8 < line["y0"] < base + size / 2
            for line in lines[:_MOST_LINES]
        )

    for struck, group in groupby(page.chars, is_struck):
        if struck and (run := [char for char in group if char["text"].strip()]):
            run[0]["text"] = f"[struck out: {run[0]['text']}"
            run[-1]["text"] += "]"
