"""What the XML of an xlsx sheet says and its reader does not tell. Cells count from 0."""

import re
import zipfile
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

from onbelay.tools.tables.units import MONEY

_NO_VALUE = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>|</c>)'
)
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*? s="(\d+)"')
_SHOWN = re.compile(r'\[\$([^\]-]+)|"([^"]+)"|\[[^\]]*\]|[_*].|([$€£¥₹₩₽₺₪฿])')
Place = tuple[int, int]


@dataclass(frozen=True)
class Markup:
    cells: bytes = b""
    styles: bytes = b""

    @classmethod
    def of(cls, path: Path, name: str) -> "Markup":
        """Empty if the workbook is no xlsx."""
        if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
            return cls()
        with zipfile.ZipFile(path) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            found = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
            link = next(value for key, value in found.items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
            cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
            has_styles = "xl/styles.xml" in archive.namelist()
            return cls(cells, archive.read("xl/styles.xml") if has_styles else b"")

    @property
    def has_errors(self) -> bool:
        return b' t="e"' in self.cells

    def uncalculated(self) -> list[Place]:
        found = _NO_VALUE.findall(self.cells) if b"<f" in self.cells else []
        return [_place(letters, number) for letters, number in found]

    def signs(self) -> dict[Place, str]:
        """The currencies that cells are shown with."""
        if not self.styles:
            return {}
        styles, by_format = ElementTree.fromstring(self.styles), {}
        for form in styles.iterfind("{*}numFmts/{*}numFmt"):
            shown = ("".join(parts).strip() for parts in _SHOWN.findall(form.get("formatCode", "")))
            by_format[form.get("numFmtId")] = next((s for s in shown if re.fullmatch(MONEY, s)), "")
        by_style = [by_format.get(xf.get("numFmtId")) for xf in styles.iterfind("{*}cellXfs/{*}xf")]
        signs = {b"%d" % index: sign for index, sign in enumerate(by_style) if sign}
        found = _STYLED.findall(self.cells) if signs else []
        return {
            _place(letters, row): signs[style] for letters, row, style in found if style in signs
        }


def _place(letters: bytes, number: bytes) -> Place:
    return int(number) - 1, reduce(
        lambda total, letter: total * 26 + letter - ord("@"), letters, 0
    ) - 1
