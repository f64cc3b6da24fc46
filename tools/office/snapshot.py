"""What has to follow when the text of a part has changed: links, notes and content controls."""

from collections.abc import Iterator

from onbelay.tools.documents.ooxml.elements import (
    Element,
    attribute_of,
    find_all,
    local_name,
    qualify,
)
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.ooxml.word import find_parts
from onbelay.tools.office.addresses import update_address
from onbelay.tools.office.links import find_links, retarget
from onbelay.tools.office.word_paragraphs import WordEditor

_NOTES = ("footnoteReference", "endnoteReference", "commentReference")
_PICTURES = ("drawing", "pict", "object")


class Snapshot:
    """A part's links, controls, notes and pictures as they were before an edit."""

    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part, self._root = package, part, package.edit(part)
        self._link_texts: dict[str, dict[str, None]] = {}
        for link in find_links(package, part, self._root):
            self._link_texts.setdefault(link.address, {})[link.text] = None
        self._controls = {one: _text_of(one) for one in find_all(self._root, "sdt")}
        self._notes, self._pictures = self._find_cited_notes(), self._count_pictures()

    def update_links(self, tracker: WordEditor | None) -> Iterator[str]:
        """Gives the new address of each link that now leads elsewhere."""
        for link in list(find_links(self._package, self._part, self._root)):
            texts = self._link_texts.get(link.address, {}) if link.address else {}
            olds = () if link.text in texts else texts
            addresses = (update_address(link.address, old, link.text) for old in olds)
            if address := next(filter(None, addresses), ""):
                retarget(link, address, self._package, self._part, tracker)
                yield address

    def update_controls(self) -> Iterator[str]:
        """Word would fill a bound control from its source again, and so undo the edit."""
        for control, old in self._controls.items():
            if (text := _text_of(control)) == old:
                continue
            for setting in control.findall("{*}sdtPr/*"):
                name = local_name(setting)
                if name in ("showingPlcHdr", "dataBinding"):
                    setting.getparent().remove(setting)
                if name == "dataBinding":
                    file = self._package.name
                    yield f"A field in {file} no longer follows the document's properties."
                setting.attrib.pop(qualify(setting, "fullDate"), None)
                for state in setting.iterfind("{*}checked"):
                    state.set(qualify(setting, "val"), "0" if "☐" in text else "1")
            for style in control.findall("{*}sdtContent//{*}rStyle"):
                if attribute_of(style, "val") == "PlaceholderText":
                    style.getparent().remove(style)

    def find_lost_notes(self) -> Iterator[tuple[str, str, Element]]:
        """The kind, the part and the element of each note that nothing refers to any more."""
        for kind, key in sorted(self._notes - self._find_cited_notes()):
            for mark in list(find_all(self._root, f"{kind}RangeStart", f"{kind}RangeEnd")):
                if attribute_of(mark, "id") == key:
                    mark.getparent().remove(mark)
            for part in find_parts(self._package, f"{kind}s"):
                notes = self._package.tree(part).findall(f"{{*}}{kind}")
                yield from ((kind, part, one) for one in notes if attribute_of(one, "id") == key)

    @property
    def has_lost_pictures(self) -> bool:
        return self._count_pictures() < self._pictures

    def _find_cited_notes(self) -> set[tuple[str, str]]:
        found = find_all(self._root, *_NOTES)
        return {(local_name(x).removesuffix("Reference"), attribute_of(x, "id")) for x in found}

    def _count_pictures(self) -> int:
        return sum(1 for _ in find_all(self._root, *_PICTURES))


def _text_of(element: Element) -> str:
    return "".join(one.text or "" for one in find_all(element, "t"))
