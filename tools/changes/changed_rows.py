"""What an edit did to one table, as a person is shown it."""

from collections.abc import Sequence
from dataclasses import dataclass

MOST_SHOWN_ROWS = 200


@dataclass(frozen=True)
class ChangedRow:
    number: int
    """In the file, from 1. For an added row, the number that it gets."""
    before: Sequence[str] | None
    after: Sequence[str] | None


@dataclass(frozen=True)
class ChangedRows:
    path: str
    """The file's real name in the workspace."""
    sheet: str
    """Empty if the file has only one table."""
    old_header: Sequence[str]
    new_header: Sequence[str]
    rows: Sequence[ChangedRow]
    """The first of them, up to `MOST_SHOWN_ROWS`."""
    summary: str
    """Of the whole edit, such as "2 of 40 rows changed, 1 added" or "40 rows sorted"."""
