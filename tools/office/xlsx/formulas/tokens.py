"""The text of a formula: its tokens, and rewriting the references among them."""

import re
from collections.abc import Callable

from onbelay.tools.office.xlsx.parts.areas import Reference

BROKEN = "#REF!"
Token = re.Match[str]
"""Its `lastgroup` says what it is."""
_CELL = r"\$?[A-Za-z]{1,3}\$?\d+"
_NAME = r"(?:[^\W\d]|\\)[\w.?\\]*"
TOKEN = re.compile(
    rf"""(?P<text>"(?:[^"]|"")*")
    | (?:(?P<sheet>'(?:[^']|'')+' | \[\d+\][\w.:]* | (?!{_CELL}:)[\w.]++(?::[\w.]++)?)!)?
      (?: (?P<area>{_CELL}(?::(?:(?P=sheet)!)?{_CELL})?
                   | \$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}} | \$?\d+:\$?\d+)(?![\w.(\[!])
        | (?P<call>{_NAME})\(
        | (?P<table>(?:{_NAME})?\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+\])
        | (?P<name>{_NAME})
        | (?P<error>\#(?:N/A|[A-Z/0_]+[!?]))
      )
    | (?P<number>[\d.]+(?:[Ee][-+]?\d+)?)
    | (?P<mark>\S)""",
    re.VERBOSE,
)


def sheet_of(token: Token) -> str:
    """The title before its `!`. `Jan:Dec` is several sheets, and `[1]Jan` another file's."""
    title = token["sheet"] or ""
    return title[1:-1].replace("''", "'") if title.startswith("'") else title


def reference_of(token: Token) -> Reference | None:
    if not (text := token["area"]):
        return None
    return Reference.parse(text.replace(f"{token['sheet']}!", "") if "!" in text else text)


def function_of(token: Token) -> str:
    """A call's function, without the prefix that files give to newer ones."""
    return re.sub(r"^(?:_XL\w+\.)+", "", token["call"].upper())


def quote_sheet(title: str) -> str:
    return "'" + title.replace("'", "''") + "'"


def with_area(token: Token, area: str) -> str:
    return f"{token['sheet']}!{area}" if token["sheet"] else area


def copy_formula(text: str, down: int, across: int) -> str:
    """The formula as it reads when it is copied to another cell."""

    def copy(token: Token) -> str:
        if reference := reference_of(token):
            return with_area(token, reference.format(reference.copy_by(down, across)))
        return token[0]

    return TOKEN.sub(copy, text) if down or across else text


def rewrite_literals(text: str, rewrite: Callable[[str], str]) -> str:
    def rewrite_one(token: Token) -> str:
        if not token["text"]:
            return token[0]
        return '"' + rewrite(token["text"][1:-1].replace('""', '"')).replace('"', '""') + '"'

    return TOKEN.sub(rewrite_one, text) if '"' in text else text


def rename_sheets(text: str, titles: dict[str, str]) -> str:
    """`titles` has the old ones in lower case."""

    def rename(token: Token) -> str:
        ends = sheet_of(token).split(":")
        if not any(end.lower() in titles for end in ends):
            return token[0]
        prefix = quote_sheet(":".join(titles.get(end.lower(), end) for end in ends))
        return token[0].replace(f"{token['sheet']}!", f"{prefix}!")

    return TOKEN.sub(rename, text)
