"""EPUB: an archive of pages, with a list of their order."""

import posixpath
from functools import partial
from urllib.parse import unquote

from lxml import etree

from onbelay.tools.documents.conversion import HTML_WEIGHT, Conversion, parsed_xml
from onbelay.tools.documents.html import html_to_text
from onbelay.tools.documents.ooxml.elements import local_name
from onbelay.tools.documents.ooxml.package import Package
from onbelay.tools.errors import ToolError


def read(data: bytes, conversion: Conversion) -> str:
    package = Package(conversion.name, data)

    def read_markup(part: str) -> bytes:
        return conversion.admit(package.read(part), HTML_WEIGHT)

    container = parsed_xml(read_markup("META-INF/container.xml"))
    index = container.find(".//{*}rootfile").get("full-path")
    root = parsed_xml(read_markup(index))
    paths = {item.get("id"): _resolve(index, item.get("href")) for item in root.iter("{*}item")}
    chapters = dict.fromkeys(paths[reference.get("idref")] for reference in root.iter("{*}itemref"))
    locks = conversion.admit(package.get("META-INF/encryption.xml"))
    if any(name.encode() in locks for name in chapters):
        raise ToolError("unreadable", f"{conversion.name} is locked by DRM.")

    def load_picture(chapter: str, source: str) -> bytes:
        return package.get(_resolve(chapter, source))

    parts = [one.text or "" for one in root.iter("{*}title", "{*}creator")]
    for number, name in enumerate(chapters, 1):
        conversion.report(number, len(chapters))
        if name in package:
            markup = _xhtml_to_html(read_markup(name), conversion)
            parts.append(html_to_text(markup, conversion, partial(load_picture, name)))
        else:
            conversion.gaps.append(f"{name}, which is missing")
    return "\n".join(filter(None, parts))


def _resolve(file: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(link)))


def _xhtml_to_html(data: bytes, conversion: Conversion) -> str:
    """Read as HTML, XHTML's `<title/>` would swallow the page."""
    try:
        root = parsed_xml(data)
    except etree.XMLSyntaxError:
        return conversion.decode(data)
    for element in root.iter(etree.Element):
        element.tag = local_name(element)
    return str(etree.tostring(root, method="html", encoding="unicode"))
