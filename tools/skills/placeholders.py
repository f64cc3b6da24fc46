"""Filling `{{name}}` in a step, such that a value stays a value in SQL, code and commands."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.skills.values import NUMBER

Rows = Sequence[Mapping[str, str]]
"""What a name stands for: a value's spellings as one row, or the rows of a step's result."""
PLACEHOLDER = re.compile(r"\{\{(\w+)(?:\.(\w+))?(?::(,?(?:\.\d)?f?))?\}\}")
_SQL = re.compile(r"""(?s)'(?:[^']|'')*+'|"(?:[^"]|"")*+"|--[^\n]*|/\*.*?\*/""")
QUOTED = {
    **dict.fromkeys(("sql", "chart_sql"), _SQL),
    "code": re.compile(r"""(?s)("{3}|'{3}|"|')(?:\\.|(?!\1).)*+\1|#[^\n]*"""),
    "command": re.compile(r"""(?s)'[^']*'|"(?:\\.|[^"])*+\""""),
}
"""The inputs that are programs, each with the pattern of its strings and comments."""


def map_texts(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """`change` gets each text in a step's input, after the name of its field."""
    if isinstance(value, Mapping):
        return {key: map_texts(inner, change, key) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(inner, change, field) for inner in value]
    return change(field, value) if isinstance(value, str) else value


def fill(field: str, text: str, known: Mapping[str, Rows]) -> str:
    """A line of prose that uses a column of several rows comes once for each row.

    Braces around any other name stay as they are.
    """
    if field not in ("content", "text", "new"):
        return _fill_once(field, text, known)
    lines: list[str] = []
    for line in text.split("\n"):
        used = (found[1] for found in PLACEHOLDER.finditer(line) if found[2])
        name = next((name for name in used if name in known and known[name][1:]), "")
        rows = [{**known, name: [row]} for row in known[name]] if name else [known]
        lines += (_fill_once(field, line, one, name) for one in rows)
    return "\n".join(lines)


def _fill_once(field: str, text: str, known: Mapping[str, Rows], repeated: str = "") -> str:
    strings = list(QUOTED[field].finditer(text)) if field in QUOTED else []

    def replace(found: re.Match[str]) -> str:
        name, form, style = found.groups("")
        if name not in known:
            if field == "path" or re.fullmatch(r"step\d+", name):
                raise ToolError("invalid_input", f"The skill has no value or step {name}.")
            return found[0]
        if not (rows := known[name]) or form not in rows[0] or (form and rows[1:]):
            cause = f"gave {len(rows)} rows" if len(rows) != 1 else f"has no {form}"
            raise ToolError("misfit", f"{found[0]} needs one value, and {name} {cause}.")
        if not (value := rows[0][form]) and form and name != repeated:
            raise ToolError("misfit", f"{found[0]} needs a value, and {name} gave none.")
        style = f"{style.rstrip('f')}f" if "." in style else style
        value = format(Decimal(value), style) if style and NUMBER.fullmatch(value) else value
        quote = next((s[0][0] for s in strings if s.start() < found.start() < s.end()), "")
        return _escape(field, value, quote)

    return PLACEHOLDER.sub(replace, text)


def _escape(field: str, value: str, quote: str) -> str:
    """`quote` starts the string or the comment in which it stands, if any."""
    if field not in QUOTED or re.fullmatch(r"\w+(?:\.\d+)?", value):
        return value
    if field == "command" and not quote:
        return shlex.quote(value)
    if not quote and NUMBER.fullmatch(value):
        return f"({value})"
    if field.endswith("sql") and quote in ("'", '"'):
        return value.replace(quote, quote * 2)
    if field == "code" and quote in ("'", '"') and not re.search(r"[{}\\\n]", value):
        return value.replace(quote, f"\\{quote}")
    if quote and re.fullmatch(r"[\w .,/&@:+-]*", value):
        return value
    raise ToolError("misfit", f"{value!r} cannot stand in that place of the step's {field}.")
