"""A link whose text is its address leads where it says, also after that text has changed."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby

from onbelay.tools.documents.ooxml.elements import (
    Element,
    add_child,
    attribute_of,
    find_all,
    link_id,
    local_name,
    qualify,
    remove_all,
    set_text,
)
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.office.paragraphs import properties_of
from onbelay.tools.office.word_paragraphs import WordEditor

_FIELD = re.compile(r'\s*HYPERLINK\s+(?:"([^"]*)"|([^\s\\"]\S*))(?:\s+\\l\s+"([^"]*)")?')


@dataclass
class Link:
    address: str
    holders: list[Element]
    """The elements that give the address."""
    texts: list[Element] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(one.text or "" for one in self.texts).strip()


def find_links(package: Package, part: str, root: Element) -> Iterator[Link]:
    targets = {key: one.target for key, one in package.relationships(part).items()}
    for element in find_all(root, "hyperlink", "fldSimple"):
        if local_name(element) == "fldSimple":
            address = _parse_address(attribute_of(element, "instr"))
        elif (address := targets.get(link_id(element), "")) and attribute_of(element, "anchor"):
            address += f"#{attribute_of(element, 'anchor')}"
        yield Link(address, [element], list(find_all(element, "t")))
    open_fields: list[Link] = []
    for element in find_all(root, "fldChar", "instrText", "t"):
        if (kind := attribute_of(element, "fldCharType")) == "begin":
            open_fields.append(Link("", []))
        elif kind == "end" and open_fields:
            link = open_fields.pop()
            link.address = _parse_address(_read_instruction(link))
            yield link
        elif open_fields and not kind:
            link = open_fields[-1]
            (link.texts if local_name(element) == "t" else link.holders).append(element)
    clicks = root.iterfind(".//{*}r/{*}rPr/{*}hlinkClick")
    for paragraph in dict.fromkeys(one.getparent().getparent().getparent() for one in clicks):
        for key, same in groupby(paragraph, _click_id):
            runs = list(same)
            holders = [one for run in runs for one in find_all(run, "hlinkClick")]
            yield Link(targets.get(key, ""), holders, [t for r in runs for t in find_all(r, "t")])


def retarget(
    link: Link, address: str, package: Package, part: str, tracker: WordEditor | None
) -> None:
    """Change a link's address. If that is tracked, rejecting it brings the old one back."""
    holder = link.holders[0]
    if local_name(holder) == "instrText":
        _retarget_field(link, address, tracker)
        return
    if tracker:
        holder = _copy_as_tracked(link, tracker)
    if local_name(holder) == "fldSimple":
        holder.set(qualify(holder, "instr"), _with_address(attribute_of(holder, "instr"), address))
        return
    holder.attrib.pop(qualify(holder, "anchor"), None)
    holders, key = [holder, *link.holders[1:]], link_id(holder)
    users = holder.getroottree().xpath("//*[@*[local-name() = 'id'] = $key]", key=key)
    if len(users) == len(holders):
        package.retarget(part, key, address)
        return
    [new_key] = package.relate(part, "hyperlink", address)
    for one in holders:
        one.set(f"{{{package.link_namespace}}}id", new_key)


def _retarget_field(link: Link, address: str, tracker: WordEditor | None) -> None:
    instruction = _with_address(_read_instruction(link), address)
    if tracker:
        runs = [tracker.isolate_element(one) for one in link.holders]
        tracker.replace_runs(runs, _new_run_like(runs[0], "instrText", instruction), runs[-1])
        return
    for holder in link.holders:
        set_text(holder, instruction if holder is link.holders[0] else "")


def _copy_as_tracked(link: Link, tracker: WordEditor) -> Element:
    """The old link is left with its deleted text, and a new one gets the whole new text."""
    old, run = link.holders[0], _new_run_like(link.texts[0].getparent(), "t", link.text)
    old.addnext(new := old.makeelement(old.tag, old.attrib))
    tracker.replace_runs([tracker.isolate_element(one) for one in link.texts], run, new)
    return new


def _new_run_like(model: Element, name: str, text: str) -> Element:
    run = model.makeelement(model.tag)
    run.extend(remove_all(deepcopy(one), "rPrChange") for one in properties_of(model))
    set_text(add_child(run, name), text)
    return run


def _click_id(run: Element) -> str:
    return "".join(map(link_id, run.findall("{*}rPr/{*}hlinkClick")))


def _read_instruction(link: Link) -> str:
    return "".join(one.text or "" for one in link.holders)


def _parse_address(instruction: str) -> str:
    found = _FIELD.match(instruction)
    return "#".join(filter(None, found.groups())).replace("\\\\", "\\") if found else ""


def _with_address(instruction: str, address: str) -> str:
    quoted = address.replace("\\", "\\\\").replace('"', "%22")
    return _FIELD.sub(lambda _: f' HYPERLINK "{quoted}"', instruction, 1)
