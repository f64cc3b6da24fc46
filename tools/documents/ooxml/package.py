"""A docx, xlsx or pptx file as a zip of parts. Unchanged parts keep their bytes and their order."""

import io
import posixpath
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree

from onbelay.tools.documents.conversion import COMPOUND_FILE, check_unpacked
from onbelay.tools.documents.ooxml.elements import Element, add_child
from onbelay.tools.errors import ToolError

MOST_ELEMENTS = 2_000_000  # of one tree: lxml takes some 300 bytes for each
_CONTENT_TYPES = "[Content_Types].xml"
_NO_RELATIONSHIPS = (
    b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
)
_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'


class Relationship(NamedTuple):
    kind: str
    """The last word of its type, such as `worksheet`, which is the same in strict files."""
    target: str
    """A part's name or, if it is external, an address."""
    part: str
    """The target, if it is a part that the file has."""


class Package:
    """Parts are named as in the zip: `word/document.xml`. The package itself is named ``."""

    def __init__(self, name: str, data: bytes, admit: Callable[[bytes], bytes] = bytes) -> None:
        """`admit` is given each part before it is parsed, and may refuse it by raising."""
        self.name, self._data, self._admit = name, data, admit
        if data.startswith(COMPOUND_FILE):
            cure = "Save it in today's format, without a password."
            raise ToolError("unreadable", f"{name} has a password or an old format. {cure}")
        with self._reporting_damage():
            check_unpacked(name, io.BytesIO(data))
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._entries = {_key(entry.filename): entry for entry in self._zip.infolist()}
        self.trees: dict[str, Element] = {}
        """The parts that were parsed so far."""
        self._hashes_before_edit: dict[str, int] = {}
        self._written: dict[str, bytes] = {}
        self._unpacked: dict[str, bytes] = {}
        self._relationships: dict[str, dict[str, Relationship]] = {}
        self._related: dict[tuple[str, ...], list[str]] = {}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._entries

    @property
    def main_part(self) -> str:
        """The document, the workbook or the presentation."""
        for part in self.related("", "officeDocument"):
            return part
        raise self.damaged("it has no main part")

    @property
    def is_signed(self) -> bool:
        return bool(self.matching("_xmlsignatures/.*"))

    @property
    def namespace(self) -> str:
        return str(etree.QName(self.tree(self.main_part)).namespace)

    @property
    def link_namespace(self) -> str:
        """The namespace of `r:id`. Strict files have their own."""
        if b"purl.oclc.org/ooxml" in self.read("_rels/.rels"):
            return "http://purl.oclc.org/ooxml/officeDocument/relationships"
        return "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def matching(self, pattern: str) -> list[str]:
        names = (entry.filename for entry in self._entries.values())
        return sorted(name for name in names if re.fullmatch(pattern, name))

    def read(self, part: str) -> bytes:
        if part not in self:
            raise self.damaged(f"it lacks {part}")
        if _key(part) in self._written:
            return self._written[_key(part)]
        with self._reporting_damage():
            return self._zip.read(self._entries[_key(part)])

    def get(self, part: str) -> bytes:
        """A part, or nothing if it is missing. It is kept, as a picture may be used many times."""
        if (key := _key(part)) not in self._unpacked:
            self._unpacked[key] = self.read(part) if part in self else b""
        return self._unpacked[key]

    def tree(self, part: str) -> Element:
        """The part's XML, parsed once. To change it, use `edit`."""
        if (key := _key(part)) not in self.trees:
            self.trees[key] = self.parse_xml(self._admit(self.read(part)))
        return self.trees[key]

    def edit(self, part: str) -> Element:
        """The same tree as `tree` gives. What is changed in it from now on is saved."""
        if (key := _key(part)) not in self._hashes_before_edit:
            self._hashes_before_edit[key] = hash(serialise(self.tree(part)))
        return self.trees[key]

    def parse_xml(self, data: bytes) -> Element:
        """No entity is expanded, nothing is fetched, and no tree outgrows the memory."""
        if data.count(b"<") - data.count(b"</") > MOST_ELEMENTS:
            raise ToolError("too_large", f"{self.name} has too much in it to edit. Split it.")
        with self._reporting_damage():
            root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
        if root.getroottree().docinfo.doctype:
            raise self.damaged("a part has a DOCTYPE")
        return root

    def write(self, part: str, content: bytes, content_type: str = "") -> None:
        """Replace a part, or add it. A new one needs a content type, unless its suffix has one."""
        if part not in self:
            self._entries[_key(part)] = zipfile.ZipInfo(part)
            self._entries[_key(part)].compress_type = zipfile.ZIP_DEFLATED
            if content_type:
                types = self.edit(_CONTENT_TYPES)
                add_child(types, "Override", PartName=f"/{part}", ContentType=content_type)
        self._written[_key(part)] = content

    def remove(self, part: str) -> None:
        """Remove a part with its content type and relationships. `unrelate` drops those to it."""
        for name in (part, _relationships_part(part)):
            self._entries.pop(_key(name), None)
        types = self.edit(_CONTENT_TYPES)
        types[:] = [one for one in types if _key(one.get("PartName") or "") != _key(part)]

    def relationships(self, part: str) -> dict[str, Relationship]:
        """A part's relationships, by their ids."""
        if part not in self._relationships:
            name, found = _relationships_part(part), {}
            for link in self.tree(name).iterfind("{*}Relationship") if name in self else ():
                target, is_external = link.get("Target", ""), link.get("TargetMode") == "External"
                if not is_external:
                    path = posixpath.join("/", posixpath.dirname(part), target.replace("\\", "/"))
                    target = posixpath.normpath(path).lstrip("/")
                kind = link.get("Type", "").rpartition("/")[2]
                is_part = not is_external and target in self
                found[link.get("Id")] = Relationship(kind, target, target if is_part else "")
            self._relationships[part] = found
        return self._relationships[part]

    def target(self, part: str, link_id: str) -> str:
        """The part that an id stands for, or an empty string if the file has none."""
        return link.part if (link := self.relationships(part).get(link_id)) else ""

    def related(self, part: str, *kinds: str) -> list[str]:
        """The parts of these kinds that a part points to, and that exist."""
        if (key := (part, *kinds)) not in self._related:
            parts = (link.part for link in self.relationships(part).values() if link.kind in kinds)
            self._related[key] = list(dict.fromkeys(filter(None, parts)))
        return self._related[key]

    def relate(self, part: str, kind: str, *targets: str) -> list[str]:
        """Add relationships of a standard kind, such as `hyperlink`. Returns their ids."""
        links, full_kind = self._edit_relationships(part), f"{self.link_namespace}/{kind}"
        taken = {link.get("Id") for link in links}
        free = (f"rId{n}" for n in count(len(taken) + 1) if f"rId{n}" not in taken)
        ids = list(islice(free, len(targets)))
        for new_id, target in zip(ids, targets, strict=True):
            link = add_child(links, "Relationship", Id=new_id, Type=full_kind)
            if kind == "hyperlink":
                link.attrib.update({"Target": target, "TargetMode": "External"})
            else:
                link.set("Target", posixpath.relpath(f"/{target}", f"/{posixpath.dirname(part)}"))
        return ids

    def retarget(self, part: str, link_id: str, address: str) -> None:
        """Give an external relationship another address."""
        for link in self._edit_relationships(part):
            if link.get("Id") == link_id:
                link.set("Target", address)

    def unrelate(self, part: str, link_ids: set[str]) -> None:
        if not link_ids.isdisjoint(self.relationships(part)):
            links = self._edit_relationships(part)
            links[:] = [link for link in links if link.get("Id") not in link_ids]

    def changed_parts(self) -> dict[str, bytes]:
        """The new content of each part that was written, or whose tree was changed."""
        changed = dict(self._written)
        for key, before in self._hashes_before_edit.items():
            if hash(content := serialise(self.trees[key])) != before:
                changed[key] = content
        return changed

    def save(self) -> bytes:
        if not (changed := self.changed_parts()):
            return self._data
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, self._reporting_damage():
            for key, old in self._entries.items():
                new = zipfile.ZipInfo(old.filename, old.date_time)
                new.compress_type, new.external_attr = old.compress_type, old.external_attr
                if key in changed:
                    archive.writestr(new, changed[key])
                else:
                    with self._zip.open(old) as source, archive.open(new, "w") as copy:
                        shutil.copyfileobj(source, copy)
        return file.getvalue()

    def damaged(self, why: str) -> ToolError:
        cure = "Open it in its own program, and save it again."
        return ToolError("unreadable", f"{self.name} is damaged: {why}. {cure}")

    def _edit_relationships(self, part: str) -> Element:
        self._relationships, self._related = {}, {}
        if (name := _relationships_part(part)) not in self:
            self.write(name, _NO_RELATIONSHIPS)
        return self.edit(name)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, EOFError) as error:
            raise self.damaged(str(error)) from None
        except (RuntimeError, ValueError) as error:  # encrypted, or packed in an unknown way
            raise self.damaged(f"it cannot be unpacked ({error})") from None


def serialise(root: Element) -> bytes:
    content: bytes = etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=False)
    return _DECLARATION + content


def _key(part: str) -> str:
    """Names of parts ignore case, and are escaped as in a URL."""
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _relationships_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
