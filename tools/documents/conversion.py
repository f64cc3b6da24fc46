"""What the readers of all formats share while a file is converted."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from onbelay.tools.documents import ocr
from onbelay.tools.documents.page_layout import lay_out_words
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import decode, encoding_note

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # starts an old Office file, and one with a password
LARGEST_UNPACKED = 200_000_000
MOST_ELEMENTS = 1_000_000  # of one file's markup, so that it is read within 1 GB
MOST_CHARACTERS = 60_000_000
MOST_RECOGNISED = 100  # pages and pictures of one file
HTML_WEIGHT = 2  # markup that is read as HTML takes twice the time and memory
CELL_MARK = " | "
Rows = list[list[str]]
Report = Callable[[int, int], None]
"""Hears how many parts of how many are done. It may raise to stop the work."""
_MOST_PIXELS = 50_000_000
_LEAST_SIDES = (60, 200)  # pixels: anything smaller is an icon or a rule


@dataclass
class Conversion:
    name: str
    report: Report = lambda done, total: None
    read_attachment: Callable[[str, bytes, "Conversion"], str] = lambda name, data, outer: ""
    reads_pictures: bool = True
    tables: list[Rows] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What was not read."""
    recognised: int = 0
    unread_pictures: int = 0
    depth: int = 0
    encoding_notes: list[str] = field(default_factory=list)
    _spent: Counter[str] = field(default_factory=Counter)

    def spend(self, elements: int = 0, characters: int = 0) -> None:
        """Count markup against the limits, since a small archive may unpack to fill the memory."""
        self._spent["elements"] += elements
        self._spent["characters"] += characters
        for unit, most in (("elements", MOST_ELEMENTS), ("characters", MOST_CHARACTERS)):
            if self._spent[unit] > most:
                limit = f"{most:,} {unit} of markup"
                raise ToolError("too_large", f"{self.name} has over {limit}. Split it.")

    def admit(self, markup: bytes, weight: int = 1) -> bytes:
        """Count markup before it is parsed. Two attributes take the memory of one element."""
        self.spend(characters=len(markup) * weight)
        self.spend((markup.count(b"<") - markup.count(b"</")) * weight + markup.count(b"=") // 2)
        return markup

    def decode(self, data: bytes) -> str:
        """Decode text that does not state its encoding, or that states a wrong one."""
        self.note_encoding(data)
        return decode(self.name, data)[0]

    def note_encoding(self, data: bytes) -> None:
        if note := encoding_note(data):
            self.encoding_notes.append(f"{self.name}: {note}" if self.depth else note)

    def add_table(self, rows: Rows) -> str:
        """Keep a table for queries, and return it as text. An empty cell keeps its place."""
        self.spend(characters=sum(len(cell) for row in rows for cell in row))
        width = max(map(len, rows), default=0)
        rows = [
            [" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in rows
        ]
        rows = [row for row in rows if any(row)]
        if len(rows) > 1 and width > 1:
            self.tables.append(rows)
        return "\n".join(CELL_MARK.join(cell.replace("|", "¦") for cell in row) for row in rows)

    @property
    def can_recognise(self) -> bool:
        return ocr.is_installed() and self.recognised < MOST_RECOGNISED

    def read_picture(self, data: bytes) -> str:
        """The text in a picture, by OCR. One that is not read is counted or noted as a gap."""
        from PIL import Image

        if not self.reads_pictures:
            return ""
        try:
            image = Image.open(io.BytesIO(data))
            if min(image.size) < _LEAST_SIDES[0] or max(image.size) < _LEAST_SIDES[1]:
                return ""
            if image.width * image.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            if self.can_recognise:
                return self.recognise(image)
        except (OSError, Image.DecompressionBombError):  # also a drawing, such as EMF or SVG
            self.gaps.append("a drawing, or a picture that is damaged or too large")
        else:
            self.unread_pictures += 1
        return ""

    def recognise(self, image: Any) -> str:
        self.report(0, 0)
        self.recognised += 1
        text = lay_out_words(ocr.recognise_words(image), self.add_table)
        return f"{ocr.MARK}\n{text}" if text else ""

    @property
    def why_not_recognised(self) -> str:
        return f"OCR stops after {MOST_RECOGNISED}" if ocr.is_installed() else ocr.MISSING


def merged_cell_text(text: str) -> str:
    """What a merged cell shows in its later rows: a label repeats, and an amount counts once."""
    return "" if re.fullmatch(r"\W{0,3}\d[\d.,' ]*\W{0,3}", text) else text


def check_unpacked(name: str, file: IO[bytes] | str) -> None:
    """Refuse a zip that unpacks to too much. zipfile gives no more than an entry's stated size."""
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED:
            limit = f"{LARGEST_UNPACKED // 10**6} MB"
            raise ToolError("too_large", f"{name} unpacks to more than {limit}. Split it.")


def parsed_xml(data: bytes) -> Any:
    """No entity is expanded, and nothing is fetched."""
    from lxml import etree

    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))
