"""Markdown as a tree of plain data, so that the page never has to read any HTML."""

from collections.abc import Iterable, Iterator
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from onbelay.runtime.traces.answers import MARKDOWN, Table

Node = str | dict[str, Any]
"""A text, a `tag` with its `children`, or a `table`."""


def to_nodes(blocks: Iterable[str | Table]) -> list[Node]:
    nodes: list[Node] = []
    for block in blocks:
        is_text = isinstance(block, str)
        nodes += (
            _convert(SyntaxTreeNode(MARKDOWN.parse(str(block)))) if is_text else [{"table": block}]
        )
    return nodes


def _convert(node: SyntaxTreeNode) -> Iterator[Node]:
    inner = [converted for child in node.children for converted in _convert(child)]
    match node.type:
        case "text":
            yield node.content
        case "softbreak" | "hardbreak":
            yield {"tag": "br"}
        case "code_inline":
            yield {"tag": "code", "children": [node.content]}
        case "fence":
            yield {"tag": "pre", "children": [node.content.removesuffix("\n")]}
        case "link" | "image":  # the address is shown, and nothing follows it
            address = MARKDOWN.normalizeLinkText(str(node.attrs.get("href", node.attrs.get("src"))))
            yield from inner if node.markup == "autolink" else [*inner, f" ({address})"]
        case "em" | "strong" if "_" in node.markup or _is_in_a_word(node):  # __init__.py, 2*3*4
            yield from (node.markup, *inner, node.markup)
        case "list_item" if node.info:
            yield {"tag": "li", "value": int(node.info), "children": inner}
        case _ if node.is_root or node.type == "inline" or node.hidden:
            yield from inner
        case _:
            yield {"tag": node.tag, "children": inner}


def _is_in_a_word(node: SyntaxTreeNode) -> bool:
    before = node.previous_sibling
    return bool(before and before.type == "text" and before.content[-1:].isalnum())
