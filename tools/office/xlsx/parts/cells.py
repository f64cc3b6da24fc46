"""One cell's XML, taken apart and put together."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from onbelay.tools.office.xlsx.parts.areas import Area, Place, name_cell, parse_areas

DAYS_TO_1904 = 1462
_DAY = timedelta(days=1)
_START = datetime(1899, 12, 30)
_MARCH_1900 = 61
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_PARTS = re.compile(
    r"<c\b([^>]*?)(?:/>|>\s*(?:<f\b([^>]*?)(?:/>|>([^<]*)</f>))?(.*)</c>)", re.DOTALL
)
_STORED = re.compile(r"<(v|is)\b[^>]*?(?:/>|>(.*?)</\1>)", re.DOTALL)
_TEXT = re.compile(r"<(?:\w+:)?rPh\b.*?rPh>|<(?:\w+:)?t(?:\s[^>]*)?(?<!/)>([^<]*)", re.DOTALL)
_ENTITY = re.compile(r"&(?:#x([0-9a-fA-F]+)|#(\d+)|(amp|lt|gt|quot|apos));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_CODED = re.compile(r"_x([0-9a-fA-F]{4})_")


@dataclass(frozen=True)
class CellError:
    code: str
    """Such as `#DIV/0!`."""


Stored = str | float | bool | CellError | None


@dataclass(slots=True)
class Cell:
    attributes: dict[str, str] = field(default_factory=dict)
    """As the XML has them, without `r`."""
    formula: str | None = None
    """Empty in a cell that shares another's."""
    formula_attributes: dict[str, str] = field(default_factory=dict)
    content: str = ""
    """The XML of its value, and of any extension."""

    @classmethod
    def parse(cls, xml: bytes) -> "Cell":
        if not (found := _PARTS.match(xml.decode())):
            return cls()
        cell = cls(parse_attributes(found[1]), content=found[4] or "")
        cell.attributes.pop("r", None)
        if found[2] is not None:
            cell.formula = unescape(found[3] or "")
            cell.formula_attributes = parse_attributes(found[2])
        return cell

    def serialise(self, place: Place) -> bytes:
        inner = self.content
        if self.formula is not None:
            end = f">{escape(self.formula)}</f>" if self.formula else "/>"
            inner = f"<f{format_attributes(self.formula_attributes)}{end}{inner}"
        start = f'<c r="{name_cell(place)}"{format_attributes(self.attributes)}'
        return (f"{start}>{inner}</c>" if inner else f"{start}/>").encode()

    @property
    def kind(self) -> str:
        return self.attributes.get("t", "n")

    @property
    def style(self) -> int:
        return int(self.attributes.get("s") or 0)

    @property
    def stored(self) -> str | None:
        """Its value as the file spells it: a number, the index of a shared string, or a text."""
        if self.kind == "inlineStr" and "<is" in self.content:
            return read_text(self.content)
        if not (found := _STORED.search(self.content)):
            return None
        text = decode_text(unescape(found[2] or ""))
        return text if self.kind == "str" else text.strip() or None

    @property
    def array(self) -> Area | None:
        """The cells that its formula fills, if that is an array formula or a data table."""
        if self.formula_attributes.get("t") not in ("array", "dataTable"):
            return None
        return next(iter(parse_areas(self.formula_attributes.get("ref"))), None)

    def store(self, value: Stored, text_kind: str = "inlineStr") -> None:
        """Set the value. The formula and the style stay."""
        self.attributes.pop("t", None)
        self.attributes.pop("vm", None)  # marks a picture or a linked record as the value
        self.content = _STORED.sub("", self.content).strip()
        if value is None:
            return
        kind = {bool: "b", float: "n", CellError: "e"}.get(type(value), text_kind)
        if kind != "n":
            self.attributes["t"] = kind
        xml = escape(format_value(value))
        if kind == "inlineStr":
            self.content = f'<is><t xml:space="preserve">{xml}</t></is>{self.content}'
        else:
            self.content = f"<v>{xml}</v>{self.content}"

    def drop_formula(self) -> None:
        self.formula, self.formula_attributes = None, {}
        self.attributes.pop("cm", None)  # marks a formula that spills


def to_serial(value: date | time | timedelta, is_1904: bool) -> float:
    """A date or a time as the number of days that a cell stores."""
    if isinstance(value, timedelta):
        return value / _DAY
    if isinstance(value, time):
        return (datetime.combine(_START, value) - _START) / _DAY
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    days = (moment - _START) / _DAY
    if is_1904:
        return days - DAYS_TO_1904
    return days - 1 if days < _MARCH_1900 else days  # Excel counts a 29 February 1900


def format_value(value: str | float | CellError) -> str:
    if isinstance(value, int | float):
        return repr(float(value)).removesuffix(".0")
    return value.code if isinstance(value, CellError) else encode_text(value)


def parse_attributes(xml: str) -> dict[str, str]:
    return {name: value.replace('"', "&quot;") for name, _, value in _ATTRIBUTE.findall(xml)}


def format_attributes(attributes: dict[str, str]) -> str:
    return "".join([f' {name}="{value}"' for name, value in attributes.items()])


def read_text(xml: str) -> str:
    """The text of a shared or an inline string: all its runs, without their phonetic guide."""
    return decode_text(unescape("".join(_TEXT.findall(xml))))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(xml: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[3]:
            return _ENTITIES[found[3]]
        return chr(int(found[1], 16) if found[1] else int(found[2]))

    return _ENTITY.sub(character, xml) if "&" in xml else xml


def encode_text(text: str) -> str:
    """A workbook writes a carriage return as `_x000D_`, so that form itself needs a guard."""
    return re.sub(
        r"_(?=x[0-9a-fA-F]{4}_)|[\0-\x08\x0b-\x1f]", lambda c: f"_x{ord(c[0]):04X}_", text
    )


def decode_text(text: str) -> str:
    return _CODED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
