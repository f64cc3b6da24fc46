"""Regular text as tables: a log has a row for each entry, and a form is one row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

from onbelay.tools.tables.grids import Grid, open_text
from onbelay.tools.text import some

_SAMPLE = 2000
_MOST_FIELDS = 20
LARGEST_FORM = 4000
_REQUEST = re.compile(
    r'(?P<ip>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "(?P<method>\S*) ?(?P<path>\S*)[^"]*" '
    r"(?P<status>\d{3}) (?P<bytes>\S+)"
)
_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?"
)
_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_SOURCE = re.compile(r"\[([\w.-]+)\]|([\w.-]+)(?::| -)(?= )")
_PAIR = re.compile(r'(?<!\S)([A-Za-z_]\w*)=("[^"]*"|[^\s,;]*)')
_FIELD = re.compile(r"^[-* ]*([^\W\d][\w #.]{0,30}?)\**[:：][* \t]*(\S.{0,200}?)\s*$", re.MULTILINE)
_EDGES = " \t-:|]"


@contextmanager
def log(path: Path) -> Iterator[Grid]:
    """The fields are those of the first entries. `message` always has the rest of the line."""
    with open_text(path) as file:
        entries = _entries(file)
        head = list(islice(entries, _SAMPLE))
        counts = Counter(name for entry in head for name in entry)
        names = [name for name, count in counts.items() if count * 10 >= len(head)][:_MOST_FIELDS]
        rows = ([entry.get(name, "") for name in names] for entry in chain(head, entries))
        yield Grid(chain([names], rows), ",", has_layout=False)


def _entries(lines: Iterator[str]) -> Iterator[dict[str, str]]:
    for line in filter(None, map(str.rstrip, lines)):
        if request := _REQUEST.match(line):
            yield request.groupdict() | {"time": request["time"].replace(":", " ", 1)}
            continue
        entry = {}
        if time := _TIME.search(line, 0, 50):
            entry["time"] = time[0].replace(",", ".")
            line = line[time.end() :] if time.start() <= 1 else line
        if level := _LEVEL.search(line, 0, 60):
            entry["level"] = level[0]
            line = line[: level.start()].rstrip("[" + _EDGES) + line[level.end() :].removeprefix(
                "]"
            )
        line = line.lstrip(_EDGES)
        if entry and (source := _SOURCE.match(line)):
            entry["source"], line = source[1] or source[2], line[source.end() :].lstrip(_EDGES)
        pairs = {name.lower(): value.strip('"') for name, value in _PAIR.findall(line)}
        yield entry | pairs | {"message": line if "level" in entry else line or "-"}


def fields(path: Path) -> dict[str, str]:
    """The `Name: value` lines of a short text. Of those with one name, the last counts."""
    if path.stat().st_size > LARGEST_FORM:
        return {}
    with open_text(path) as file:
        text = file.read()
    return {name.strip().lower(): value for name, value in _FIELD.findall(text)}


def are_forms(paths: Sequence[Path]) -> bool:
    """Whether the first few share at least two fields."""
    with suppress(OSError, UnicodeError):
        return len(paths) >= 3 and len(set.intersection(*(set(fields(p)) for p in paths[:3]))) >= 2
    return False


@contextmanager
def forms(paths: Sequence[Path]) -> Iterator[Grid]:
    found = [{"file": path.name} | fields(path) for path in paths]
    counts = Counter(name for one in found for name in one)
    names = [name for name, count in counts.items() if count >= 2][:_MOST_FIELDS]
    usual = {name for name in names if counts[name] * 2 > len(found)}
    odd = [one["file"] for one in found if not usual <= one.keys()]
    notes = (f"Some fields were not found in {some(odd, 3)}.",) if odd else ()
    rows = [names, *([one.get(name, "") for name in names] for one in found)]
    yield Grid(iter(rows), ",", has_layout=False, notes=notes)
