"""Short texts with the same fields as a table, with a row for each."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onbelay.tools.files.long_text import open_text
from onbelay.tools.tables.grids import Grid
from onbelay.tools.text.display import some

_MOST_FIELDS = 20
LARGEST_FORM = 4000
_FIELD = re.compile(r"^[-* ]*([^\W\d][\w #.]{0,30}?)\**[:：][* \t]*(\S.{0,200}?)\s*$", re.MULTILINE)


def read_fields(path: Path) -> dict[str, str]:
    """The `Name: value` lines of a short text. Of those with one name, the last counts."""
    if path.stat().st_size > LARGEST_FORM:
        return {}
    with open_text(path) as file:
        text = file.read()
    return {name.strip().lower(): value for name, value in _FIELD.findall(text)}


def are_forms(paths: Sequence[Path]) -> bool:
    """Whether the first few share at least two fields."""
    with suppress(OSError, UnicodeError):
        names = (set(read_fields(path)) for path in paths[:3])
        return len(paths) >= 3 and len(set.intersection(*names)) >= 2
    return False


def read_forms(paths: Sequence[Path]) -> Grid:
    found = [{"file": path.name} | read_fields(path) for path in paths]
    counts = Counter(name for one in found for name in one)
    names = [name for name, count in counts.items() if count >= 2][:_MOST_FIELDS]
    usual = {name for name in names if counts[name] * 2 > len(found)}
    odd = [one["file"] for one in found if not usual <= one.keys()]
    notes = (f"Some fields were not found in {some(odd, 3)}.",) if odd else ()
    rows = [names, *([one.get(name, "") for name in names] for one in found)]
    return Grid(iter(rows), ",", has_layout=False, notes=notes)
