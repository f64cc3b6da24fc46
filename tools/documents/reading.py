"""The text and tables of a file, whatever its format. What cannot be read says why."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import PurePosixPath
from zipfile import BadZipFile

from onbelay.tools.documents import ocr
from onbelay.tools.documents.conversion import (
    COMPOUND_FILE,
    Conversion,
    Report,
    Rows,
    check_unpacked,
)
from onbelay.tools.documents.sparse_sheets import check_spans
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import decode, encoding_note
from onbelay.tools.text.display import plural, writable

LARGEST_READ = 100_000_000
MOST_DEPTH = 3  # of attachments
MOST_ATTACHMENTS = 100
BY_OCR = "Text in it came from OCR, and may have errors."
PAGE_MARK = re.compile(r"(?m)^\[(?:PDF page|slide) (\d+)\]\n")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif")
PAGES = (".html", ".htm", ".xhtml")
EDITED_AS_SOURCE = (*PAGES, ".rtf", ".eml")
WORD, SLIDES = (".docx", ".docm", ".dotx"), (".pptx", ".pptm")
EXCEL = (".xlsx", ".xlsm")
OFFICE = (*WORD, *SLIDES, *EXCEL)
"""The formats that are edited in place."""
# The module and function of each reader. They are slow to import.
_READERS = {
    **dict.fromkeys(WORD, "ooxml.word.read"),
    **dict.fromkeys(SLIDES, "ooxml.slides.read"),
    **dict.fromkeys((".odt", ".odp"), "open_document.read"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "mail.read"),
    ".msg": "mail.read_outlook",
    ".mbox": "mail.read_mailbox",
    ".emlx": "mail.read_apple",
    ".rtf": "rtf.read",
    ".epub": "epub.read",
    ".pdf": "pdf.text.read",
}
DOCUMENTS = tuple(_READERS)
"""The formats whose text has to be extracted."""
_EXTRACTED = (*DOCUMENTS, *PICTURES, *PAGES)
_WORKBOOKS = (*EXCEL, ".xls", ".ods")
_TABLES = (*_WORKBOOKS, ".parquet", ".sqlite", ".sqlite3", ".db")
_SAVE_AS = {".doc": "docx", ".ppt": "pptx", ".pages": "docx", ".key": "pptx", ".heic": "JPEG"}
_MAIL_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?(?:From|Subject): ")
_PIPE_TABLE = re.compile(r"(?m)^(.*\|.*)\n[ |:]*-[- |:]*\n((?:.*\|.*(?:\n|$))+)")


@dataclass(frozen=True)
class Document:
    text: str
    verbatim: bool = False
    """Whether the text is all that the file holds, rather than an extract of it."""
    gap: str = ""
    """What could not be read."""
    by_ocr: bool = False
    tables: list[Rows] = field(default_factory=list)
    encoding_note: str = ""
    """Names the encoding that was taken, if that is in doubt."""

    @property
    def notes(self) -> list[str]:
        """What a reader of any part of it should know."""
        notes = (self.gap and f"Not read: {self.gap}.", BY_OCR * self.by_ocr, self.encoding_note)
        return list(filter(None, notes))


def is_converted(name: str) -> bool:
    return name.lower().endswith((*DOCUMENTS, *PICTURES))


def read_document(
    name: str, data: bytes, source: bool = False, report: Report = lambda done, total: None
) -> Document:
    """Read any file. `source` gives the text that an edit works on, such as a page's markup."""
    suffix = _detect_suffix(name, data)
    if suffix in _TABLES:
        raise ToolError("not_text", f"{name} holds tables.", "Use query_database.")
    if (source and suffix in EDITED_AS_SOURCE) or suffix not in _EXTRACTED:
        text = _decode_plain_text(name, data)
        damaged = "\ufffd" in text
        gap = "some characters could not be decoded" if damaged else ""
        return Document(text, not damaged, gap, encoding_note=encoding_note(data))
    conversion = Conversion(name, report, _AttachmentReader(), reads_pictures=not source)
    text = writable(_convert(name, data, conversion))
    if count := conversion.unread_pictures:
        conversion.gaps.append(f"{plural(count, 'picture')} ({conversion.why_not_recognised})")
    gap = "; ".join(list(dict.fromkeys(conversion.gaps))[:5])
    if not (text.strip() or source) and (gap or conversion.recognised):
        raise ToolError(
            "unreadable", f"{name} has no text that could be read: {gap or 'OCR found none'}."
        )
    by_ocr = ocr.MARK in text and conversion.recognised > 0
    doubts = " ".join(dict.fromkeys(conversion.encoding_notes))
    return Document(text, False, gap, by_ocr, conversion.tables, doubts)


def markdown_tables(text: str) -> list[Rows]:
    def cells(line: str) -> list[str]:
        inside = line.strip().removeprefix("|").removesuffix("|")
        return [cell.strip(" *`").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inside)]

    short = "\n".join(line if len(line) < 2000 else "" for line in text.split("\n"))
    return [
        [cells(line) for line in [head, *body.splitlines()]]
        for head, body in _PIPE_TABLE.findall(short)
    ]


def _detect_suffix(name: str, data: bytes) -> str:
    """Programs save RTF as .doc, and a .msg may be a message or any text."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix == ".doc" and data.startswith((b"{\\rtf", b"PK")):
        return ".rtf" if data[0] == ord("{") else ".docx"
    if suffix == ".msg" and not data.startswith(COMPOUND_FILE):
        return ".eml" if _MAIL_HEADERS.match(data[:100_000]) else ".txt"
    return suffix


def _decode_plain_text(name: str, data: bytes) -> str:
    better = _SAVE_AS.get(PurePosixPath(name).suffix.lower())
    if better and b"\0" in data[:1000]:
        raise ToolError("not_text", f"{name} is in a format that is not read. Save it as {better}.")
    return re.sub(r"\r\n?", "\n", decode(name, data)[0])


def _convert(name: str, data: bytes, conversion: Conversion) -> str:
    suffix = _detect_suffix(name, data)
    if suffix != ".msg" and data.startswith(COMPOUND_FILE):
        raise ToolError("unreadable", f"{name} is password-protected, or in an old Office format.")
    with reporting_errors(conversion):
        if suffix in PICTURES:
            return _read_picture(data, conversion)
        module, _, function = ("html.read" if suffix in PAGES else _READERS[suffix]).rpartition(".")
        return str(getattr(import_module(f"{__package__}.{module}"), function)(data, conversion))


@contextmanager
def reporting_errors(conversion: Conversion) -> Iterator[None]:
    """Whatever goes wrong becomes a ToolError that names the file."""
    name = conversion.name
    try:
        yield
    except ToolError as error:
        if name in error.message:
            raise
        raise ToolError(error.code, f"{name}: {error}") from None
    except ImportError as error:
        raise ToolError(
            "unreadable", f"{name} needs {error.name}. Install onbelay again."
        ) from None
    except Exception as error:  # parsers fail on damaged files in every way
        conversion.report(0, 0)  # unless it was this that raised
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ToolError("unreadable", f"{name} is damaged ({cause}).") from None


def _read_picture(data: bytes, conversion: Conversion) -> str:
    from PIL import Image, ImageSequence

    image, parts = Image.open(io.BytesIO(data)), []
    for frame in ImageSequence.Iterator(image) if image.format == "TIFF" else [image]:
        if conversion.can_recognise:
            parts.append(conversion.recognise(frame))
        else:
            conversion.unread_pictures += 1
    return "\n".join(filter(None, parts))


class _AttachmentReader:
    """Reads attachments. One that cannot be read is noted as a gap, and reading goes on."""

    def __init__(self) -> None:
        self._count = 0

    def __call__(self, name: str, data: bytes, outer: Conversion) -> str:
        name, self._count = " ".join(name.split())[:100], self._count + 1
        inner = replace(outer, name=name, depth=outer.depth + 1)
        try:
            if inner.depth > MOST_DEPTH or self._count > MOST_ATTACHMENTS:
                limit = f"{MOST_ATTACHMENTS}, nested {MOST_DEPTH} deep"
                raise ToolError("too_large", f"{name} is past the limit of {limit}.")
            if _detect_suffix(name, data) in _WORKBOOKS:
                text = workbook_text(name, data, inner)
            elif _detect_suffix(name, data) in _EXTRACTED:
                text = _convert(name, data, inner)
            else:
                text = _decode_plain_text(name, data).strip()
                inner.note_encoding(data)
        except ToolError as error:
            outer.gaps.append(f"an attachment, as {error.message.rstrip('.')}")
            text = ""
        outer.recognised, outer.unread_pictures = inner.recognised, inner.unread_pictures
        return f"[Attachment: {name}]\n{text}".rstrip()


def workbook_text(name: str, data: bytes, conversion: Conversion) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    texts: list[str] = []
    try:
        if data.startswith(b"PK"):
            check_unpacked(name, io.BytesIO(data))
            check_spans(io.BytesIO(data))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for title in book.sheet_names:
            rows = book.get_sheet_by_name(title, load_merged_cells=False).iter_rows()
            filled = (row for row in rows if row.count("") < len(row))
            cells = [[str(cell).removesuffix(".0") for cell in row] for row in filled]
            texts += [f"[Sheet {title}]", conversion.add_table(cells)]
    except (CalamineError, BadZipFile) as error:
        raise ToolError("unreadable", f"{name} is damaged or locked ({error}).") from None
    except ValueError as error:
        raise ToolError("unreadable", f"{name} cannot be read: {error}.") from None
    return "\n".join(texts)
