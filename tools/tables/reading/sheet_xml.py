"""What the XML of an xlsx sheet says and its reader does not tell. Cells count from 0."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from onbelay.tools.documents.sparse_sheets import column_of
from onbelay.tools.tables.reading.number_formats import Place, adds_information

_NO_VALUE = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>|</c>)'
)
_ZERO_RESULT = re.compile(rb"(?:</f>|<f [^>]*/>)<v>0</v>")
_COMPUTED_ON_OPENING = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*? s="(\d+)"')
_SUM = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^>]*>=?(?:SUM\(|SUBTOTAL\(\d+,)\$?\1\$?\d+:\$?\1\$?\d+\)</f>'
)
_HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(?:1|true)"')
# The currencies of the other built-in formats depend on the reader's country.
_BUILT_IN = {"9": "0%", "10": "0.00%"}


@dataclass(frozen=True)
class SheetXml:
    cells: bytes = b""
    styles: bytes = b""
    book: bytes = b""

    @classmethod
    def of(cls, path: Path | IO[bytes], name: str) -> "SheetXml":
        with zipfile.ZipFile(path) as archive:
            book = archive.read("xl/workbook.xml")
            sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
            found = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
            link = next(value for key, value in found.items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
            cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
            has_styles = "xl/styles.xml" in archive.namelist()
            return cls(cells, archive.read("xl/styles.xml") if has_styles else b"", book)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = {
            "Its formulas that give an error count as empty.": b' t="e"' in self.cells,
            "Its hidden or filtered rows are counted too.": _HIDDEN_ROW.search(self.cells),
            "Its struck-out cells are counted too.": self._has_struck_cells(),
            "The comments on its cells were not read.": b"<legacyDrawing " in self.cells,
        }
        return tuple(note for note, applies in notes.items() if applies)

    def _has_struck_cells(self) -> bool:
        if b"<strike" not in self.styles:
            return False
        styles = ElementTree.fromstring(self.styles)
        lines = [font.find("{*}strike") for font in styles.iterfind("{*}fonts/{*}font")]
        fonts = {
            str(n)
            for n, line in enumerate(lines)
            if line is not None and line.get("val") not in ("0", "false")
        }
        used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        return any(b' s="%d"' % n in self.cells for n, xf in used if xf.get("fontId") in fonts)

    def sums(self) -> frozenset[Place]:
        """The formulas that sum up a range of their own column."""
        has_any = b"SUM(" in self.cells or b"SUBTOTAL(" in self.cells
        return frozenset(_locate(*cell) for cell in (_SUM.findall(self.cells) if has_any else ()))

    @property
    def lacks_values(self) -> bool:
        """Whether a formula has none, or the 0 that a library writes in its place."""
        has_zeros = _COMPUTED_ON_OPENING.search(self.book) and _ZERO_RESULT.search(self.cells)
        return bool(has_zeros or (b"<f" in self.cells and _NO_VALUE.search(self.cells)))

    def uncalculated(self) -> list[Place]:
        found = _NO_VALUE.findall(self.cells) if b"<f" in self.cells else []
        return [_locate(letters, number) for letters, number in found]

    def formats(self) -> dict[Place, str]:
        """The codes of those that show more than the value."""
        if not self.styles:
            return {}
        styles = ElementTree.fromstring(self.styles)
        forms = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN | {form.attrib["numFmtId"]: form.get("formatCode", "") for form in forms}
        used = (codes.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
        special = {b"%d" % index: code for index, code in enumerate(used) if adds_information(code)}
        found = _STYLED.findall(self.cells) if special else []
        return {_locate(letters, row): special[s] for letters, row, s in found if s in special}


def _locate(letters: bytes, number: bytes) -> Place:
    return int(number) - 1, column_of(letters)
