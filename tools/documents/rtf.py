"""RTF, by striprtf. What it would drop is first written into the source as text."""

import re
from array import array
from itertools import groupby, pairwise

from striprtf.striprtf import rtf_to_text

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.formatting import (
    SYMBOL_FONTS,
    decode_symbols,
    mark_struck,
    to_superscript,
)
from onbelay.tools.documents.html import expand_spans

# Characters for private use, which pass through striprtf.
_CELL, _EDGES, _OPEN, _CLOSE = "\ue001", "\ue002", "\ue003", "\ue004"
_FORMATTED = re.compile(
    r"\\(strike|striked1|super|up[1-9]\d?|deleted|v)(?![a-z\d]) ?"
    r"((?:[^{}\\]|\\(?!plain|(?:strike|striked|v|deleted|up)0|nosupersub|par(?![a-z])|cell(?!x)).)*+)",
    re.DOTALL,
)
_ASIDE = re.compile(r"\{(?:\\\*)?\\(footnote|annotation|shptxt|header[lrf]?|footer[lrf]?)(?![a-z])")
_ASIDES = {"footnote": "Note", "annotation": "Comment", "shptxt": "Box"}
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_IN_A_ROW = re.compile(r"\\(trowd|cellx(-?\d+)|cell|nestcell|row)(?![a-z]) ?")
_FORM_FIELD = re.compile(r"\{\\field(?=[^}]{0,300}FORM(CHECKBOX|DROPDOWN))")
_FONT = re.compile(r"\{[^{};]{0,80}?\\f(\d+)[^{}; ]* ?(?:\{[^{}]*\})?([^{};]+);")
_IN_A_FONT = re.compile(
    r"\\f(\d+)((?:[^{}\\]|\\(?!f\d|plain|par|cell|row).)*+)(?=\}|\\f\d|\\plain)", re.DOTALL
)
_NEAR = 30  # twentieths of a point


def read(data: bytes, conversion: Conversion) -> str:
    source = data.decode("latin-1")
    if not source.lstrip().startswith("{\\rtf"):
        raise ValueError("it is no RTF")
    if re.search(r"\\(?:pict|object)(?![a-z])", source):
        conversion.gaps.append("a picture or an embedded file")
    if re.search(r"\\fldinst[ {]*EQ ", source):
        conversion.gaps.append("a formula, or a word with its reading")
    source = _decode_symbol_fonts(_insert_form_values(source, conversion))
    lines = _extract_text(source).split("\n")
    head = source[: _find_group_end(source, source.find("{\\fonttbl") + 1) + 1]
    asides: dict[str, None] = {}
    for aside in _ASIDE.finditer(source):
        inside = source[aside.end() : _find_group_end(source, aside.end())]
        if said := " ".join(_extract_text(f"{head}{{{inside}}}}}").split()):
            asides[f"[{_ASIDES[aside[1]]}: {said}]" if aside[1] in _ASIDES else said] = None
    parts: list[str] = []
    for is_row, group in groupby(lines, lambda line: _EDGES in line):
        run = list(group)
        parts += [_read_table(run, conversion)] if is_row else (" ".join(r.split()) for r in run)
    return "\n".join(filter(None, [*parts, *asides]))


def _insert_form_values(source: str, conversion: Conversion) -> str:
    def insert_value(start: re.Match[str]) -> str:
        field = source[start.end() : _find_group_end(source, start.end())]
        chosen = re.search(r"\\ffres(?!25)(\d+)", field) or re.search(r"\\ffdefres(\d+)", field)
        if not chosen:  # 25 means the default
            conversion.gaps.append("a form's field")
            return start[0]
        boxes = ["\\u9744?", "\\u9746?"] if start[1] == "CHECKBOX" else []
        entries = boxes or re.findall(r"\\ffl ([^}]*)", field)
        return f"{{\\uc1 {''.join(entries[int(chosen[1]) :][:1])}}}{start[0]}"

    return _FORM_FIELD.sub(insert_value, source)


def _decode_symbol_fonts(source: str) -> str:
    fonts = {number: name for number, name in _FONT.findall(source) if name in SYMBOL_FONTS}

    def decode_run(run: re.Match[str]) -> str:
        if run[1] not in fonts or run[2].rstrip().endswith(";"):  # or the table of fonts
            return run[0]
        signs = decode_symbols(rtf_to_text(f"{{{run[2]}}}", "latin-1"), fonts[run[1]])
        units = array("H", signs.encode("utf-16")[2:])
        return "{\\uc1 " + "".join(f"\\u{unit}?" for unit in units) + "}"

    return _IN_A_FONT.sub(decode_run, source) if fonts else source


def _extract_text(source: str) -> str:
    """Each row of a table is one line, which ends with the right edges of its cells."""
    edges: list[str] = []

    def mark_cells(found: re.Match[str]) -> str:
        if found[1] == "trowd":
            edges.clear()
        elif found[2]:
            edges.append(found[2])
        elif found[1] == "row":
            return f" {_EDGES}{','.join(edges)}\\par "
        return f" {_CELL}" if found[1] == "cell" else " " if found[1] == "nestcell" else "\\b0 "

    marked = _FORMATTED.sub(rf"{{}}{_OPEN}\1:{{}}\2{{}}{_CLOSE}", source)
    marked = re.sub(
        r"\\intbl(?![a-z])((?:(?!\\cell).){0,5000}?)\\par(?![a-z])",
        r"\\b0 \1 ",
        marked,
        flags=re.DOTALL,
    )
    text: str = rtf_to_text(_IN_A_ROW.sub(mark_cells, marked), errors="replace")
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(f"{_OPEN}(\\w+):([^{_CLOSE}]*){_CLOSE}", _apply_format, text)


def _apply_format(found: re.Match[str]) -> str:
    if found[1] in ("v", "deleted"):
        return ""
    return (
        to_superscript(found[2]) if found[1].startswith(("super", "up")) else mark_struck(found[2])
    )


def _find_group_end(source: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(source, start):
        if not (depth := depth + {"{": 1, "}": -1}.get(brace[0], 0)):
            return brace.start()
    return len(source)


def _read_table(lines: list[str], conversion: Conversion) -> str:
    """A cell is as wide as the number of edges, of any row, that it reaches over."""
    rows = [line.partition(_EDGES) for line in lines]
    edges = [[int(edge) for edge in re.findall(r"-?\d+", listed)] for _, _, listed in rows]
    every = sorted({edge for row in edges for edge in row})
    every = every[:1] + [edge for before, edge in pairwise(every) if edge - before > _NEAR]
    cells = []
    for (text, _, _), own in zip(rows, edges, strict=True):
        ends = [0, *(sum(edge <= right for edge in every) for right in own)]
        widths = [max(end - start, 1) for start, end in pairwise(ends)]
        texts = text.split(_CELL)[:-1]
        cells.append([(t, w, 1) for t, w in zip(texts, widths + [1] * len(texts), strict=False)])
    return conversion.add_table(expand_spans(cells))
