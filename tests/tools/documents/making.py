"""Files that LibreOffice and pandoc do not write."""

import io
import struct
import zipfile
from pathlib import Path

import docx
from docx.oxml.parser import parse_xml
from matplotlib.figure import Figure
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, FloatObject, NameObject, TextStringObject

SAMPLES = Path(__file__).with_name("samples")
NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
)


def sample(name):
    return (SAMPLES / name).read_bytes()


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word(*blocks):
    document = docx.Document()
    for block in parse_xml(f"<w:body {NAMESPACES}>{''.join(blocks)}</w:body>"):
        document.element.body.sectPr.addprevious(block)
    return saved(document)


def repacked(data, change):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return file.getvalue()


def picture(*lines, kind="png"):
    figure = Figure(figsize=(6, 2))
    for number, line in enumerate(lines):
        figure.text(0.05, 0.7 - 0.25 * number, line, fontsize=20)
    figure.savefig(file := io.BytesIO(), format=kind)
    return file.getvalue()


def form(*fields):
    """Each is a label, with the entries of the field to its right."""
    figure = Figure(figsize=(5, 5))
    for number, (label, _) in enumerate(fields):
        figure.text(0.1, (300 - 40 * number) / 360, label)
    figure.savefig(file := io.BytesIO(), format="pdf")
    writer = PdfWriter(clone_from=file)
    for number, (_, entries) in enumerate(fields):
        box = [140, 296 - 40 * number, 200, 312 - 40 * number]
        widget = DictionaryObject({NameObject("/Rect"): ArrayObject(map(FloatObject, box))})
        for key, value in ({"/Subtype": "/Widget"} | entries).items():
            widget[NameObject(key)] = (NameObject if value[0] == "/" else TextStringObject)(value)
        writer.add_annotation(0, widget)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def outlook(subject, body, file_name, content):
    """A compound file of version 3. Each stream is padded to a sector, and small ones are too."""

    def properties(header, *entries):
        sizes = (struct.pack("<HHIII", kind, tag, 6, size, 0) for tag, kind, size in entries)
        return header + b"".join(sizes)

    texts = {0x37: subject, 0x1000: body, 0x1A: "IPM.Note"}
    top = {f"__substg1.0_{tag:04X}001F": text.encode("utf-16-le") for tag, text in texts.items()}
    top["__properties_version1.0"] = properties(
        struct.pack("<8xIIII8x", 0, 1, 0, 1), *((t, 0x1F, 2 * len(s) + 2) for t, s in texts.items())
    )
    inner = {
        "__substg1.0_3707001F": file_name.encode("utf-16-le"),
        "__substg1.0_37010102": content,
        "__properties_version1.0": properties(
            bytes(8),
            (0x3707, 0x1F, 2 * len(file_name) + 2),
            (0x3701, 0x102, len(content)),
            (0x3705, 3, 1),
        ),
    }
    free, end, small, chain, entries = 0xFFFFFFFF, 0xFFFFFFFE, b"", [], []

    def entry(name, kind, right, child, start, size):
        data = name.encode("utf-16-le") + bytes(2)
        return struct.pack(
            "<64sHBBIII36xIQ", data, len(data), kind, 1, free, right, child, start, size
        )

    streams = [*top.items(), ("__attach_version1.0_#00000000", None), *inner.items()]
    for number, (name, data) in enumerate(streams, 1):
        if data is None:
            entries.append(entry(name, 1, free, number + 1, 0, 0))
            continue
        start, count = len(chain), -(-len(data) // 64)
        chain += [*range(start + 1, start + count), end]
        small += data.ljust(count * 64, b"\0")
        right = number + 1 if number < len(streams) else free
        entries.append(entry(name, 2, right, free, start, len(data)))
    listing = (entry("Root Entry", 5, free, 1, 5, len(small)) + b"".join(entries)).ljust(
        1536, b"\0"
    )
    count = -(-len(small) // 512)
    sectors = [0xFFFFFFFD, end, 3, 4, end, *range(6, 5 + count), end]

    def table(numbers):
        return struct.pack("<128I", *numbers, *[free] * (128 - len(numbers)))

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16xHHHHH6xIIIIIIIIII", 62, 3, 0xFFFE, 9, 6, 0, 1, 2, 0, 4096, 1, 1, end, 0, 0
    )
    body = table(sectors) + table(chain) + listing + small.ljust(count * 512, b"\0")
    return header.ljust(512, b"\xff") + body
