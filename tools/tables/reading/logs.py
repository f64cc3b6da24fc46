"""A log as a table, with a row for each entry."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import chain, islice, pairwise
from pathlib import Path

from onbelay.tools.access.secrets import REDACTED, redact
from onbelay.tools.files.long_text import open_text
from onbelay.tools.tables.grids import Grid, format_cell
from onbelay.tools.tables.reading.nested_json import flatten

MESSAGE, PATTERN = "message", "pattern"
UNMARKED = (".txt", ".out", "")
"""The suffixes of files that are logs only if they read like one, as `syslog` does."""
_ALWAYS = ("level", MESSAGE, PATTERN)
_NO_YEAR = " no year"
_LONGEST_MESSAGE = 4000
_SAMPLE = 2000
_MOST_FIELDS = 20
_MOST_SLOTS = 6
_LEAST_LINES = 10
_NAME = re.compile(r"(?i)\.log(?:\.\d+)?$")
_REQUEST = re.compile(
    r'(?P<ip>\S+) \S+ \S+ \[(?P<time>[^\]]+)\] "(?P<method>\S*) ?(?P<path>\S*)[^"]*" '
    r"(?P<status>\d{3}) (?P<bytes>\S+)"
)
_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?"
    r"|\d\d?[./]\d\d?[./]\d{4},? \d\d?:\d\d(?::\d\d)?"
)
_SYSLOG = re.compile(r"([A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d) (?:(\S+) ([\w./-]+)(?:\[\d+\])?: )?")
_LEVEL = re.compile(r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b")
_SOURCE = re.compile(r"\[([\w.-]+)\]|([\w.-]+)(?::| -)(?= )")
_PAIR = re.compile(r'(?<!\S)([A-Za-z_]\w*)=("[^"]*"|[^\s,;]*)')
_CALL = re.compile(r"\b(?P<method>GET|HEAD|POST|PUT|PATCH|DELETE) (?P<path>/\S*)")
_LEADING_ID = re.compile(r"((?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{6,}):? ")
_FIELD_MARK = re.compile(r" \| |\t")
_VARYING = re.compile(r"(?<![^\s(\[=:#])[^\s()\[\]=:,#]*\d[^\s()\[\],]*")
_MEASURE = re.compile(r"-?\d+(?:\.\d+)?(°?[A-Za-z]{1,4})")
_EDGES = " \t-:|]"


def is_named_as_log(name: str) -> bool:
    return bool(_NAME.search(name))


def reads_like_a_log(path: Path) -> bool:
    """Whether nearly all of its first lines start with a time, or are a web server's."""
    with suppress(OSError), path.open("rb") as file:
        lines = [line for line in file.read(4000).decode("latin-1").splitlines() if line.strip()]
        times = (
            _TIME.match(line.lstrip("[")) or _SYSLOG.match(line) or _REQUEST.match(line)
            for line in lines
        )
        dated = sum(":" in time[0] for time in times if time)
        return dated >= max(_LEAST_LINES, len(lines) * 0.7)
    return False


@contextmanager
def open_log(path: Path) -> Iterator[Grid]:
    """The fields are those of the first entries. `message` always has the rest of the line.

    `pattern` is the message without its numbers and ids, so that like entries can be counted.
    """
    saved = datetime.fromtimestamp(path.stat().st_mtime)
    with open_text(path) as file:
        lines = filter(None, map(str.rstrip, file))
        entries = _join_lines(_parse_entry(line.replace("\xa0", " "), saved) for line in lines)
        head = list(islice(entries, _SAMPLE))
        has_no_year = any(entry.get(_NO_YEAR) for entry in head)
        slots = _find_slots(redact("\n".join(map(_first_line, head))).split("\n"))
        head = [_fill_slots(entry, slots) for entry in head]
        counts = Counter(name for entry in head for name in entry if name != _NO_YEAR)
        common = [name for name, count in counts.items() if count * 10 >= len(head)]
        common += [name for name in counts if name.startswith("after_") and name not in common]
        names = [name for name in counts if name in common[:_MOST_FIELDS] or name in _ALWAYS]
        if all(entry.get(PATTERN) == entry.get(MESSAGE) for entry in head):
            names = [name for name in names if name != PATTERN]
        if "level" not in names and len(head) == _SAMPLE and MESSAGE in names:
            names.append("level")  # a later entry may have one
        entries = chain(head, (_fill_slots(entry, slots) for entry in entries))
        units = {name: _find_unit(head, name) for name in names}
        rows = ([_strip_unit(entry.get(n, ""), units[n]) for n in names] for entry in entries)
        notes = [f"Its {name} is in {unit}." for name, unit in units.items() if unit]
        notes += ["Its times have no year, so that is taken from the file's date."] * has_no_year
        yield Grid(chain([names], rows), ",", False, tuple(notes))


def _parse_entry(line: str, saved: datetime) -> dict[str, str]:
    if request := _REQUEST.match(line):
        return request.groupdict() | {"time": request["time"].replace(":", " ", 1)}
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            return {name: format_cell(value) for name, value in flatten(json.loads(line)).items()}
    entry = {}
    if (found := _SYSLOG.match(line)) and (time := _add_year(found[1], saved)):
        entry, line = {"time": time, _NO_YEAR: "yes"}, line[found.end() :]
        entry |= {"host": found[2], "source": found[3]} if found[2] else {}
    elif found := _TIME.search(line, 0, 50):
        entry["time"] = found[0].replace(", ", " ").replace(",", ".")
        line = line[found.end() :] if found.start() <= 1 else line
    if level := _LEVEL.search(line, 0, 60):
        entry["level"] = level[0]
        line = line[: level.start()].rstrip("[" + _EDGES) + line[level.end() :].removeprefix("]")
    line = line.lstrip(_EDGES)
    if entry and "source" not in entry and (source := _SOURCE.match(line)):
        entry["source"], line = source[1] or source[2], line[source.end() :].lstrip(_EDGES)
    if entry and len(fields := _FIELD_MARK.split(line)) > 1:
        entry |= {f"field{number}": text for number, text in enumerate(fields, 1)}
    entry |= {"id": found[1]} if (found := _LEADING_ID.match(line)) else {}
    entry |= call.groupdict() if (call := _CALL.search(line)) else {}
    for name, value in _PAIR.findall(line):
        entry.setdefault(name.lower(), value.strip('"<>'))
    line = line if "level" in entry else line or "-"
    return entry | {MESSAGE: line, PATTERN: _VARYING.sub("#", line)}


def _join_lines(entries: Iterable[dict[str, str]]) -> Iterator[dict[str, str]]:
    """A line with no time or level, such as one of a traceback, belongs to the entry above it."""
    last: dict[str, str] = {}
    for entry in entries:
        if "time" in last and PATTERN in last and not entry.keys() & {"time", "level", "ip"}:
            if len(last[MESSAGE]) < _LONGEST_MESSAGE:
                last[MESSAGE] += f"\n{entry.get(MESSAGE) or json.dumps(entry)}"
            continue
        yield from [last] if last else ()
        last = entry
    yield from [last] if last else ()


def _find_unit(entries: Iterable[dict[str, str]], name: str) -> str:
    """The one that follows all of a field's numbers, as in `took=120ms`."""
    values = [] if name in _ALWAYS else [entry[name] for entry in entries if name in entry]
    units = {(found := _MEASURE.fullmatch(value)) and found[1] for value in values}
    return units.pop() or "" if len(units) == 1 and len(set(values)) > 1 else ""


def _strip_unit(value: str, unit: str) -> str:
    found = _MEASURE.fullmatch(value) if unit else None
    return value.removesuffix(unit) if found and found[1] == unit else value


def _first_line(entry: dict[str, str]) -> str:
    return entry[MESSAGE].partition("\n")[0] if PATTERN in entry and "field1" not in entry else ""


def _add_year(time: str, saved: datetime) -> str | None:
    """The latest that is not after the file was saved."""
    for year in range(saved.year, saved.year - 5, -1):
        with suppress(ValueError):
            found = datetime.strptime(f"{year} {time}", "%Y %b %d %H:%M:%S")
            if found <= saved + timedelta(days=1):
                return str(found)
    return None


def _find_slots(messages: Iterable[str]) -> set[str]:
    """The words that are followed by a value, as `for` is in `Failed password for ann`."""
    following: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for message in messages:
        for word, value in pairwise(message.split()):
            if word.isalpha() and "=" not in value and not _CALL.match(f"{word} {value}"):
                following[word][value] += 1
    secret = {word for word, values in following.items() if REDACTED in "".join(values)}
    varied = [word for word, values in following.items() if len(values) > 2 and word not in secret]
    values = {value for word in varied for value in following[word]}
    varied = [word for word in varied if word not in values]
    return set(sorted(varied, key=lambda word: -following[word].total())[:_MOST_SLOTS])


def _fill_slots(entry: dict[str, str], slots: set[str]) -> dict[str, str]:
    words = _first_line(entry).split() if slots else []
    pairs = ((word, value) for word, value in pairwise(words) if word in slots)
    return entry | {f"after_{word.lower()}": value.strip("()[],;:'\"") for word, value in pairs}
