"""The text of a file, whatever its format. What cannot be read says why."""

import io
import logging
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.text import encoding_of, some

LARGEST_READ = 100_000_000
LARGEST_UNPACKED = 200_000_000
CELL_MARK = " | "
_TABLES = {".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".sqlite", ".sqlite3", ".db"}

# Without a handler, its warnings about odd files would be printed.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Document:
    text: str
    verbatim: bool = False
    """Whether the text is all that the file holds, rather than an extract of it."""
    gap: str = ""
    """What could not be read."""


def read_document(name: str, data: bytes, source: bool = False) -> Document:
    """With `source`, a web page comes with its markup, and a Word document without its headers."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in _TABLES:
        raise ToolError("not_text", f"{name} holds tables.", "Use query_database.")
    if suffix in (".pdf", ".docx"):
        try:
            return _pdf(name, data) if suffix == ".pdf" else _docx(name, data, source)
        except ToolError:
            raise
        except Exception as error:  # parsers fail on damaged files in every way
            raise ToolError(
                "unreadable", f"{name} is damaged or password-protected ({error})."
            ) from None
    text = re.sub(r"\r\n?", "\n", decode(name, data)[0])
    if suffix in (".html", ".htm") and not source:
        from inscriptis import get_text
        from inscriptis.model.config import ParserConfig

        rendered = get_text(text, ParserConfig(table_cell_separator=" | "))
        lines = (" ".join(line.split()) for line in rendered.split("\n"))
        return Document("\n".join(filter(None, lines)))
    damaged = "\ufffd" in text
    return Document(text, not damaged, "some characters could not be decoded" if damaged else "")


def decode(name: str, data: bytes) -> tuple[str, str]:
    """A text file's content and encoding."""
    encoding = encoding_of(data)
    text = data.decode(encoding, errors="replace")
    if "\0" in text[:8192]:
        raise ToolError("not_text", f"{name} is a binary file, not text.")
    return text, encoding


def _pdf(name: str, data: bytes) -> Document:
    from pypdf import PdfReader

    pages = [page.extract_text().strip() for page in PdfReader(io.BytesIO(data)).pages]
    blank = [str(number) for number, text in enumerate(pages, 1) if not text]
    if len(blank) == len(pages):
        raise ToolError(
            "unreadable", f"{name} has no text layer: it is probably a scan. It needs OCR."
        )
    text = "\n".join(f"[PDF page {i}]\n{text}" for i, text in enumerate(pages, 1) if text)
    return Document(text, gap=f"no text (a scan?) on PDF page {some(blank)}" if blank else "")


def _docx(name: str, data: bytes, only_body: bool) -> Document:
    import docx
    from docx.oxml.parser import parse_xml

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
            raise ToolError("too_large", f"{name} unpacks to more than 200 MB. Split it.")
    document = docx.Document(io.BytesIO(data))
    around = [
        parse_xml(link.target_part.blob)
        for link in document.part.rels.values()
        if link.reltype.endswith(("/header", "/footer", "/footnotes", "/endnotes"))
        and not only_body
    ]
    lines = (line for root in [document.element, *around] for _, line in word_blocks(root))
    return Document("\n".join(filter(None, lines)))


def word_blocks(element: Any) -> Iterator[tuple[Any, str]]:
    """Each paragraph and each row of a table, with its text.

    python-docx's own walk leaves out tracked insertions, content controls and inner tables.
    """
    for child in element:
        match str(child.tag).rpartition("}")[2]:
            case "p":
                runs = child.xpath(".//w:r[not(ancestor::w:del)]")
                yield child, "".join(run.text for run in runs)
            case "tr":
                cells = (cell for cell in child if not str(cell.tag).endswith("Pr"))
                texts = ([text for _, text in word_blocks(cell) if text] for cell in cells)
                yield child, CELL_MARK.join(map(" ".join, texts))
            case _:
                yield from word_blocks(child)
