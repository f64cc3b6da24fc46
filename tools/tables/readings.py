"""What a table leaves open about how to read it, and what a user has said to settle that."""

from collections.abc import Iterable, Sequence

from onbelay.tools.calling.calls import Record
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import matches

READINGS = {
    "order": ("day-first", "month-first", "year-first"),
    "decimal": ("decimal-point", "decimal-comma"),
    "century": ("1900s", "2000s"),
    "total": ("total-row", "data-row"),
}
"""For each kind of doubt, the names of its readings."""
NAMES = tuple(name for names in READINGS.values() for name in names)


class Ambiguity(Record):
    example: str
    meanings: dict[str, str]
    """What the example is under each reading."""

    def question(self, subject: str) -> str:
        choices = " or ".join(f"{meaning} ({name})" for name, meaning in self.meanings.items())
        return f"In {subject}, is {self.example} {choices}? The result depends on it."


def checked_readings(readings: Sequence[str]) -> tuple[str, ...]:
    """Each is a reading's name, or `FILE=name` to hold for one file, folder or pattern."""
    given = (readings,) if isinstance(readings, str) else tuple(readings)
    for reading in given:
        if not isinstance(reading, str) or reading.rpartition("=")[2] not in NAMES:
            raise SetupError(
                f"{reading!r} is no reading. Use one of {', '.join(NAMES)}. For one file only, "
                "put its name in front, as in rent.csv=day-first."
            )
    return given


def select_readings(label: str, file: str, stated: Iterable[str]) -> list[str]:
    """The readings that hold for a table. Those that name it come first."""
    own, general = [], []
    for reading in stated:
        subject, _, name = reading.rpartition("=")
        subject = subject.removeprefix("./").rstrip("/")
        if not subject:
            general.append(name)
        elif subject in (label, file) or file.startswith(f"{subject}/") or matches(file, subject):
            own.append(name)
    return own + general


def find_agreed(proven: Iterable[str]) -> list[str]:
    """Of readings that some tables prove, those that none of the others contradicts."""
    by_kind = map(set(proven).intersection, READINGS.values())
    return [name for names in by_kind if len(names) == 1 for name in names]
