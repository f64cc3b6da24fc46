"""The parts of an archive as its reader asks for them, each counted and parsed once."""

import re
from functools import cache

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.ooxml.package import Element, Package, Relationship


class Parts:
    def __init__(self, data: bytes, conversion: Conversion) -> None:
        self.package, self.conversion = Package(conversion.name, data), conversion
        self.trees: dict[str, Element] = {}
        self.links, self.related = cache(self._read_links), cache(self._find_related)
        self.file = cache(self._read_file)

    def tree(self, part: str) -> Element:
        if part not in self.trees:
            self.trees[part] = self.package.parse_xml(
                self.conversion.admit(self.package.read(part))
            )
        return self.trees[part]

    def markup(self, part: str) -> bytes:
        """For a reader that makes HTML of it, which takes twice the time and memory."""
        return self.conversion.admit(self.package.read(part), weight=2)

    def target(self, part: str, link_id: str) -> str:
        """The part that an id stands for, or nothing if there is none in the file."""
        link = self.links(part).get(link_id)
        return link.target if link and not link.is_external and link.target in self.package else ""

    def matching(self, pattern: str) -> list[str]:
        return sorted(part for part in self.package.parts if re.fullmatch(pattern, part))

    def _read_links(self, part: str) -> dict[str, Relationship]:
        folder, _, name = part.rpartition("/")
        self.conversion.admit(self.file(f"{folder}/_rels/{name}.rels") or b"")
        return self.package.relationships(part)

    def _read_file(self, part: str) -> bytes | None:
        return self.package.read(part) if part in self.package else None

    def _find_related(self, part: str, *kinds: str) -> list[str]:
        ids = (link.id for link in self.links(part).values() if link.kind in kinds)
        return list(dict.fromkeys(filter(None, (self.target(part, one) for one in ids))))
