"""OpenDocument texts and slides, as HTML.

odfdo and pandoc were tried. Both lose clause numbers and comments, and each loses more.
"""

import re
from html import escape
from typing import Any

from onbelay.tools.documents.conversion import HTML_WEIGHT, Conversion, parsed_xml
from onbelay.tools.documents.formatting import decode_symbols
from onbelay.tools.documents.html import html_to_text
from onbelay.tools.documents.numbering import ListCounter, numeral
from onbelay.tools.documents.ooxml.elements import local_name
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.slide_order import Shape, sort_for_reading
from onbelay.tools.errors import ToolError

_TAGS = {"table": "table", "table-row": "tr", "line-break": "br", "text-box": "div"}
_ASIDES = {"note-body": "Note", "annotation": "Comment", "notes": "Notes", "desc": "Picture"}
_LEFT_OUT = {
    *("tracked-changes", "covered-table-cell", "note-citation", "number", "forms", "ruby-text"),
    *("creator", "date", "creator-initials", "title", "sequence-decls", "binary-data"),
    "page-number",
}
_POINTS = {"cm": 72 / 2.54, "mm": 72 / 25.4, "in": 72, "pc": 12, "px": 0.75}
_MOST_REPEATS = 100
_MOST_STYLES = 20  # that are based on each other


def read(data: bytes, conversion: Conversion) -> str:
    package = Package(conversion.name, data)
    if b"encryption-data" in package.get("META-INF/manifest.xml"):
        raise ToolError("unreadable", f"{conversion.name} is password-protected.")
    names = [*package.matching("styles.xml"), "content.xml"]
    roots = [parsed_xml(conversion.admit(package.read(name), HTML_WEIGHT)) for name in names]
    writer = _HtmlWriter(roots, conversion)
    margins = (one for one in roots[0].iter("{*}header", "{*}footer"))
    markup = "".join(map(writer.render, [roots[-1].find("{*}body"), *margins]))
    return html_to_text(markup, conversion, package.get)


def attribute(element: Any, name: str, default: str = "") -> str:
    """An attribute's value, in whatever namespace."""
    values = (value for key, value in element.items() if key.rpartition("}")[2] == name)
    return str(next(values, default))


def _read_field(field: Any) -> str:
    """The value of a checkbox or a list, in a form that came from Word."""
    given = [(attribute(one, "name"), attribute(one, "value")) for one in field]
    if attribute(field, "type").endswith("CHECKBOX"):
        return "☒" if ("Checkbox_Checked", "true") in given else "☐"
    entries = [value for name, value in given if name == "Dropdown_ListEntry"]
    return "".join(entries[int(dict(given).get("Dropdown_Selected") or 0) :][:1])


def _place_shapes(group: Any) -> list[Shape]:
    shapes = []
    for child in group:
        if local_name(child) in ("g", "a"):
            shapes += [Shape.group(members)] if (members := _place_shapes(child)) else []
            continue
        box = [_parse_length(attribute(child, name)) for name in ("x", "y", "width", "height")]
        # A shape that is turned has its place here.
        if moved := re.search(r"translate ?\((\S+)[ ,]+(\S+)\)", attribute(child, "transform")):
            box[:2] = map(_parse_length, moved.groups())
        shapes.append(Shape(child, box[0], box[1], box[2], box[3]))
    return shapes


def _parse_length(text: str) -> float:
    found = re.match(r"(-?\d*\.?\d+)(\w*)", text)
    return float(found[1]) * _POINTS.get(found[2], 1) if found else 0


def _reading_rank(shape: Any) -> int:
    """A slide's title is read first, and its notes and comments last."""
    return 2 if local_name(shape) in _ASIDES else int(attribute(shape, "class") != "title")


class _HtmlWriter:
    def __init__(self, roots: list[Any], conversion: Conversion) -> None:
        def index_by_name(tag: str) -> dict[str, Any]:
            return {attribute(one, "name"): one for root in roots for one in root.iter(tag)}

        self._conversion, self._slides = conversion, 0
        self._styles, self._list_styles = index_by_name("{*}style"), index_by_name("{*}list-style")
        self._fonts = {
            name: attribute(font, "font-family").strip("'")
            for name, font in index_by_name("{*}font-face").items()
        }
        self._outline = next(iter(index_by_name("{*}outline-style").values()), None)
        self._counters: dict[str, ListCounter] = {}
        self._lists: list[str] = []
        self._mark = ""

    def render(self, element: Any) -> str:
        name = local_name(element)
        if name in _LEFT_OUT:
            return ""
        if name in _ASIDES:
            mark, self._mark = self._mark, ""
            said = re.sub(r"</?(?:p|div)>", " ", self._render_children(element)).strip()
            self._mark = mark
            return f" [{_ASIDES[name]}: {said}]" if said else ""
        match name:
            case "p" | "h":
                mark, self._mark = self._mark or self._number_heading(element), ""
                self._conversion.spend(characters=len(mark))
                return f"<p>{escape(mark)} {self._render_styled(element)}</p>"
            case "span":
                return self._render_styled(element)
            case "s" | "tab":
                return " "
            case "fieldmark":
                return escape(_read_field(element))
            case "control":
                self._conversion.gaps.append("a form's control")
            case "list":
                return self._render_list(element)
            case "list-item" if len(element) and local_name(element[0]) != "list":
                level, start = len(self._lists) - 1, attribute(element, "start-value")
                style = self._lists[-1]
                self._mark = self._number_item(self._list_styles.get(style), style, level, start)
            case "table-cell":
                width, height = (
                    attribute(element, f"number-{of}-spanned") for of in ("columns", "rows")
                )
                cell = f'<td colspan="{escape(width)}" rowspan="{escape(height)}">'
                repeats = min(
                    int(attribute(element, "number-columns-repeated", "1")), _MOST_REPEATS
                )
                cell += f"{self._render_children(element)}</td>"
                more = max(repeats - 1, 0)
                self._conversion.spend(cell.count("</") * more, len(cell) * more)
                return cell * repeats
            case "page":
                self._slides += 1
                shapes = sorted(sort_for_reading(_place_shapes(element)), key=_reading_rank)
                return f"<p>[slide {self._slides}]</p>{''.join(map(self.render, shapes))}"
            case "image" if element.getprevious() is None:  # a later one only stands in
                return f'<img src="{escape(attribute(element, "href"))}">'
            case "object" | "object-ole" | "plugin":
                self._conversion.gaps.append("a chart, a formula or an embedded file")
        inside = self._render_children(element)
        return f"<{_TAGS[name]}>{inside}</{_TAGS[name]}>" if name in _TAGS else inside

    def _render_children(self, element: Any) -> str:
        children = (self.render(child) + escape(child.tail or "") for child in element)
        return escape(element.text or "") + "".join(children)

    def _render_styled(self, element: Any) -> str:
        inside, style = self._render_children(element), attribute(element, "style-name")
        if self._find_style_setting(style, "display") == "none":
            return ""
        if not len(element):
            font = self._fonts.get(self._find_style_setting(style, "font-name"), "")
            inside = escape(decode_symbols(element.text or "", font))
        if self._find_style_setting(style, "text-line-through-style") not in ("", "none"):
            inside = f"<s>{inside}</s>"
        position = self._find_style_setting(style, "text-position") or "0"
        tag = "sub" if position.startswith(("sub", "-")) else "sup"
        return inside if position[0] == "0" else f"<{tag}>{inside}</{tag}>"

    def _find_style_setting(self, style: str, name: str) -> str:
        for _ in range(_MOST_STYLES):
            if style not in self._styles:
                break
            for own in self._styles[style].iterfind("{*}text-properties"):
                if value := attribute(own, name):
                    return value
            style = attribute(self._styles[style], "parent-style-name")
        return ""

    def _render_list(self, element: Any) -> str:
        style = attribute(element, "style-name") or "".join(self._lists[-1:])
        goes_on = attribute(element, "continue-numbering") == "true"
        if not (self._lists or goes_on or attribute(element, "continue-list")):
            self._counters.pop(style, None)
        self._lists.append(style)
        inside = self._render_children(element)
        self._lists.pop()
        return inside

    def _number_heading(self, element: Any) -> str:
        level = attribute(element, "outline-level")
        if not level or attribute(element, "is-list-header") == "true":
            return ""
        return self._number_item(self._outline, "outline", int(level) - 1, "")

    def _number_item(self, style: Any, name: str, level: int, restart: str) -> str:
        levels = {} if style is None else {int(attribute(s, "level")) - 1: s for s in style}
        if level not in levels or not attribute(levels[level], "num-format"):
            return "" if name == "outline" else "-"

        def start(place: int) -> int:
            return int(attribute(levels.get(place, levels[level]), "start-value", "1"))

        counter, own = self._counters.setdefault(name, ListCounter()), levels[level]
        counter.advance(level, int(restart or start(level)), bool(restart))
        shown = range(max(level + 1 - int(attribute(own, "display-levels", "1")), 0), level + 1)
        numbers = (
            numeral(
                counter.at(n, start(n)), attribute(levels.get(n, own), "num-format").split(",")[0]
            )
            for n in shown
        )
        return attribute(own, "num-prefix") + ".".join(numbers) + attribute(own, "num-suffix")
