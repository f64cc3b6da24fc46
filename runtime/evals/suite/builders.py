"""Short ways to write tasks and their data."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from random import Random
from typing import Any
from zipfile import ZipFile, ZipInfo

from onbelay.runtime.evals.tasks import TODAY, Checks, Fact, Task

PEOPLE = ("Amara", "Bruno", "Chloe", "Dmitri", "Elif", "Farid", "Greta", "Hugo", "Ines", "Jonas")
FIRMS = ("Alder", "Birchwood", "Cobalt", "Dunlin", "Everline", "Foxglove", "Granite", "Heron")
TOWNS = ("Leeds", "Porto", "Ghent", "Turin")


def task(
    name: str,
    kind: str,
    goal: str,
    files: Mapping[str, str | bytes],
    *contains: Fact,
    **checks: Any,
) -> Task:
    """`changes` stands for the checks on files."""
    extras = {key: checks.pop(key) for key in Task.model_fields if key in checks}
    check = Checks(contains=contains, files=checks.pop("changes", {}), **checks)
    return Task(id=name, kind=kind, goal=goal, files=dict(files), check=check, **extras)


def table(header: str, rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([header.split(","), *rows])
    return text.getvalue()


def workbook(sheets: Mapping[str, Iterable[Sequence[object]]]) -> bytes:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return _undated(file.getvalue())


def word_file(markdown: str) -> bytes:
    from onbelay.tools.office.new_document import new_document

    return _undated(new_document(markdown))


def _undated(package: bytes) -> bytes:
    """Without the time of saving, so that a task's fingerprint stays the same."""
    with ZipFile(io.BytesIO(package)) as old, ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = re.sub(rb"<dcterms:(created|modified)\b.*?</dcterms:\1>", b"", old.read(name))
            new.writestr(ZipInfo(name), part)
    return file.getvalue()


def money(chance: Random, low: int = 5, high: int = 400) -> float:
    return chance.randrange(low * 100, high * 100) / 100


def day(chance: Random, back: int = 75) -> str:
    return str(TODAY - timedelta(chance.randrange(1, back)))


def clutter(chance: Random) -> dict[str, str | bytes]:
    """Files that a real folder has too, and that no task needs."""
    files: dict[str, str | bytes] = {}
    for firm in FIRMS:
        orders = [(day(chance), chance.choice(PEOPLE), money(chance)) for _ in range(30)]
        files[f"suppliers/{firm.lower()}-orders.csv"] = table("date,ordered by,amount", orders)
        files[f"suppliers/{firm.lower()}-terms.txt"] = (
            f"{firm} delivers from {chance.choice(TOWNS)}. Their invoices are due in "
            f"{chance.randint(10, 60)} days. Claims and price changes go by mail.\n"
        )
    return files


def others(names: Iterable[str], *right: str) -> tuple[str, ...]:
    """The wrong candidates, so that listing everything is no answer."""
    return tuple(name for name in names if name not in right)
