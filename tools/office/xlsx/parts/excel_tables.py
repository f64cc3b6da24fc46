"""Excel's own tables (Insert > Table), and references to them such as `Sales[[#Totals],[Net]]`."""

import re
from dataclasses import dataclass

from onbelay.tools.documents.ooxml.elements import Element
from onbelay.tools.office.xlsx.parts.areas import Area, parse_areas
from onbelay.tools.office.xlsx.parts.cells import decode_text
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

ITEM = re.compile(r"(?:(?<=[\[@])|(?<=\],))(?!@)(?:'.|[^\[\]'])+(?=\])")
"""A column's name, or a word such as `#Totals`, within the brackets of a reference."""


@dataclass(frozen=True, eq=False)
class ExcelTable:
    sheet: Worksheet
    root: Element

    @property
    def name(self) -> str:
        return str(self.root.get("displayName") or self.root.get("name"))

    @property
    def area(self) -> Area:
        for area in parse_areas(self.root.get("ref")):
            return area
        raise self.sheet.package.damaged(f"the table {self.name} has no range")

    @property
    def body(self) -> Area:
        """The table's area without its header and its totals."""
        top, left, bottom, right = self.area
        top += int(self.root.get("headerRowCount", 1))
        return Area(top, left, bottom - int(self.root.get("totalsRowCount", 0)), right)

    @property
    def columns(self) -> list[Element]:
        return list(self.root.iterfind("{*}tableColumns/{*}tableColumn"))

    @property
    def headings(self) -> list[str]:
        return [decode_text(column.get("name", "")) for column in self.columns]

    def resolve(self, reference: str, row: int) -> Area | None:
        """The cells that it means in a formula of that row."""
        items = [unquote_item(item).lower() for item in ITEM.findall(reference)]
        words = {item.lower() for item in ITEM.findall(reference) if item.startswith("#")}
        area, body = self.area, self.body
        spans = {
            "#all": (area.top, area.bottom),
            "#data": (body.top, body.bottom),
            "#headers": (area.top, body.top - 1),
            "#totals": (body.bottom + 1, area.bottom),
            "#this row": (row, row),
        }
        words = {"#this row"} if "[@" in reference else words or {"#data"}
        headings = [heading.lower() for heading in self.headings]
        names = [item for item in items if item not in words]
        if not words <= spans.keys() or not set(names) <= set(headings):
            return None
        top, bottom = min(spans[word][0] for word in words), max(spans[word][1] for word in words)
        columns = [area.left + headings.index(name) for name in names] or [area.left, area.right]
        return Area(top, min(columns), bottom, max(columns)) if top <= bottom else None


def unquote_item(item: str) -> str:
    return re.sub(r"'(.)", r"\1", item)


def quote_item(heading: str) -> str:
    return re.sub(r"['#\[\]@]", r"'\g<0>", heading)
