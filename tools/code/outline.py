"""A source file's definitions and imports, and the uses of a name. Lines are counted from 0.

ast-grep parses it with tree-sitter, which reads on past a syntax error.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

from onbelay.tools.code.grammars import Grammar, grammar_for

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LARGEST_PARSED, _LONGEST_LINE = 1_000_000, 10_000  # characters
_LONGEST_USE = 4  # lines
# Where the grammars keep a definition's name: in a field, or else in a child of a certain kind.
_NAME_FIELDS = ("declarator", "name", "left", "key", "property", "field", "method")
_NAME_HOLDERS = {
    *("simple_identifier", "type_identifier", "name", "generic_type"),
    *("variable_declaration", "variable_declarator", "function_declarator"),
}
_NAME_KINDS = ("identifier", "identifier_pattern", "constant", "name", "word")
_REQUIRE = re.compile(r"require\s*\(")

Kind = Literal["function", "type", "value"]


@dataclass(frozen=True)
class Definition:
    name: str
    kind: Kind
    lines: range
    """With its decorators."""
    line: int
    """The one that has its name."""
    comment: range
    """The lines of the comment directly above it."""
    parents: tuple["Definition", ...]
    """Those that enclose it, the outermost first."""


@dataclass(frozen=True)
class Outline:
    text: str
    grammar: Grammar | None = None
    definitions: list[Definition] = field(default_factory=list)
    imports: list[range] = field(default_factory=list)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n")

    def enclosing(self, line: int) -> list[Definition]:
        """The outermost first."""
        return [one for one in self.definitions if line in one.lines]

    def function_at(self, line: int, longest: int) -> range | None:
        """The lines of the outermost function around this one that has no more than so many."""
        functions = (one.lines for one in self.enclosing(line) if one.kind == "function")
        return next((lines for lines in functions if len(lines) <= longest), None)

    def uses(self, name: str) -> Iterator[range]:
        """The statements that have this name, whatever it means there. No comment or string."""
        if self.grammar is None:
            return
        defining = {one.line for one in self.definitions if one.name == name}
        root = _parse(self.text, self.grammar)
        for node in root.find_all(regex=f"^{re.escape(name)}$"):
            lines = _lines_of(node)
            if not _is_a_name(node) or lines.start in defining:
                continue
            defining.add(lines.start)  # a line counts once
            while (parent := node.parent()) and _lines_of(parent).start == lines.start:
                if len(_lines_of(parent)) > _LONGEST_USE or "statement" in node.kind():
                    break
                node = parent
            yield _lines_of(node)


@lru_cache(16)
def outline_of(name: str, text: str) -> Outline:
    """It is empty for an unknown language, and for a text that is too large or minified."""
    if (grammar := grammar_for(name)) is None or len(text) > LARGEST_PARSED:
        return Outline(text)
    if max(map(len, text.split("\n"))) > _LONGEST_LINE:  # the time grows with its square
        return Outline(text)
    outline = Outline(text, grammar)
    roles = {
        kind: role
        for role, kinds in vars(grammar).items()
        if role != "language"
        for kind in kinds.split()
    }
    # Runs of lines that hold nothing else, as a map from the last to the first.
    above: dict[str, dict[int, int]] = {"comments": {}, "decorators": {}}
    # The nodes that are still open, each with its end. A function may have no name.
    scopes: list[tuple[int, Kind, Definition | None]] = []
    for node in _parse(text, grammar).find_all(any=[{"kind": kind} for kind in roles]):
        role, lines, start = roles[node.kind()], _lines_of(node), node.range().start
        while scopes and scopes[-1][0] <= start.index:
            scopes.pop()
        if role in above:
            if "\n".join(outline.lines[lines.start : lines.stop]).strip() == node.text().strip():
                above[role][lines[-1]] = above[role].get(lines.start - 1, lines.start)
        elif role == "imports" or (role == "values" and _is_required(node)):
            if not scopes and not outline.lines[start.line][:1].isspace():
                outline.imports.append(lines)
        elif kind := _kind_of(node, role, roles, any(s[1] == "function" for s in scopes)):
            definition = None
            if named := _name_of(node):
                first = above["decorators"].get(lines.start - 1, lines.start)
                definition = Definition(
                    name=named.text(),
                    kind=kind,
                    lines=range(first, lines.stop),
                    line=named.range().start.line,
                    comment=range(above["comments"].get(first - 1, first), first),
                    parents=tuple(parent for *_, parent in scopes if parent),
                )
                outline.definitions.append(definition)
            scopes.append((node.range().end.index, kind, definition))
    return outline


def _parse(text: str, grammar: Grammar) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(text.encode(errors="replace").decode(), grammar.language).root()


def _lines_of(node: "SgNode") -> range:
    """Some nodes, such as C's #define, take in the line break that ends them."""
    start, end = node.range().start, node.range().end
    return range(start.line, max(end.line + bool(end.column), start.line + 1))


def _kind_of(node: "SgNode", role: str, roles: dict[str, str], is_local: bool) -> Kind | None:
    """None if it defines nothing."""
    if role == "functions":
        return "function"
    if role == "types":  # in C, `struct point p` has the kind of the struct's definition
        return None if node.kind().endswith("_specifier") and not node.field("body") else "type"
    value = node.field("value") or node.field("right")
    if value and roles.get(value.kind()) == "functions":
        return "function"
    return "value" if role == "values" and not is_local else None


def _is_required(node: "SgNode") -> bool:
    """As in `const fs = require("fs")`."""
    return bool((value := node.field("value")) and _REQUIRE.match(value.text()))


def _name_of(node: "SgNode") -> "SgNode | None":
    while not node.is_leaf():
        inner = next(filter(None, map(node.field, _NAME_FIELDS)), None)
        inner = inner or next((c for c in node.children() if c.kind() in _NAME_HOLDERS), None)
        if inner is None:
            return None
        node = inner
    return node if _is_a_name(node) else None


def _is_a_name(node: "SgNode") -> bool:
    return node.is_leaf() and node.kind().endswith(_NAME_KINDS)
