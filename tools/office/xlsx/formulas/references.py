"""Every place where a workbook keeps a formula, so that all can be rewritten alike."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from onbelay.tools.documents.ooxml.elements import Element, local_name
from onbelay.tools.office.xlsx.formulas.cell_formulas import find_formulas, set_formula, unshare
from onbelay.tools.office.xlsx.formulas.tokens import BROKEN
from onbelay.tools.office.xlsx.parts.areas import Area, name_cell, parse_areas
from onbelay.tools.office.xlsx.parts.cells import escape, unescape
from onbelay.tools.office.xlsx.parts.workbook import Location, Workbook, list_cells
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet

_IN_CONTROLS = ("fmlaLink", "fmlaRange", "fmlaGroup", "fmlaTxbx", "linkedCell", "listFillRange")
_IN_VML = re.compile(rb"(<(?:\w+:)?Fmla(?:Link|Range|Group|Txbx|Pict)>)([^<]*)")


class Site(NamedTuple):
    """Where a formula stands."""

    kind: Literal["cell", "rule", "name", "link"]
    """A rule is written for the first of its cells, a name for A1, and a link for none."""
    sheet: Worksheet | None
    areas: list[Area]
    """The cells that it is for."""
    label: str = ""


Rewrite = Callable[[str, Site], str]


def rewrite_formulas(book: Workbook, rewrite: Rewrite) -> list[Location]:
    """Returns the cells that were rewritten. A reference that breaks becomes a concern."""
    rewritten: list[Location] = []
    broken_cells: list[Location] = []
    broken: list[str] = []
    for sheet in book.sheets:
        origins = set()
        new = {}
        for formula in find_formulas(sheet):
            old = formula.text
            if (text := rewrite(old, Site("cell", sheet, [Area.of(formula.place)]))) != old:
                new[formula.place] = text
                origins.add(formula.shared_from)
                if text.count(BROKEN) > old.count(BROKEN):
                    broken_cells.append((sheet, formula.place))
        unshare(sheet, origins, new)
        for place, text in new.items():
            set_formula(sheet, place, text)
            rewritten.append((sheet, place))

    def rewrite_other(old: str, site: Site) -> str:
        text = rewrite(old, site)
        if text.count(BROKEN) > old.count(BROKEN) and site.label:
            broken.append(site.label)
        return text

    for element, attribute, site in _find_outside_cells(book):
        if attribute and element.get(attribute):
            element.set(attribute, rewrite_other(element.get(attribute), site))
        elif not attribute and element.text:
            element.text = rewrite_other(element.text, site)
    for sheet in book.sheets:
        book.rewrite_vml(sheet.part, _IN_VML, partial(_rewrite_control, rewrite_other, sheet))
    broken[:0] = [f"the formulas of {list_cells(broken_cells)}"] if broken_cells else []
    if broken:
        book.concerns.append(f"would turn {', '.join(dict.fromkeys(broken))} into {BROKEN} in")
    return rewritten


def areas_of(element: Element) -> list[Area]:
    """The cells that a rule, a sparkline or a link is set for."""
    for owner in (element, *element.iterancestors()):
        if text := owner.get("sqref") or owner.findtext("{*}sqref") or owner.get("ref"):
            return parse_areas(text)
    return []


def _find_outside_cells(book: Workbook) -> Iterator[tuple[Element, str, Site]]:
    """An element, and its attribute that has the formula, unless its text does."""
    for (scope, _), name in book.names.items():
        is_own = not name.get("name", "").startswith("_xlnm.")
        yield name, "", Site("name", scope, [], f"the name {name.get('name')}" * is_own)
    for chart in book.charts:
        for element in chart.iter("{*}f", "{*}sqref"):
            yield element, "", Site("link", None, [], "a chart's series")
    for table in book.tables:
        for number, column in enumerate(table.columns, table.area.left):
            body = table.body._replace(left=number, right=number)
            for element in column.iterfind("{*}calculatedColumnFormula"):
                yield element, "", Site("rule", table.sheet, [body])
            for element in column.iterfind("{*}totalsRowFormula"):
                yield element, "", Site("cell", table.sheet, [body.in_row(table.area.bottom)])
    for sheet in book.sheets:
        yield from _find_in_sheet(book, sheet)


def _find_in_sheet(book: Workbook, sheet: Worksheet) -> Iterator[tuple[Element, str, Site]]:
    for element in sheet.root.iter("{*}formula", "{*}formula1", "{*}formula2", "{*}f", "{*}cfvo"):
        areas = areas_of(element)
        if local_name(element.getparent()).startswith("sparkline"):
            yield element, "", Site("link", sheet, areas, "a sparkline")
        else:
            label = f"the rule for {name_cell(areas[0].corner)}" if areas else "a rule"
            attribute = "val" if local_name(element) == "cfvo" else ""
            yield element, attribute, Site("rule", sheet, areas, label)
    for link in sheet.root.iterfind("{*}hyperlinks/{*}hyperlink"):
        if not any(key.endswith("}id") for key in link.attrib):
            yield link, "location", Site("link", sheet, areas_of(link), "a link")
    controls = [*sheet.root.iter("{*}controlPr"), *book.related_trees(sheet.part, "ctrlProp")]
    for control in controls:
        for attribute in _IN_CONTROLS:
            yield control, attribute, Site("link", sheet, [], "a control's link")
    for drawing in book.related_trees(sheet.part, "drawing"):
        for shape in drawing.iter("{*}sp"):
            yield shape, "textlink", Site("link", sheet, [], "a text box's link")


def _rewrite_control(rewrite: Rewrite, sheet: Worksheet, found: re.Match[bytes]) -> bytes:
    old = unescape(found[2].decode(errors="replace"))
    text = rewrite(old, Site("link", sheet, [], "a control's link"))
    return found[0] if text == old else found[1] + escape(text).encode()
