"""The shared strings: the texts that cells point to by number."""

import re
from collections.abc import Iterable

from onbelay.tools.documents.ooxml.package import Package, serialise
from onbelay.tools.office.xlsx.parts.cells import read_text
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet, needs_normalising

_START = re.compile(rb"(?=<(?:\w+:)?si[\s/>])")
_ITEM = re.compile(rb"<((?:\w+:)?)si\b[^>]*?(?:/>|>.*?</\1si>)", re.DOTALL)


class SharedStrings:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._part = next(iter(package.related(package.main_part, "sharedStrings")), "")
        data = package.read(self._part) if self._part else b""
        if needs_normalising(data):
            data = serialise(package.parse_xml(data))
        self.head, *self.items = _START.split(data)
        """The XML of each string. The last one ends with the rest of the part."""

    def text(self, index: int) -> str:
        return read_text(self.items[index].decode())

    def rewrite(self, items: dict[int, bytes]) -> None:
        """Replace the `si` elements of some."""
        for index, xml in items.items():
            found = _ITEM.match(self.items[index])
            self.items[index] = xml + (self.items[index][found.end() :] if found else b"")
        if items:
            self._package.write(self._part, b"".join([self.head, *self.items]))

    def element(self, index: int) -> bytes:
        found = _ITEM.match(self.items[index])
        return found[0] if found else b"<si/>"

    def erase(self, indexes: Iterable[int], sheets: Iterable[Worksheet]) -> None:
        """Empty those of these strings that no cell uses, so that deleted text leaves the file."""
        unused = {index for index in indexes if index < len(self.items)}
        for sheet in sheets:
            if unused:
                unused -= sheet.find_shared_strings(sheet.rows)
        found = re.search(rb"<((?:\w+:)?)sst\b", self.head)
        self.rewrite(
            dict.fromkeys(unused, b"<%ssi><%st/></%ssi>" % ((found[1],) * 3)) if found else {}
        )
