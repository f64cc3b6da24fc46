"""A docx, xlsx or pptx file as the zip of parts that it is. Parts that are not written keep their
bytes and their order."""

import io
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any
from urllib.parse import unquote

from lxml import etree

from onbelay.tools.documents.conversion import COMPOUND_FILE, check_unpacked
from onbelay.tools.errors import ToolError

Element = Any
"""Of lxml, which has no types."""
MOST_ELEMENTS = 2_000_000  # of one tree: lxml takes some 300 bytes for each
_CONTENT_TYPES = "[Content_Types].xml"
_NO_RELATIONSHIPS = (
    b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
)
_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'


@dataclass(frozen=True)
class Relationship:
    id: str
    kind: str
    """The last word of its type, such as `worksheet`, which is the same in strict files."""
    target: str
    """A part's name or, if it is external, an address."""
    is_external: bool


class Package:
    """Parts are named as in the zip: `word/document.xml`. The package itself is named ``."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self._data = name, data
        if data.startswith(COMPOUND_FILE):
            cure = "Save it in today's format, without a password."
            raise ToolError("unreadable", f"{name} has a password or an old format. {cure}")
        with self._reading():
            check_unpacked(name, io.BytesIO(data))
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._entries = {_key(entry.filename): entry for entry in self._zip.infolist()}
        self._written: dict[str, bytes] = {}
        self._is_changed = False

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._entries

    @property
    def parts(self) -> list[str]:
        return [entry.filename for entry in self._entries.values()]

    @property
    def main_part(self) -> str:
        """The document, the workbook or the presentation."""
        for part in self.related("", "officeDocument"):
            return part
        raise self.damaged("it has no main part")

    def read(self, part: str) -> bytes:
        if part not in self:
            raise self.damaged(f"it lacks {part}")
        if _key(part) in self._written:
            return self._written[_key(part)]
        with self._reading():
            return self._zip.read(self._entries[_key(part)])

    def parse(self, part: str) -> Element:
        """A new tree at each call. Give it to `write` once it is changed."""
        return self.parse_xml(self.read(part))

    def parse_xml(self, data: bytes) -> Element:
        """No entity is expanded, nothing is fetched, and no tree outgrows the memory."""
        if data.count(b"<") - data.count(b"</") > MOST_ELEMENTS:
            raise ToolError("too_large", f"{self.name} has too much in it to edit. Split it.")
        with self._reading():
            root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
        if root.getroottree().docinfo.doctype:
            raise self.damaged("a part has a DOCTYPE")
        return root

    def write(self, part: str, content: bytes | Element, content_type: str = "") -> None:
        """Replace a part, or add it. A new one needs a content type, unless its suffix has one."""
        if part not in self:
            self._entries[_key(part)] = zipfile.ZipInfo(part)
            self._entries[_key(part)].compress_type = zipfile.ZIP_DEFLATED
            if content_type:
                types = self.parse(_CONTENT_TYPES)
                add_child(types, "Override", PartName=f"/{part}", ContentType=content_type)
                self.write(_CONTENT_TYPES, types)
        self._written[_key(part)] = content if isinstance(content, bytes) else serialise(content)
        self._is_changed = True

    @contextmanager
    def editing(self, part: str) -> Iterator[Element]:
        """A part's tree, which is written back only if it was changed."""
        root = self.parse(part)
        before = serialise(root)
        yield root
        if (after := serialise(root)) != before:
            self.write(part, after)

    def remove(self, part: str) -> None:
        """With its content type and its own relationships. `unrelate` drops those to it."""
        for name in (part, _relationships_part(part)):
            self._entries.pop(_key(name), None)
        with self.editing(_CONTENT_TYPES) as types:
            for override in types.findall("{*}Override"):
                if _key(override.get("PartName", "")) == _key(part):
                    types.remove(override)
        self._is_changed = True

    def relationships(self, part: str) -> dict[str, Relationship]:
        """By their ids."""
        if _relationships_part(part) not in self:
            return {}
        found = {}
        for link in self.parse(_relationships_part(part)).iterfind("{*}Relationship"):
            target, is_external = link.get("Target", ""), link.get("TargetMode") == "External"
            if not is_external:
                path = posixpath.join("/", posixpath.dirname(part), target.replace("\\", "/"))
                target = posixpath.normpath(path).lstrip("/")
            kind = link.get("Type", "").rpartition("/")[2]
            found[link.get("Id")] = Relationship(link.get("Id"), kind, target, is_external)
        return found

    def related(self, part: str, *kinds: str) -> list[str]:
        """The parts of these kinds that a part points to, and that exist."""
        links = self.relationships(part).values()
        targets = (link.target for link in links if link.kind in kinds and not link.is_external)
        return [target for target in dict.fromkeys(targets) if target in self]

    def relate(self, part: str, kind: str, *targets: str) -> list[str]:
        """Add relationships of a standard kind, such as `hyperlink`. Returns their ids."""
        name, full_kind = _relationships_part(part), f"{self.link_namespace}/{kind}"
        links = self.parse_xml(self.read(name) if name in self else _NO_RELATIONSHIPS)
        taken = {link.get("Id") for link in links}
        free = (f"rId{n}" for n in count(len(taken) + 1) if f"rId{n}" not in taken)
        ids = list(islice(free, len(targets)))
        for new_id, target in zip(ids, targets, strict=True):
            link = add_child(links, "Relationship", Id=new_id, Type=full_kind)
            if kind == "hyperlink":
                link.attrib.update({"Target": target, "TargetMode": "External"})
            else:
                link.set("Target", posixpath.relpath(f"/{target}", f"/{posixpath.dirname(part)}"))
        self.write(name, links)
        return ids

    def retarget(self, part: str, link_id: str, address: str) -> None:
        """Let an external relationship lead elsewhere."""
        with self.editing(_relationships_part(part)) as links:
            for link in links:
                if link.get("Id") == link_id:
                    link.set("Target", address)

    def unrelate(self, part: str, *link_ids: str) -> None:
        gone = set(link_ids)
        with self.editing(_relationships_part(part)) as links:
            links[:] = [link for link in links if link.get("Id") not in gone]

    @property
    def link_namespace(self) -> str:
        """That of `r:id`. Strict files have their own."""
        if b"purl.oclc.org/ooxml" in self.read("_rels/.rels"):
            return "http://purl.oclc.org/ooxml/officeDocument/relationships"
        return "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def save(self) -> bytes:
        if not self._is_changed:
            return self._data
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, self._reading():
            for key, old in self._entries.items():
                new = zipfile.ZipInfo(old.filename, old.date_time)
                new.compress_type, new.external_attr = old.compress_type, old.external_attr
                if key in self._written:
                    archive.writestr(new, self._written[key])
                else:
                    with self._zip.open(old) as source, archive.open(new, "w") as copy:
                        shutil.copyfileobj(source, copy)
        return file.getvalue()

    def damaged(self, why: str) -> ToolError:
        cure = "Open it in its own program, and save it again."
        return ToolError("unreadable", f"{self.name} is damaged: {why}. {cure}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, EOFError) as error:
            raise self.damaged(str(error)) from None
        except (RuntimeError, ValueError) as error:  # encrypted, or packed in an unknown way
            raise self.damaged(f"it cannot be unpacked ({error})") from None


def serialise(root: Element) -> bytes:
    content: bytes = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=False)
    return _DECLARATION + content


def add_child(parent: Element, name: str, /, **attributes: str) -> Element:
    """A new last child, in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def link_id(element: Element) -> str:
    """Its `r:id`, or nothing."""
    return next((v for k, v in element.items() if re.search(r"/relationships}id$", k)), "")


def _key(part: str) -> str:
    """Names of parts do not mind case, and are written as in a URL."""
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _relationships_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
