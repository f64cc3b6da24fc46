"""The formulas in a sheet's cells, found without reading the other cells."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from onbelay.tools.office.xlsx.formulas.tokens import copy_formula
from onbelay.tools.office.xlsx.parts.areas import Area, Place, column_number, parse_areas
from onbelay.tools.office.xlsx.parts.cells import parse_attributes, unescape
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_FORMULA = re.compile(rb"<f\b([^>]*)>([^<]*)")
_START = re.compile(rb'<c r="([A-Z]+)')
_SHARED = re.compile(rb"""\bsi=["'](\d+)""")


class Formula(NamedTuple):
    place: Place
    source: str
    """The text as it stands in the file: for a shared formula, in its first cell."""
    shared_from: Place | None = None
    array: Area | None = None

    @property
    def text(self) -> str:
        row, column = self.shared_from or self.place
        return copy_formula(self.source, self.place[0] - row, self.place[1] - column)

    @property
    def shape(self) -> object:
        """Equal for the copies of a formula that reads its own row, or the one above."""
        row = self.place[0]
        return self.shared_from or self.source.replace(str(row), "\0").replace(str(row - 1), "\1")


def find_formulas(sheet: Worksheet) -> Iterator[Formula]:
    """A sheet's formulas from the top down. Cells may be rewritten meanwhile."""
    shared: dict[bytes, tuple[str, Place]] = {}
    for row in sorted(sheet.rows):
        xml = sheet.rows[row]
        for found in _FORMULA.finditer(xml):
            start = _START.match(xml, xml.rfind(b"<c ", 0, found.start()))
            if not start:
                continue
            place, attributes = (row, column_number(start[1])), found[1]
            text = "" if attributes.endswith(b"/") else unescape(found[2].decode())
            if b"shared" in attributes and (index := _SHARED.search(attributes)):
                if text:
                    shared[index[1]] = text, place
                yield Formula(place, *shared.get(index[1], ("", place)))
            elif b"ref=" in attributes:
                areas = parse_areas(parse_attributes(attributes.decode()).get("ref"))
                yield Formula(place, text, array=areas[0] if areas else None)
            else:
                yield Formula(place, text)


def set_formula(sheet: Worksheet, place: Place, text: str) -> None:
    """The cell keeps its value. A shared formula becomes its own."""
    cell = sheet.cell(place)
    if cell.formula_attributes.get("t") == "shared":
        for name in ("t", "si", "ref"):
            cell.formula_attributes.pop(name, None)
    cell.formula = text
    sheet.put(place, cell)


def unshare(sheet: Worksheet, origins: set[Place | None], but: Container[Place] = ()) -> None:
    """Give a formula of its own to each cell that still shares that of one of these."""
    if origins - {None}:
        for formula in find_formulas(sheet):
            if formula.shared_from and formula.shared_from in origins and formula.place not in but:
                set_formula(sheet, formula.place, formula.text)
