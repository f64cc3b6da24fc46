"""EPUB: an archive of pages, with a list of their order."""

import posixpath
from functools import partial
from urllib.parse import unquote

from lxml import etree

from onbelay.tools.documents.conversion import Conversion, local_name, parsed_xml, unpacked
from onbelay.tools.documents.pages import page_text
from onbelay.tools.errors import ToolError
from onbelay.tools.text import decode


def read(data: bytes, conversion: Conversion) -> str:
    files = unpacked(conversion.name, data)
    package = parsed_xml(files["META-INF/container.xml"]).find(".//{*}rootfile").get("full-path")
    root = parsed_xml(files[package])
    paths = {item.get("id"): _beside(package, item.get("href")) for item in root.iter("{*}item")}
    chapters = [paths[reference.get("idref")] for reference in root.iter("{*}itemref")]
    if any(name.encode() in files.get("META-INF/encryption.xml", b"") for name in chapters):
        raise ToolError("unreadable", f"{conversion.name} is locked by DRM.")

    def picture(chapter: str, source: str) -> bytes | None:
        return files.get(_beside(chapter, source))

    parts = [one.text or "" for one in root.iter("{*}title", "{*}creator")]
    for number, name in enumerate(chapters, 1):
        conversion.report(number, len(chapters))
        if name in files:
            parts.append(page_text(_html(name, files[name]), conversion, partial(picture, name)))
        else:
            conversion.gaps.append(f"{name}, which is missing")
    return "\n".join(filter(None, parts))


def _beside(file: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(link)))


def _html(name: str, data: bytes) -> str:
    """Read as HTML, XHTML's `<title/>` would swallow the page."""
    try:
        root = parsed_xml(data)
    except etree.XMLSyntaxError:
        return decode(name, data)[0]
    for element in root.iter(etree.Element):
        element.tag = local_name(element)
    return str(etree.tostring(root, method="html", encoding="unicode"))
