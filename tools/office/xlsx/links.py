"""A link whose text is its address goes on leading where it says."""

from collections.abc import Mapping

from onbelay.tools.documents.ooxml.elements import Element, add_child, link_id
from onbelay.tools.office.addresses import update_address
from onbelay.tools.office.xlsx.layout.attachments import drop_unused_addresses, remove_links
from onbelay.tools.office.xlsx.parts.areas import Place, name_cell, parse_areas
from onbelay.tools.office.xlsx.parts.cells import Stored
from onbelay.tools.office.xlsx.parts.workbook import Workbook
from onbelay.tools.office.xlsx.parts.worksheet import Worksheet


def read_links(sheet: Worksheet) -> dict[Place, tuple[Element, str]]:
    """Each link, by its first cell, with its address outside the workbook if it has one."""
    elements = sheet.root.findall("{*}hyperlinks/{*}hyperlink")
    targets = sheet.package.relationships(sheet.part) if elements else {}
    links: dict[Place, tuple[Element, str]] = {}
    for link in elements:
        target = targets.get(link_id(link))
        address = "#".join(filter(None, [target.target, link.get("location")])) if target else ""
        links |= {area.corner: (link, address) for area in parse_areas(link.get("ref"))}
    return links


def update_links(book: Workbook, sheet: Worksheet, was: Mapping[Place, Stored]) -> None:
    """`was` has the old values of the linked cells that were written."""
    links, gone, addresses = read_links(sheet), [], {}
    for place, old in was.items():
        (link, address), new = links[place], book.value(sheet.cell(place))
        if new is None:
            gone.append(link)
        elif isinstance(new, str) and new != old:
            if "display" in link.attrib:
                link.set("display", new)
            if moved := update_address(address, str(old), new):
                addresses[link] = moved
    remove_links(sheet, gone)
    _set_addresses(sheet, addresses)


def copy_links_down(book: Workbook, sheet: Worksheet, sources: Mapping[int, int]) -> None:
    """An address in a new row becomes a link, if the one above it is."""
    models, addresses = set(sources.values()), {}
    for (source, column), (link, address) in read_links(sheet).items():
        old = book.value(sheet.cell((source, column))) if source in models else None
        for row in (row for row in sources if sources[row] == source) if old else ():
            new = book.value(sheet.cell((row, column)))
            if isinstance(new, str) and (moved := update_address(address, str(old), new)):
                twin = add_child(link.getparent(), "hyperlink", ref=name_cell((row, column)))
                addresses[twin] = moved
    _set_addresses(sheet, addresses)


def _set_addresses(sheet: Worksheet, addresses: dict[Element, str]) -> None:
    """Each gets a relationship of its own, since links may share one."""
    if not addresses:
        return
    old = set(map(link_id, addresses))
    new = sheet.package.relate(sheet.part, "hyperlink", *addresses.values())
    attribute = f"{{{sheet.package.link_namespace}}}id"
    for link, new_id in zip(addresses, new, strict=True):
        link.attrib.pop("location", None)
        link.set(attribute, new_id)
    drop_unused_addresses(sheet, old)
