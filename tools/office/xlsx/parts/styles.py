"""The number formats of cell styles."""

import posixpath
import re
from copy import deepcopy
from functools import cached_property
from typing import Literal

from onbelay.tools.documents.ooxml.elements import Element, add_child
from onbelay.tools.documents.ooxml.package import Package

FormatKind = Literal["number", "date", "time", "duration"]
_KINDS: dict[int, FormatKind] = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59)], "date"),
    **dict.fromkeys([18, 19, 20, 21, 45, 47], "time"),
    46: "duration",
}
_BUILT_IN = {"General": 0, "0%": 9, "0.00%": 10}
_FIRST_CUSTOM = 164
_NO_CODE = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general', re.IGNORECASE)
_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.styles+xml"
_PLAIN = """<styleSheet xmlns="{}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/>\
</font></fonts><fills count="2"><fill><patternFill patternType="none"/></fill><fill>\
<patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders>\
<cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="1">\
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs></styleSheet>"""


class Styles:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._derived: dict[tuple[int, str], int] = {}

    def format_kind(self, style: int) -> FormatKind:
        number = self._format_of(style)
        if number not in self._codes:
            return _KINDS.get(number, "number")
        code = _NO_CODE.sub("", self._codes[number]).lower()
        if "[" in code:
            return "duration"
        if re.search("[hs]", code) and not re.search("[dy]", code):
            return "time"
        return "date" if re.search("[dmy]", code) else "number"

    def with_format(self, style: int, code: str) -> int:
        """A style that differs from this one only in its number format."""
        if (style, code) not in self._derived:
            self._derived[style, code] = self._derive(style, code)
        return self._derived[style, code]

    def _derive(self, style: int, code: str) -> int:
        if code == "General" and not self._format_of(style):
            return style
        if not self._styles:
            self._add_part()
        number = (_BUILT_IN | {code: n for n, code in self._codes.items()}).get(code)
        number = self._add_format(code) if number is None else number
        if number == self._format_of(style):
            return style
        new = deepcopy(self._styles[style if style < len(self._styles) else 0])
        new.attrib.update({"numFmtId": str(number), "applyNumberFormat": "1"})
        for index, other in enumerate(self._styles):
            if _describe(other) == _describe(new):
                return index
        parent = self._styles[0].getparent()
        parent.append(new)
        self._styles.append(new)
        parent.set("count", str(len(self._styles)))
        return len(self._styles) - 1

    def _format_of(self, style: int) -> int:
        return int(self._styles[style].get("numFmtId", 0)) if style < len(self._styles) else 0

    @cached_property
    def _styles(self) -> list[Element]:
        return self._find("{*}cellXfs/{*}xf")

    @cached_property
    def _codes(self) -> dict[int, str]:
        formats = self._find("{*}numFmts/{*}numFmt")
        return {int(one.get("numFmtId")): one.get("formatCode", "") for one in formats}

    def _find(self, path: str) -> list[Element]:
        parts = self._package.related(self._package.main_part, "styles")
        return [one for part in parts for one in self._package.edit(part).iterfind(path)]

    def _add_format(self, code: str) -> int:
        root = self._styles[0].getparent().getparent()
        if (formats := root.find("{*}numFmts")) is None:
            root.insert(0, formats := add_child(root, "numFmts"))
        taken = [int(one.get("numFmtId")) for one in root.iter("{*}numFmt")]
        number = max([_FIRST_CUSTOM - 1, *taken]) + 1
        add_child(formats, "numFmt", numFmtId=str(number), formatCode=code)
        formats.set("count", str(len(formats)))
        self._codes[number] = code
        return number

    def _add_part(self) -> None:
        package, book = self._package, self._package.main_part
        plain = _PLAIN.format(package.namespace).encode()
        if empty := package.related(book, "styles"):
            package.edit(empty[0])[:] = package.parse_xml(plain)
        else:
            part = posixpath.join(posixpath.dirname(book), "styles.xml")
            package.write(part, plain, _CONTENT_TYPE)
            package.relate(book, "styles", part)
        del self._styles


def _describe(style: Element) -> list[tuple[str, dict[str, str]]]:
    return [(element.tag, dict(element.attrib)) for element in style.iter()]
