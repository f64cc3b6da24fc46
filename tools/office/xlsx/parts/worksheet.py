"""A sheet's part. Its rows are kept as bytes, since a tree of a large sheet takes gigabytes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, pairwise

from lxml import etree

from onbelay.tools.documents.ooxml.elements import Element
from onbelay.tools.documents.ooxml.package import Package, serialise
from onbelay.tools.office.xlsx.parts.areas import (
    Area,
    Place,
    Reference,
    column_number,
    name_cell,
    parse_areas,
)
from onbelay.tools.office.xlsx.parts.cells import Cell, format_attributes, parse_attributes

_SHEET_DATA = re.compile(rb"<((?:[\w.-]+:)?)sheetData\b[^>]*?(/?)>")
_ROW = re.compile(rb"""<row\b(?:[^>]*?\sr\s*=\s*["'](\d+))?""")
_FIRST_ADDRESS = re.compile(rb"""<c\b[^>]*?\sr=["'][A-Z]+(\d+)""")
_ANY_CELL = re.compile(rb"<c\b([^>]*?)(?:/>|>.*?</c>)", re.DOTALL)
_CELL = re.compile(rb'(<c r="([A-Z]+)[^>]*?(?:/>|>.*?</c>))', re.DOTALL)
_FILLED = re.compile(rb'<c r="([A-Z]+)[^>]*>\s*<(?:f|is|v>[^<])')
_NUMBERED = re.compile(rb'(<c r="[A-Z]+|<row r=")\d+')
_STRING_INDEX = re.compile(rb"""\st=["']s["'][^>]*>\s*<v>\s*(\d+)""")
_SPANS = re.compile(rb'\sspans="[^"]*"')
_HIDDEN = re.compile(rb'<row [^>]*hidden="(?:1|true)"')


class Worksheet:
    def __init__(self, package: Package, title: str, part: str) -> None:
        self.package, self.title, self.part = package, title, part
        data = package.read(part)
        if needs_normalising(data):
            root = package.parse_xml(data)
            etree.strip_tags(root, etree.Comment, etree.ProcessingInstruction)
            data = serialise(root)
        if not (start := _SHEET_DATA.search(data)):
            raise package.damaged(f"the sheet {title} has no cells")
        self._prefix = start[1]
        closing = b"</%ssheetData>" % self._prefix
        end = start.end() if start[2] else data.rfind(closing)
        if end < 0:
            raise package.damaged(f"the sheet {title} is cut off")
        after = data[end:] if start[2] else data[end + len(closing) :]
        self._frame = data[: start.start()] + b"<%ssheetData/>" % self._prefix + after
        self.rows = _split_rows(data, start.end(), end, self._prefix)
        """The XML of each by its number, with no prefixes, and with `r` first in rows and cells."""
        self.is_changed = False

    @cached_property
    def root(self) -> Element:
        """The sheet's XML without the cells. What is changed in it is saved."""
        root = self.package.parse_xml(self._frame)
        self._frame = serialise(root)
        return root

    @property
    def merged(self) -> list[Area]:
        merges = self.root.iterfind("{*}mergeCells/{*}mergeCell")
        return [area for merge in merges for area in parse_areas(merge.get("ref"))]

    def cell(self, place: Place) -> Cell:
        found = self._find(place)
        return Cell.parse(found[0]) if found else Cell()

    def has_formula(self, place: Place) -> bool:
        return b"<f" in self.rows.get(place[0], b"") and self.cell(place).formula is not None

    def put(self, place: Place, cell: Cell) -> None:
        row, xml = place[0], cell.serialise(place)
        if not (found := self._find(place)):
            self.put_cells(row, self.cells(row) | {place[1]: xml})
        elif found[0] != xml:
            self.put_row(row, found.string[: found.start()] + xml + found.string[found.end() :])

    def cells(self, row: int) -> dict[int, bytes]:
        """The XML of each, by its column."""
        return _split_cells(self.rows.get(row, b""))

    def put_cells(self, row: int, cells: Mapping[int, bytes]) -> None:
        self.put_row(row, _join_cells(self.rows.get(row, b'<row r="%d"/>' % row), cells))

    def put_row(self, row: int, xml: bytes) -> None:
        self.rows[row], self.is_changed = xml, True

    def row_attributes(self, row: int) -> dict[str, str]:
        xml = self.rows.get(row, b"")
        return parse_attributes(xml[: xml.find(b">")].decode())

    def is_hidden(self, row: int) -> bool:
        return bool(_HIDDEN.match(self.rows.get(row, b"")))

    def filled_columns(self, row: int) -> list[int]:
        """The columns of a row that have a value or a formula."""
        return list(map(column_number, _FILLED.findall(self.rows.get(row, b""))))

    def find_shared_strings(self, rows: Iterable[int]) -> set[int]:
        """The indexes of the shared strings that these rows use."""
        return {int(n) for row in rows for n in _STRING_INDEX.findall(self.rows.get(row, b""))}

    def rows_in(self, area: Area) -> list[int]:
        """The rows of an area that exist, found quickly however large it is."""
        if area.bottom - area.top < len(self.rows):
            return [row for row in area.rows if row in self.rows]
        return sorted(row for row in self.rows if area.top <= row <= area.bottom)

    def cells_in(self, area: Area) -> Iterator[tuple[Place, Cell]]:
        for row in self.rows_in(area):
            if area.left != area.right:
                for column, xml in self.cells(row).items():
                    if area.left <= column <= area.right:
                        yield (row, column), Cell.parse(xml)
            elif found := self._find((row, area.left)):
                yield (row, area.left), Cell.parse(found[0])

    def move_rows(self, targets: Mapping[int, int | None]) -> None:
        """Whole rows, with their heights. A row whose target is None goes."""
        moving = {row: self.rows.pop(row) for row in targets if row in self.rows}
        for row, target in targets.items():
            if target and row in moving:
                self.rows[target] = _renumber(moving.pop(row), target)
        self.is_changed = True

    def move_cells(self, targets: Mapping[int, int | None], moves: Callable[[int], bool]) -> None:
        """Move cells from row to row, in the columns that `moves` picks."""
        old = dict(self.rows)
        sources = {target: row for row, target in targets.items() if target}
        for row in sources.keys() | targets.keys():
            staying = {n: xml for n, xml in self.cells(row).items() if not moves(n)}
            coming = _split_cells(_renumber(old.get(sources.get(row, 0), b""), row))
            self.put_cells(row, staying | {n: xml for n, xml in coming.items() if moves(n)})

    def save(self) -> None:
        frame = serialise(self.root) if "root" in vars(self) else self._frame
        if not self.is_changed and frame == self._frame:
            return
        rows = [self.rows[number] for number in sorted(self.rows)]
        if self._prefix:
            rows = [re.sub(rb"(</?)(?=\w+[\s/>])", rb"\1" + self._prefix, row) for row in rows]
        name = b"%ssheetData" % self._prefix
        before, _, after = frame.partition(b"<%s/>" % name)
        self.package.write(
            self.part, b"".join([before, b"<%s>" % name, *rows, b"</%s>" % name, after])
        )

    def _find(self, place: Place) -> re.Match[bytes] | None:
        xml = self.rows.get(place[0], b"")
        start = xml.find(b'<c r="%s"' % name_cell(place).encode())
        return _CELL.match(xml, start) if start >= 0 else None


def needs_normalising(data: bytes) -> bool:
    """Whether it has what the patterns here do not read: comments, CDATA or another encoding."""
    encoding = re.match(rb"""[^>]*encoding=["'](?!utf-?8)""", data[:100], re.IGNORECASE)
    return bool(encoding) or b"\0" in data[:4] or (b"!" in data and b"<!" in data)


def _split_rows(data: bytes, start: int, end: int, prefix: bytes) -> dict[int, bytes]:
    if prefix:
        data = data[start:end].replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
        start, end = 0, len(data)
    cells = data.count(b"<c ", start, end) == data.count(b'<c r="', start, end)
    is_regular = cells and not re.compile(rb"<c[/>\t\r\n]").search(data, start, end)
    rows: dict[int, bytes] = {}
    number = 0
    for row, following in pairwise(chain(_ROW.finditer(data, start, end), [None])):
        assert row
        xml = data[row.start() : following.start() if following else end]
        stated = row if row[1] else _FIRST_ADDRESS.search(xml)
        number = int(stated[1]) if stated else number + 1
        if not (is_regular and xml.startswith(b'<row r="')):
            xml = _add_addresses(xml, number)
        rows[number] = _join_cells(xml, _split_cells(rows[number] + xml)) if number in rows else xml
    return rows


def _add_addresses(xml: bytes, row: int) -> bytes:
    """A row or a cell that has no `r` follows the one before it."""
    attributes = parse_attributes(xml[: xml.index(b">")].decode())
    attributes.pop("r", None)
    parts, column = [f'<row r="{row}"{format_attributes(attributes)}>'.encode()], 0
    for found in _ANY_CELL.finditer(xml):
        address = Reference.parse(parse_attributes(found[1].decode()).get("r", ""))
        column = address.area.left if address else column + 1
        parts.append(Cell.parse(found[0]).serialise((row, column)))
    return b"".join([*parts, b"</row>"])


def _split_cells(row: bytes) -> dict[int, bytes]:
    return {column_number(letters): xml for xml, letters in _CELL.findall(row)}


def _join_cells(row: bytes, cells: Mapping[int, bytes]) -> bytes:
    start = _SPANS.sub(b"", row[: row.index(b">")].rstrip(b"/"))  # an optional hint
    return b"".join([start, b">", *(cells[column] for column in sorted(cells)), b"</row>"])


def _renumber(xml: bytes, row: int) -> bytes:
    number = b"%d" % row
    return _NUMBERED.sub(lambda found: found[1] + number, xml)
