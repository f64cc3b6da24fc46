"""Our grammars in the forms that servers take: GBNF, and a JSON Schema that all of them hold."""

import json
import re
from collections.abc import Iterator

from onbelay.models.grammar.schema import Schema, rewrite

_LARK_TOKEN = re.compile(
    r'"(?:\\.|[^"\\])*"|/(?:\\.|[^/\\])+/|\w+(?:\[lazy\])?:?|\{[\d,]+\}|\n(?!\s*\|)|\S'
)
_REGEX_TOKEN = re.compile(r"\(\?s?:|\[\^?(?:\\.|[^\]\\])+\]|\{[\d,]+\}|\\.|.", re.DOTALL)
_CLASSES = {"s": r" \t\r\n", "d": "0-9", "w": r"0-9A-Z_a-z\u00C0-\u1FFF\u3040-\uD7FF"}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_HELD = {
    *("type", "properties", "required", "additionalProperties", "items", "prefixItems", "enum"),
    *("const", "anyOf", "allOf", "$ref", "$defs", "definitions", "minItems", "minLength"),
}
_LARGEST_BOUND = 500
_FORMATS = ("date", "time", "date-time", "uuid")


def as_lark(pattern: str | None, grammar: str | None) -> str:
    """A terminal that only our engine can hold, a run of a text's words, becomes any line."""
    if pattern:
        return "start: /{}/".format(pattern.replace("/", r"\/").replace("\n", r"\n"))
    return re.sub(r"(?m)^(\w+): \(%regex .*$", r"\1: /[^\\n]+/", grammar or "")


def to_gbnf(lark: str) -> str:
    """It may allow a little more than the grammar does: a lazy rule is not, and \\w is wider."""
    return " ".join(map(_gbnf_token, _LARK_TOKEN.findall(lark))).replace("\n ", "\n")


def _gbnf_token(token: str) -> str:
    if token[0] == '"':
        return _literal(json.loads(token))
    if token[0] == "/":
        return f"({' '.join(_regex_tokens(token[1:-1]))})"
    if name := re.match(r"\w+", token):
        rule = "root" if name[0] == "start" else name[0].replace("_", "-")
        return f"{rule} ::=" if token.endswith(":") else rule
    return token


def _regex_tokens(regex: str) -> Iterator[str]:
    dot = "." if regex.startswith("(?s:") else r"[^\n]"
    for token in _REGEX_TOKEN.findall(regex):
        if token.startswith("(?"):
            yield "("
        elif token in "()|*+?" or (token[0] == "{" and token[1:]):
            yield token
        elif token == ".":
            yield dot
        elif token[0] == "[":
            negation, inside = ("^", token[2:-1]) if token[1] == "^" else ("", token[1:-1])
            yield f"[{negation}{_class(inside)}]"
        else:
            yield f"[{_class(token)}]" if token[0] == "\\" else _literal(token)


def _class(inside: str) -> str:
    parts = re.findall(r"\\.|.", inside, re.DOTALL)
    written = []
    for place, part in enumerate(parts):
        if part == "-" and 0 < place < len(parts) - 1:
            written.append("-")
        elif part[0] == "\\":
            written.append(_CLASSES.get(part[1]) or _escaped(_ESCAPES.get(part[1], part[1])))
        else:
            written.append(_escaped(part))
    return "".join(written)


def _literal(text: str) -> str:
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    is_plain = character.isalnum() or character == " " or not character.isascii()
    return character if is_plain else f"\\x{ord(character):02X}"


def portable(schema: Schema) -> Schema:
    """Without the rules that some servers refuse or ignore. Those are the caller's to check."""

    def relax(node: Schema) -> Schema:
        kept = {key: value for key, value in node.items() if key in _HELD}
        if "oneOf" in node and "anyOf" not in node:
            kept["anyOf"] = node["oneOf"]
        for key in ("maxLength", "maxItems"):
            if node.get(key, _LARGEST_BOUND + 1) <= _LARGEST_BOUND:
                kept[key] = node[key]
        if node.get("type") == "integer":
            kept |= {key: node[key] for key in ("minimum", "maximum") if type(node.get(key)) is int}
        if node.get("format") in _FORMATS:
            kept["format"] = node["format"]
        if node.get("properties"):
            kept.setdefault("additionalProperties", False)
        return kept

    relaxed: Schema = rewrite(schema, relax)
    return relaxed
