"""Changing the paragraphs and rows of a Word document, as tracked changes if it tracks them."""

from copy import deepcopy
from datetime import UTC, datetime
from functools import cached_property
from itertools import count

from lxml import etree

from onbelay.tools.documents.ooxml.elements import (
    Element,
    add_child,
    attribute_of,
    find_all,
    local_name,
    qualify,
    remove_all,
    set_text,
)
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.documents.ooxml.word import find_parts, main_part
from onbelay.tools.documents.ooxml.word_styles import is_on
from onbelay.tools.office.paragraphs import ParagraphEditor, content_of, paragraph_of

AUTHOR = "onbelay"
_INSERTIONS = ("ins", "moveTo")
_REVISIONS: tuple[str, ...] = (*_INSERTIONS, "del", "moveFrom", "cellIns", "cellDel", "cellMerge")
_REVISIONS += tuple(f"{name}Change" for name in ("rPr", "pPr", "tcPr", "trPr", "tblPrEx"))
_RANGES = [
    f"{name}{side}"
    for name in ("bookmark", "commentRange", "perm", "moveFromRange", "moveToRange")
    for side in ("Start", "End")
]
_WHEN_DELETED = {"t": "delText", "instrText": "delInstrText"}


class WordEditor(ParagraphEditor):
    def __init__(self, package: Package) -> None:
        super().__init__(package.name)
        self._package, self._time = package, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._space = qualify(package.tree(main_part(package)), "")
        settings = list(map(package.tree, find_parts(package, "settings")))
        locks = (one for root in settings for one in root.iterfind("{*}documentProtection"))
        enforced = (one for one in locks if attribute_of(one, "enforcement") in ("1", "true", "on"))
        lock = next((attribute_of(one, "edit") for one in enforced), "none")
        self.is_locked = lock not in ("none", "trackedChanges")
        self.is_tracking = lock == "trackedChanges" or any(
            is_on(root.find("{*}trackRevisions")) for root in settings
        )

    def delete_paragraph(self, paragraph: Element) -> None:
        """Its pictures stay, and so do the ends of a section and of a longer field."""
        signs = [attribute_of(one, "fldCharType") for one in find_all(paragraph, "fldChar")]
        is_whole = signs.count("begin") == signs.count("end")
        stays = not is_whole or paragraph.find("{*}pPr/{*}sectPr") is not None
        for run in [run for run in find_all(paragraph, "r") if paragraph_of(run) is paragraph]:
            for child in content_of(run):
                name, is_page = local_name(child), attribute_of(child, "type") == "page"
                if name in ("drawing", "pict", "object", "AlternateContent") or is_page:
                    stays = True
                elif name not in ("footnoteRef", "endnoteRef", "annotationRef") and (
                    is_whole or name not in ("fldChar", "instrText")
                ):
                    self._delete_run(self.isolate_element(child))
        if self.is_tracking and not _is_ours(paragraph.find("{*}pPr/{*}rPr/{*}ins")):
            if not stays:
                self._track_paragraph_mark(paragraph, "del")
        elif not stays and _is_removable(paragraph):
            self._remove(paragraph)

    def delete_row(self, row: Element) -> None:
        table = next(row.iterancestors("{*}tbl"))
        if self.is_tracking and not _is_ours(row.find("{*}trPr/{*}ins")):
            for run in [run for run in find_all(row, "r") if "drawingml" not in run.tag]:
                self._delete_run(run)
            for paragraph in row.iter(f"{self._space}p"):
                self._track_paragraph_mark(paragraph, "del")
            self._track_row(row, "del")
        else:
            is_last = len(list(find_all(table, "tr"))) == len(list(row.iter("{*}tr")))
            self._remove(table if is_last else row)

    def new_paragraph(self, model: Element) -> Element:
        paragraph = etree.Element(f"{self._space}p")
        for properties in () if model is None else model.findall("{*}pPr"):
            paragraph.append(
                remove_all(deepcopy(properties), *_REVISIONS, "sectPr", "pageBreakBefore")
            )
        if self.is_tracking:
            self._track_paragraph_mark(paragraph, "ins")
        return paragraph

    def new_row(self, model: Element) -> Element:
        row = model.makeelement(model.tag)
        row.extend(map(deepcopy, model.iterchildren("{*}tblPrEx", "{*}trPr")))
        cells = [one for one in find_all(model, "tc") if next(one.iterancestors("{*}tr")) is model]
        for cell in cells:
            add_child(row, "tc").extend(map(deepcopy, cell.findall("{*}tcPr")))
        remove_all(row, *_REVISIONS, "vMerge", "tblHeader", "cnfStyle")
        for new, old in zip(row.findall("{*}tc"), cells, strict=True):
            new.append(self.new_paragraph(old.find(".//{*}p")))
        if self.is_tracking:
            self._track_row(row, "ins")
        return row

    def replace_runs(self, old: list[Element], new: Element, after: Element) -> None:
        """Delete some runs, and put another after a run or at the end of a link."""
        spot = etree.Element("spot")
        (after.addnext if local_name(after) == "r" else after.append)(spot)
        for run in old:
            self._delete_run(run)
        self._insert(new, spot)
        spot.getparent().remove(spot)

    def _new_run(self, text: str, model: Element, paragraph: Element) -> Element:
        run = etree.Element(f"{self._space}r")
        forms = paragraph.findall("{*}pPr/{*}rPr") if model is None else model.findall("{*}rPr")
        run.extend(remove_all(deepcopy(form), *_REVISIONS, "vanish") for form in forms)
        if sign := {"\n": "br", "\t": "tab"}.get(text):
            add_child(run, sign)
        else:
            set_text(add_child(run, "t"), text)
        return run

    def _insert(self, run: Element, spot: Element) -> None:
        """Someone else's insertion is split first, so that the run is not put down to them."""
        while (outer := _find_enclosing(spot, *_INSERTIONS)) is not None and not _is_ours(outer):
            self._lift(spot, outer.getparent())
        if self.is_tracking and outer is None:
            outer = spot.getprevious()
            if not (_is_ours(outer) and local_name(outer) == "ins"):
                spot.addprevious(outer := self._new_revision("ins"))
            outer.append(run)
        else:
            spot.addprevious(run)

    def _delete_run(self, run: Element) -> None:
        parent = run.getparent()
        if _find_enclosing(run, "del", "moveFrom") is not None:
            return
        if not self.is_tracking or _is_ours(_find_enclosing(run, "ins")):
            parent.remove(run)
            if local_name(parent) in (*_INSERTIONS, "hyperlink", "fldSimple"):
                self._origins.setdefault(parent, parent)  # so that it goes if it is left empty
            return
        run.addprevious(deletion := self._new_revision("del"))
        deletion.append(run)
        for old, new in _WHEN_DELETED.items():
            for text in run.findall(self._space + old):
                text.tag = self._space + new

    def _join(self, first: Element, second: Element) -> None:
        if self.is_tracking and not _is_ours(first.find("{*}pPr/{*}rPr/{*}ins")):
            self._track_paragraph_mark(first, "del")
            return
        first.extend(content_of(second))
        self._move_paragraph_mark(second, first)
        second.getparent().remove(second)

    def _split(self, spot: Element) -> bool:
        first = paragraph_of(spot)
        if _find_enclosing(spot, "sdt", "fldSimple", "ruby") is not None:
            return False
        self._lift(spot, first)
        first.addnext(second := self.new_paragraph(first))
        second.extend([spot, *spot.itersiblings()])
        self._move_paragraph_mark(first, second)
        if self.is_tracking:
            self._track_paragraph_mark(first, "ins")
        return True

    def _move_paragraph_mark(self, giver: Element, taker: Element) -> None:
        """A paragraph's end holds its revisions and, if a section ends there, that section."""
        for old in _find_mark_revisions(taker):
            old.getparent().remove(old)
        if revisions := _find_mark_revisions(giver):
            _ensure_mark_format(taker)[:0] = revisions
        for section in giver.findall("{*}pPr/{*}sectPr"):
            _ensure_mark_format(taker).addnext(section)

    def _track_paragraph_mark(self, paragraph: Element, kind: str) -> None:
        if (form := _ensure_mark_format(paragraph)).find(f"{{*}}{kind}") is None:
            form.insert(len(form.findall("{*}ins")), self._new_revision(kind))

    def _track_row(self, row: Element, kind: str) -> None:
        if (form := row.find("{*}trPr")) is None:
            row.insert(len(row.findall("{*}tblPrEx")), form := add_child(row, "trPr"))
        form.extend([self._new_revision(kind), *form.findall("{*}trPrChange")])

    def _remove(self, element: Element) -> None:
        """Bookmarks stay, as other text may refer to them."""
        for mark in list(find_all(element, *_RANGES)):
            element.addprevious(mark)
        element.getparent().remove(element)

    def _new_revision(self, kind: str) -> Element:
        about = {"id": str(next(self._ids)), "author": AUTHOR, "date": self._time}
        return etree.Element(self._space + kind, {self._space + k: to for k, to in about.items()})

    def _copy_shell(self, element: Element) -> Element:
        shell = super()._copy_shell(element)
        for one in shell.iter(*(f"{{*}}{name}" for name in _REVISIONS)):
            one.set(f"{self._space}id", str(next(self._ids)))
        return shell

    @cached_property
    def _ids(self) -> "count[int]":
        names = (*_REVISIONS, *_RANGES, "comment", "sectPrChange", "tblPrChange")
        trees = self._package.trees.values()
        taken = (attribute_of(one, "id") for root in trees for one in find_all(root, *names))
        return count(max((int(one) for one in taken if one.isdecimal()), default=0) + 1)


def _is_ours(revision: Element) -> bool:
    return revision is not None and attribute_of(revision, "author") == AUTHOR


def _find_enclosing(element: Element, *names: str) -> Element:
    """The nearest such ancestor inside its paragraph."""
    nearest = next(element.iterancestors("{*}p", *(f"{{*}}{name}" for name in names)), None)
    return None if nearest is None or local_name(nearest) == "p" else nearest


def _find_mark_revisions(paragraph: Element) -> list[Element]:
    marks = paragraph.findall("{*}pPr/{*}rPr/*")
    return [one for one in marks if local_name(one) in (*_INSERTIONS, "del", "moveFrom")]


def _ensure_mark_format(paragraph: Element) -> Element:
    if (properties := paragraph.find("{*}pPr")) is None:
        paragraph.insert(0, properties := add_child(paragraph, "pPr"))
    if (form := properties.find("{*}rPr")) is None:
        form = add_child(properties, "rPr")
        properties.extend(list(properties.iterchildren("{*}sectPr", "{*}pPrChange")))
    return form


def _is_removable(paragraph: Element) -> bool:
    """A cell, a header or a note must end with a paragraph, and two tables need one between."""
    before, after = (
        next(map(local_name, paragraph.itersiblings("{*}p", "{*}tbl", preceding=is_before)), "")
        for is_before in (True, False)
    )
    has_own_mark = next(find_all(paragraph, "footnoteRef", "endnoteRef"), None) is not None
    return not has_own_mark and ("p" in (before, after) or (not before and after == "tbl"))
