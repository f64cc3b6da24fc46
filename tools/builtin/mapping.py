"""One question put to each of many files by itself, with typed answers."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from onbelay.tools.builtin.reading import describe_skipped, match_files
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.results import Digested
from onbelay.tools.documents.reading import BY_OCR, Document
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.cells import as_csv, format_exact, is_amount
from onbelay.tools.tables.saving.files import format_csv
from onbelay.tools.tables.values.units import format_totals, unit_beside, units_in
from onbelay.tools.text.display import plural, some
from onbelay.tools.text.words import stems
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_FILES = 2000
MOST_FIELDS = 8
FORMATS = (".csv", ".json", ".md", ".txt")
MAP_PROMPT = "The user gives you one of several files. Their goal: {question}"
Type = Literal["text", "number", "yes/no", "date"]
Fields = Annotated[
    dict[str, Type | Annotated[list[str], Field(min_length=1)]],
    Field(min_length=1, max_length=MOST_FIELDS),
]
_TOGETHER = 4
_NUMBER = re.compile(r"\d{1,20}(?:[.,']\d{1,20}|[ \xa0\u202f]\d{3}(?!\d)){0,8}")
_SCHEMAS: dict[str, dict[str, Any]] = {
    "text": {"type": ["string", "null"]},
    "number": {"type": ["number", "null"]},
    "yes/no": {"enum": ["yes", "no"]},
    "date": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
}


@dataclass
class _Table:
    names: list[str]
    rows: list[list[Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units: list[list[str | None]] = field(default_factory=list)
    """Of each cell."""


class _Item(NamedTuple):
    number: int
    name: str
    document: Document
    shown: str


@tool(risk="read", pure=True, needs=("each",), timeout=None)
def map_files(
    pattern: str, question: str, fields: Fields, *, workspace: Workspace, services: Services
) -> Digested:
    """Ask the same question of each file, and get a table with a row for each. `fields` gives
    each column as "text", "number", "yes/no", "date" or a list of choices.

    Example: {"pattern": "mail", "question": "Who wrote it?", "fields": {"sender": "text"}}

    Args:
        pattern: A folder, or a pattern such as "mail/*.txt".
        question: What to find out from each file.
        fields: The columns, each as text, number, yes/no, date or a list of choices.
    """
    table = _tabulate(match_files(workspace, pattern, True), question, fields, workspace, services)
    notes = "\n".join(table.notes)
    return Digested(f"{as_csv([table.names, *table.rows])}\n{notes}", notes)


@tool(risk="write", needs=("each",), timeout=None)
def save_map(
    pattern: str,
    question: str,
    fields: Fields,
    path: str,
    *,
    workspace: Workspace,
    services: Services,
) -> str:
    """Like map_files, and save the table as a .csv, .json, .md or .txt file."""
    suffix, target = PurePosixPath(path).suffix.lower(), workspace.paths.resolve(path)
    if suffix not in FORMATS:
        raise ToolError("bad_path", f"{path} cannot hold a table.", f"Use {', '.join(FORMATS)}.")
    workspace.write_text(path, "")  # what would stop the saving should not take an hour to find
    names = [name for name in match_files(workspace, pattern, True) if name != target]
    table = _tabulate(names, question, fields, workspace, services)
    if suffix == ".json":
        records = [dict(zip(table.names, row, strict=True)) for row in table.rows]
        text = json.dumps(records, ensure_ascii=False, indent=2)
    elif suffix == ".md":
        lines = [table.names, ["---"] * len(table.names), *table.rows]
        text = "\n".join(f"| {' | '.join(map(_escape_markdown, row))} |" for row in lines)
    else:
        text = format_csv([table.names, *table.rows])[0].removesuffix("\n")
    workspace.write_text(path, f"{text}\n")
    return "\n".join([f"Saved {plural(len(table.rows), 'row')} to {path}.", *table.notes])


def _tabulate(
    names: list[str], question: str, fields: Fields, workspace: Workspace, services: Services
) -> _Table:
    if names[MOST_FILES:]:
        raise ToolError("too_large", f"That is over {MOST_FILES} files.", "Give a narrower path.")
    if "file" in fields:
        raise ToolError("invalid_input", "The column file is always there.", "Leave it out.")
    properties = {n: _SCHEMAS[t] if isinstance(t, str) else {"enum": t} for n, t in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    system, count = MAP_PROMPT.format(question=question), services.budget.count
    room = min(services.writer.context * 2 // 3 - count(system), services.writer.profile.item)
    if room < 100:
        raise ToolError("too_small", "The model's window is too small for this question.")
    table, partial, unsure, scans = _Table(["file", *fields]), [], [], []
    about = f"{question} {' '.join(fields)}"
    items = _read(names, about, Budget(room, count), workspace)
    for (_, name, document, shown), values in _extract_values(
        items, system, schema, len(names), workspace, services
    ):
        text = document.text.strip()
        row = [values.get(column) for column in fields]
        table.rows.append([name, *services.filtered(row)])
        table.units.append(
            [None, *(_find_currency(value, text) if is_amount(value) else None for value in row)]
        )
        partial += [name] * (shown != text or bool(document.gap))
        scans += [name] * document.by_ocr
        unsure += [name] * any(is_amount(value) and not _locate(value, text) for value in row)
    if not table.rows:
        raise ToolError("unreadable", f"No file could be read. {some(workspace.skipped)}")
    table.notes = [
        f"[{'. '.join([plural(len(table.rows), 'file'), *_sum_up_columns(table, fields)])}.]",
        *[f"[Only the likeliest parts were read of {some(partial)}.]"] * bool(partial),
        *[f"[Check {some(unsure, 10)}: a figure does not stand in the file.]"] * bool(unsure),
        *([f"[{some(scans)}: {BY_OCR}]"] if scans else []),
        *describe_skipped(workspace),
    ]
    _add_currencies(table)
    return table


def _read(names: list[str], about: str, budget: Budget, workspace: Workspace) -> Iterator[_Item]:
    for number, name in enumerate(names):
        with _skipping(name, workspace):
            document = workspace.document(name)
            if not (text := document.text.strip()):
                raise ToolError("empty", f"{name} is empty.")
            yield _Item(number, name, document, _make_excerpt(text, about, budget))


def _extract_values(
    items: Iterator[_Item],
    system: str,
    schema: dict[str, Any],
    total: int,
    workspace: Workspace,
    services: Services,
) -> Iterator[tuple[_Item, dict[str, Any]]]:
    """Each file's values are kept in the run's folder, for a run that is stopped and resumed."""
    writer, readings = services.writer, services.readings()
    (folder := services.run_folder / "mapped").mkdir(mode=0o700, parents=True, exist_ok=True)
    while batch := list(islice(items, _TOGETHER)):
        texts = [services.filtered(item.shown) for item in batch]
        keys = (
            ascii((i.name, system, t, schema, readings)) for i, t in zip(batch, texts, strict=True)
        )
        files = [folder / hashlib.sha256(key.encode()).hexdigest() for key in keys]
        due = [text for text, file in zip(texts, files, strict=True) if _load_values(file) is None]
        writer.read_ahead(system, due, schema, (batch[0].number, total))
        for item, text, file in zip(batch, texts, files, strict=True):
            with _skipping(item.name, workspace):
                if (values := _load_values(file)) is None:
                    values = writer.extract(system, text, schema, (item.number, total), readings)
                    file.write_text(json.dumps(values), "ascii")
                if not isinstance(values, dict):
                    raise ToolError("cut", f"The answer for {item.name} was cut or invalid.")
                yield item, values


@contextmanager
def _skipping(name: str, workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        is_named = name in error.message
        workspace.skipped.append(error.message if is_named else f"{name}: {error.message}")


def _load_values(file: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    return None


def _make_excerpt(text: str, question: str, budget: Budget) -> str:
    """The whole text, or else its start and the lines that share most with the question."""
    if budget.fits(text):
        return text
    start, wanted = budget.scaled(0.4).head(text), stems(question)
    lines = text[len(start) :].split("\n")
    shares = {i: sum(map(line.lower().__contains__, wanted)) for i, line in enumerate(lines)}
    best = sorted(filter(shares.get, shares), key=lambda i: -shares[i])[: budget.tokens // 60]
    found = "\n".join(" ".join(lines[i : i + 2])[:300] for i in sorted(best))
    return f"{start}\n[…]\n{budget.scaled(0.55).head(found)}"


def _find_currency(value: Any, text: str) -> str | None:
    """The currency that stands beside a figure in its file, or else those that the file has."""
    places = _locate(value, text)
    beside = {unit for place in places if (unit := unit_beside(text, *place))}
    if not beside and places and isinstance(value, int):  # such as a count
        return None
    return " or ".join(sorted(beside or units_in(text))) or None


def _add_currencies(table: _Table) -> None:
    """A column of several currencies gets another that names them."""
    for index, name in enumerate(list(table.names)):
        units = [row[index] for row in table.units]
        if len(set(units) - {None}) > 1:
            table.names.append(f"{name}_currency")
            for row, unit in zip(table.rows, units, strict=True):
                row.append(unit)


def _locate(value: Any, text: str) -> list[tuple[int, int]]:
    """Where a figure stands, with either decimal mark. 1,250 may be read both ways."""
    places = []
    for number in _NUMBER.finditer(text):
        written = number[0]
        readings = (
            re.sub(rf"[^\d{mark}]", "", written).replace(mark, ".")
            for mark, other in (".,", ",.")
            if written.count(mark) < 2
            and not re.search(rf"[{other}](?!\d{{3}}(?:[{mark}{other}]|$))", written)
            if not -1 < written.find(mark) < written.rfind(other)
        )
        if any(float(reading) == abs(value) for reading in readings):
            places.append(number.span())
    return places


def _sum_up_columns(table: _Table, fields: Fields) -> list[str]:
    found = []
    for index, (name, kind) in enumerate(fields.items(), 1):
        values = [row[index] for row in table.rows if row[index] is not None]
        if kind == "number":
            cells = zip(table.rows, table.units, strict=True)
            amounts = ((row[index], units[index]) for row, units in cells if is_amount(row[index]))
            found.append(f"Sum of {name}: {format_totals(amounts)}")
        elif kind not in ("text", "date"):
            counts = Counter(values).most_common()
            found.append(f"{name}: {', '.join(f'{n} {value}' for value, n in counts)}")
        if missing := len(table.rows) - len(values):
            found.append(f"No {name} in {missing}")
    return found


def _escape_markdown(value: Any) -> str:
    return re.sub(r"([\\|<\[`*])", r"\\\1", " ".join(format_exact(value).split()))
