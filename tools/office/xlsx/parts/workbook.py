"""A workbook's parts, each read when it is first needed, and written only if it changed."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from onbelay.tools.documents.ooxml.elements import Element, link_id
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.errors import ToolError
from onbelay.tools.office.xlsx.parts.areas import Place, name_cell
from onbelay.tools.office.xlsx.parts.cells import Cell, CellError, Stored, to_serial
from onbelay.tools.office.xlsx.parts.excel_tables import ExcelTable
from onbelay.tools.office.xlsx.parts.strings import SharedStrings
from onbelay.tools.office.xlsx.parts.styles import Styles
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

Location = tuple[Worksheet, Place]
_WITH_CELLS = ("worksheet", "xlMacrosheet")
_NAMED = 3  # cells in a note


class Workbook:
    def __init__(self, name: str, data: bytes) -> None:
        self.package = Package(name, data)
        self.part = self.package.main_part
        self.root = self.package.edit(self.part)
        links = self.package.relationships(self.part)
        self.tabs = list(self.root.iterfind("{*}sheets/{*}sheet"))
        """The element of each sheet, also of one that is only a chart."""
        self.sheets = [
            Worksheet(self.package, tab.get("name", ""), link.target)
            for tab in self.tabs
            if (link := links.get(link_id(tab))) and link.kind in _WITH_CELLS
        ]
        self._by_title = {sheet.title.lower(): sheet for sheet in self.sheets}
        self.renamed: dict[str, str] = {}
        """The new titles of sheets, by their old ones in lower case."""
        self.notes: list[str] = []
        self.concerns = ["would break the digital signature in"] * self.package.is_signed

    def related_trees(self, part: str, *kinds: str) -> list[Element]:
        """What is changed in them is saved."""
        return [self.package.edit(target) for target in self.package.related(part, *kinds)]

    def rewrite_vml(
        self, part: str, pattern: re.Pattern[bytes], rewrite: Callable[[re.Match[bytes]], bytes]
    ) -> None:
        """Change a sheet's comment boxes and controls as text: VML is not always well-formed."""
        for vml in self.package.related(part, "vmlDrawing"):
            if (new := pattern.sub(rewrite, old := self.package.read(vml))) != old:
                self.package.write(vml, new)

    def find_sheet(self, title: str) -> Worksheet | None:
        return self._by_title.get(title.lower())

    def find_sheets(self, titles: str) -> list[Worksheet]:
        """One, or all from `Jan:Dec`."""
        ends = [self.find_sheet(title) for title in titles.split(":")]
        found = [self.sheets.index(sheet) for sheet in ends if sheet]
        return self.sheets[min(found) : max(found) + 1] if all(ends) else []

    def retitle(self, tab: Element, title: str) -> None:
        if sheet := self._by_title.pop(tab.get("name").lower(), None):
            sheet.title, self._by_title[title.lower()] = title, sheet
        self.renamed[tab.get("name").lower()] = title
        tab.set("name", title)

    @cached_property
    def strings(self) -> SharedStrings:
        return SharedStrings(self.package)

    @cached_property
    def styles(self) -> Styles:
        return Styles(self.package)

    @cached_property
    def tables(self) -> list[ExcelTable]:
        return [
            ExcelTable(sheet, root)
            for sheet in self.sheets
            for root in self.related_trees(sheet.part, "table")
        ]

    def tables_in(self, sheet: Worksheet) -> list[ExcelTable]:
        return [table for table in self.tables if table.sheet is sheet]

    def find_table(self, reference: str, at: Location | None) -> ExcelTable | None:
        """A reference that has no table's name means the table that it stands in."""
        if name := reference.partition("[")[0].lower():
            return next((table for table in self.tables if table.name.lower() == name), None)
        return next((t for t in self.tables_in(at[0]) if t.area.holds(at[1])), None) if at else None

    @cached_property
    def names(self) -> dict[tuple[Worksheet | None, str], Element]:
        """The defined names, by the sheet that they are local to and their name in lower case."""
        local = {str(n): self.find_sheet(tab.get("name", "")) for n, tab in enumerate(self.tabs)}
        return {
            (local.get(name.get("localSheetId")), name.get("name", "").lower()): name
            for name in self.root.iterfind("{*}definedNames/{*}definedName")
        }

    @cached_property
    def charts(self) -> list[Element]:
        parts = self.package.related(self.part, "worksheet", "chartsheet")
        drawings = [one for part in parts for one in self.package.related(part, "drawing")]
        return [root for part in drawings for root in self.related_trees(part, "chart", "chartEx")]

    @cached_property
    def pivot_caches(self) -> list[Element]:
        return self.related_trees(self.part, "pivotCacheDefinition")

    @cached_property
    def is_1904(self) -> bool:
        return self.setting("workbookPr", "date1904") in ("1", "true")

    def is_unknown(self, result: Stored) -> bool:
        """Some libraries store 0 for each formula, and ask for all to be computed on opening."""
        return result is None or (result == 0 and self._is_computed_on_opening)

    @cached_property
    def _is_computed_on_opening(self) -> bool:
        return self.setting("calcPr", "fullCalcOnLoad") in ("1", "true")

    def setting(self, element: str, attribute: str) -> str | None:
        return next((one.get(attribute) for one in self.root.iterfind(f"{{*}}{element}")), None)

    def value(self, cell: Cell) -> Stored:
        if (text := cell.stored) is None:
            return None
        try:
            match cell.kind:
                case "n":
                    return float(text)
                case "s":
                    return self.strings.text(int(text))
                case "b":
                    return text in ("1", "true")
                case "e":
                    return CellError(text)
                case "d":
                    iso = text if re.match(r"\d{4}-", text) else f"1899-12-30T{text.lstrip('T')}"
                    moment = datetime.fromisoformat(iso).replace(tzinfo=None)
                    return to_serial(moment if iso == text else moment.time(), self.is_1904)
        except (ValueError, IndexError):
            raise self.package.damaged(f"a cell holds {text!r}, which is not of its type") from None
        return text

    def refusal(self, why: str, cure: str) -> ToolError:
        return ToolError("not_supported", f"{self.package.name} was not changed: {why}.", cure)

    def save(self) -> bytes:
        for sheet in self.sheets:
            sheet.save()
            sheet.rows.clear()  # so that a large sheet is not held twice while it is packed
        return self.package.save()


def list_cells(locations: list[Location]) -> str:
    """Name cells in a note: `Sales!D2, Sales!D3, Sales!D4 and 5 more`."""
    first = sorted({(sheet.title, place) for sheet, place in locations})
    names = ", ".join(f"{title}!{name_cell(place)}" for title, place in first[:_NAMED])
    return f"{names} and {len(first) - _NAMED:,} more" if first[_NAMED:] else names
