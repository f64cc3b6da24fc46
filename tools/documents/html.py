"""HTML as text and tables. Most other formats are turned into HTML first."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml import etree, html

from onbelay.tools.documents.conversion import Conversion, Rows, merged_cell_text
from onbelay.tools.documents.formatting import to_subscript, to_superscript
from onbelay.tools.documents.numbering import numeral
from onbelay.tools.errors import ToolError

MOST_CELLS = 2_000_000
MOST_NESTING = 250
_HIDDEN = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_STRUCK = re.compile(r"(?i)text-decoration[^;]*line-through")
_CLASS = re.compile(r"(?:^|,)\s*\w*\.([\w-]+)\s*(?=,|$)")
_MATH = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "mroot": "({})^(1/{})"}
_EMPTY_CELL = "\ue000"  # stands for an empty cell, whose spaces would be dropped
_AS_A_BROWSER = ParserConfig(css=CSS_PROFILES["strict"])  # the default puts spaces around spans
Pictures = Callable[[str], bytes]


def read(data: bytes, conversion: Conversion) -> str:
    return html_to_text(conversion.decode(data), conversion)


def html_to_text(markup: str, conversion: Conversion, pictures: Pictures = lambda name: b"") -> str:
    """`pictures` gives those that lie beside the page, by their `src`."""
    if (root := _parse_html(markup, conversion.name)) is None:
        return ""
    styles = "".join(one.text or "" for one in root.iter("style"))
    rules = (rule.rpartition("{") for rule in styles.split("}") if _STRUCK.search(rule))
    classes = {name for selectors, _, _ in rules for name in _CLASS.findall(selectors)}
    for element in list(root.iter(etree.Element)):
        if classes.intersection(element.get("class", "").split()):
            element.set("style", f"{element.get('style', '')};text-decoration:line-through")
        _rewrite_element(element, conversion, pictures)
    tables = list(root.iter("table"))
    first = len(conversion.tables)
    for table in reversed(tables):  # the inner ones first
        _rewrite_table(table, conversion)
    conversion.tables[first:] = reversed(conversion.tables[first:])
    return _render_text(root).replace(_EMPTY_CELL, "")


def expand_spans(cells: list[list[tuple[str, int, int]]]) -> Rows:
    """Rows of cells with their text, width and height, as a grid."""
    rows: Rows = []
    hanging: dict[int, tuple[str, int]] = {}
    size = 0
    for number, written in enumerate(cells):
        row = {column: text for column, (text, last) in hanging.items() if last >= number}
        column = 0
        for text, width, height in written:
            while column in row:
                column += 1
            for offset in range(width):
                row[column + offset] = "" if offset else text
                if height > 1:
                    label = "" if offset else merged_cell_text(text)
                    hanging[column + offset] = label, number + height - 1
        rows.append([row.get(index, "") for index in range(max(row, default=-1) + 1)])
        size = max(size, len(rows[-1]))
        if size * len(rows) > MOST_CELLS:
            raise ToolError("too_large", f"A table in it has over {MOST_CELLS:,} cells. Split it.")
    return rows


def _parse_html(markup: str, name: str) -> Any:
    parser = html.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    if (root := etree.fromstring(markup.encode(errors="replace") or b" ", parser)) is None:
        return None
    depth = 0
    for event, _ in etree.iterwalk(root, ("start", "end")):
        if (depth := depth + (1 if event == "start" else -1)) > MOST_NESTING:
            raise ToolError("too_large", f"{name} is nested over {MOST_NESTING} deep.")
    return root


def _rewrite_element(element: Any, conversion: Conversion, pictures: Pictures) -> None:
    """Put into words what a reader sees in an element's form."""
    tag, style = element.tag, element.get("style", "")
    if element.getparent() is None:
        return
    if (
        _HIDDEN.search(style)
        or "hidden" in element.attrib
        or tag in ("template", "script", "style", "rt", "rp")
    ):
        element.drop_tree()
    elif tag in ("s", "del", "strike") or (_STRUCK.search(style) and tag not in ("table", "tr")):
        if element.text_content().strip():
            element.text = f"[struck out: {element.text or ''}"
            etree.SubElement(element, "span").text = "]"
    elif tag == "tr" and _STRUCK.search(style):
        for cell in element:
            cell.set("style", style)
    elif tag == "sup":
        _replace_with_text(element, to_superscript(element.text_content()))
    elif tag == "sub":
        _replace_with_text(element, to_subscript(element.text_content()))
    elif tag == "img":
        data = _decode_data_url(source := element.get("src", "")) or pictures(source)
        about = f"[Picture: {alt}]" if (alt := element.get("alt", "").strip()) else ""
        _replace_with_text(element, about)
        if data and (text := conversion.read_picture(data)):
            _add_lines(element, text)
    elif tag == "input" and element.get("type") in ("checkbox", "radio"):
        _replace_with_text(element, "☒ " if "checked" in element.attrib else "☐ ")
    elif tag == "input" and element.get("type") not in ("hidden", "password", "submit"):
        _replace_with_text(element, f" {element.get('value', '')} ")
    elif tag == "select":
        chosen = element.xpath(".//option[@selected]") or element.xpath(".//option")[:1]
        _replace_with_text(element, f" {', '.join(option.text_content() for option in chosen)} ")
    elif tag == "ol":
        _number_items(element)
    elif tag == "math":
        _replace_with_text(element, f" {_format_formula(element)} ")
    elif tag in ("iframe", "frame", "object", "embed"):
        conversion.gaps.append("a frame or an embedded object")


def _number_items(listing: Any) -> None:
    items, step = listing.findall("li"), -1 if "reversed" in listing.attrib else 1
    number = _parse_integer(listing.get("start", ""), len(items) if step < 0 else 1)
    listing.tag = "div"
    for item in items:
        number = _parse_integer(item.get("value", ""), number)
        has_own_words = (item.text or "").strip() or not len(item)
        first = item if has_own_words or item[0].tag != "p" else item[0]
        first.text = f"{numeral(number, listing.get('type', '1'))}. {first.text or ''}"
        item.tag, number = "div", number + step


def _parse_integer(text: str, default: int) -> int:
    return int(text) if re.fullmatch(r"\s*-?[0-9]{1,8}\s*", text) else default


def _format_formula(element: Any) -> str:
    parts = [_format_formula(one) for one in element if not one.tag.startswith("annotation")]
    if element.tag in _MATH and len(parts) == 2:
        return _MATH[element.tag].format(*parts)
    inside = (element.text or "").strip() + " ".join(parts)
    return f"√({inside})" if element.tag == "msqrt" else inside


def _decode_data_url(source: str) -> bytes | None:
    kind, _, data = source.partition(";base64,")
    with suppress(ValueError):
        return base64.b64decode(data) if kind.startswith("data:") else None
    return None


def _replace_with_text(element: Any, text: str, tag: str = "span") -> None:
    element.clear(keep_tail=True)
    element.tag, element.text = tag, text


def _add_lines(element: Any, text: str) -> None:
    for line in re.sub(r"(?m)(?:^| \|)(?= +\|)", rf"\g<0>{_EMPTY_CELL}", text).split("\n"):
        etree.SubElement(element, "div").text = line


def _rewrite_table(table: Any, conversion: Conversion) -> None:
    lines = [list(_find_children(row, ("td", "th"))) for row in _find_children(table, ("tr",))]
    if table.get("role") == "presentation" or max(map(len, lines), default=0) < 2 or not lines[1:]:
        has_blocks = table.find(".//div") is not None
        if has_blocks or not (lines and lines[0][1:]):  # it only arranges the page
            for element in table.iter("table", "tr", "td", "th"):
                element.tag = "div"
            return
    cells = [[(_cell_text(cell), *_read_spans(cell)) for cell in line] for line in lines]
    caption = "".join(one.text_content() for one in table.findall("caption"))
    _replace_with_text(table, caption, "div")
    _add_lines(table, conversion.add_table(expand_spans(cells)))


def _find_children(parent: Any, tags: tuple[str, ...]) -> Iterator[Any]:
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag in ("thead", "tbody", "tfoot", "form"):
            yield from _find_children(child, tags)


def _cell_text(cell: Any) -> str:
    if not len(cell) or (len(cell) == 1 and not len(cell[0]) and cell[0].tag != "br"):
        return str(cell.text_content()).strip()
    cell.tag, cell.tail = "div", None
    return _render_text(cell).replace(_EMPTY_CELL, "").replace(" | ", ", ")


def _read_spans(cell: Any) -> tuple[int, int]:
    width, height = (_parse_integer(cell.get(name, ""), 1) for name in ("colspan", "rowspan"))
    return min(max(width, 1), 1000), min(max(height, 1), 1000)


def _render_text(element: Any) -> str:
    lines = (
        " ".join(line.split()) for line in Inscriptis(element, _AS_A_BROWSER).get_text().split("\n")
    )
    return "\n".join(filter(None, lines))
