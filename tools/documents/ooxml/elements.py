"""Reading and changing XML elements by local name, since strict files have other namespaces."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

Element = Any
"""An lxml element. lxml has no type annotations."""


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def qualify(element: Element, name: str) -> str:
    """The full name of a tag or an attribute in the element's own namespace."""
    return str(element.tag[: element.tag.find("}") + 1] + name)


def attribute_of(element: Element, name: str) -> str:
    """An attribute in the element's own namespace, such as `w:val`."""
    return str(element.get(qualify(element, name), ""))


def link_id(element: Element) -> str:
    """The element's `r:id`, or an empty string."""
    return next((v for k, v in element.items() if re.search(r"/relationships}id$", k)), "")


def find_all(root: Element, *names: str) -> Iterator[Element]:
    yield from root.iterdescendants(*(f"{{*}}{name}" for name in names))


def remove_all(root: Element, *names: str) -> Element:
    """Remove the descendants with these names, and return the root."""
    for element in list(find_all(root, *names)):
        element.getparent().remove(element)
    return root


def add_child(parent: Element, name: str, /, **attributes: str) -> Element:
    return etree.SubElement(parent, qualify(parent, name), attributes)


def set_text(element: Element, text: str) -> None:
    """Word and Excel drop spaces at its ends unless told not to. DrawingML must not be told."""
    element.text = text
    if text != text.strip() and re.search("wordprocessingml|spreadsheetml", element.tag):
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
