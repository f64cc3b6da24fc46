"""Spelling a new value like its neighbours. What their texts mean comes from the one reading."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import format_exact, is_amount, literal
from onbelay.tools.tables.description import Column
from onbelay.tools.tables.editing.date_spelling import DateSpelling
from onbelay.tools.tables.editing.edit import NewCell, value_error
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.querying.answer import Cell
from onbelay.tools.tables.values.columns import ABOUT_VERSIONS
from onbelay.tools.tables.values.dates import TIME, spellings
from onbelay.tools.tables.values.numbers import SIGN, Numbers, extract_digits, is_number
from onbelay.tools.tables.values.units import MONEY, attach_unit

Sample = tuple[str, Any]
"""A cell's text, and the value that it was read as."""
_DIGITS = re.compile(r"(?:(?<![^\W\d])[.,])?\d(?:[\d.,'’\s]*\d)?")
_EXPONENT = re.compile(r"\d[eE][-+]?\d")
_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def find_decimal_marks(samples: Sequence[Sample]) -> set[str]:
    """Those that the numbers with a fraction, or with marks between thousands, were read by."""
    marks: set[str] = set()
    for text, value in samples:
        if is_amount(value) and not _is_machine_made(text):
            fitting = [point for point in ".," if _read_number(text, point) == value]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


class Spelling:
    def __init__(
        self, column: Column, samples: Sequence[Sample], point: str, dates: DateSpelling
    ) -> None:
        """`point` and `dates` are those of the table, for a column that shows none of its own."""
        self._name, self._type = column.name, column.type
        self._is_blank = not samples
        self._holds_numbers, self._holds_dates = column.is_number, column.is_date
        self._holds_times = any(re.fullmatch(r"\d\d:\d\d:\d\d", text) for text, _ in samples)
        self._point = min(find_decimal_marks(samples), default=point)
        self._dates = DateSpelling(days) if (days := select_dates(samples)) else dates
        typed = [text for text, value in samples if not isinstance(value, str)]
        spelled = [t for t, value in samples if is_amount(value) and not _is_machine_made(t)]
        lengths = {len(re.sub(r"\D", "", text.partition(self._point)[2])) for text in spelled}
        self._decimals = lengths.pop() if len(lengths) == 1 else 0
        self._rounds = self._decimals > 1
        self.is_rounded = False
        """Whether a value lost digits to match the column."""
        if scale := re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", column.type):
            self._decimals, self._rounds = int(scale[1]), True
        self._example = max(spelled or typed, key=len, default="")
        if len(Numbers(spelled).signs) > 1 and len(column.units) > 1:  # none is the column's own
            self._example = re.sub(SIGN, "", self._example).strip()

    def read(self, text: str | None) -> float | None:
        """The number in a cell of this column that is no part of its data, such as a total."""
        return _read_number(text, self._point) if text and is_number(text) else None

    def keep(self, text: str, old: str) -> NewCell:
        """A value that the statement has spelled for itself, as in changing a date's form."""
        try:
            cell = self._write_text(text, old)
        except ToolError:
            return NewCell(text, text)
        return NewCell(text, cell.value, text if self._holds_dates else cell.like)

    def write(
        self, given: Cell, old: str, stated: Mapping[Decimal, str], rounds: bool = True
    ) -> NewCell:
        """`old` is the text that it replaces. `stated` has the digits of given numbers.

        Raises ToolError for a value that no cell can hold.
        """
        value, source = given.value, (given.text or "").lstrip(NATIVE)
        is_text = self._type == "VARCHAR" and not self._is_blank
        if source and (value is None or (is_text and given.text == source)):
            return NewCell(source, source)
        if value is None or value == "":
            return NewCell("", None)
        if isinstance(value, str):
            return self._write_text(value, old)
        if isinstance(value, bool) or (self._type == "BOOLEAN" and value in (0, 1)):
            return self._write_truth(bool(value), old)
        if is_amount(value):
            if not math.isfinite(value):
                message = f"{self._name} would be {value}, as when dividing by zero."
                raise value_error(f"{message} Leave those rows out with a WHERE.")
            digits = stated.get(Decimal(str(value)).copy_abs())
            if digits and re.match(r"0\d", digits):
                return NewCell(digits, digits)
            if self._is_blank and given.unit and re.fullmatch(MONEY, given.unit):
                old = attach_unit("0", given.unit)
            like = source if re.search(SIGN, source) else old
            amount = Decimal("-" * (value < 0) + (digits or format_exact(abs(value))))
            return self._write_number(amount, like, is_exact=bool(source or digits) or not rounds)
        if isinstance(value, date):
            like = source if given.zone is not None else old
            return self._write_date(value, like)
        if isinstance(value, time):
            is_short = not (self._holds_times or value.second or value.microsecond)
            text = value.isoformat("minutes" if is_short else "auto")
            return NewCell(text, value if self._holds_times or self._is_blank else text)
        if isinstance(value, timedelta):
            return NewCell(str(value), str(value))
        raise value_error(f"A cell of {self._name} holds only text, a number or a date.")

    def _write_text(self, text: str, old: str) -> NewCell:
        """Text stays text, unless it is plainly a value of the column's own type."""
        if self._holds_dates or (self._type == "UNKNOWN" and ISO.fullmatch(text)):
            return self._rewrite_date(text, old)
        if self._type == "BOOLEAN" and text.lower() in _TRUTHS:
            return self._write_truth(_TRUTHS[text.lower()], old)
        if self._holds_times and re.fullmatch(r"(?:[01]?\d|2[0-3])(?::[0-5]\d){1,2}", text):
            clock = time(*map(int, text.split(":")))  # type: ignore[arg-type]
            return NewCell(str(clock), clock)
        if not self._holds_numbers or ABOUT_VERSIONS.search(self._name):
            return NewCell(text, text)
        if _PLAIN.fullmatch(text) and text != old:
            return self._write_number(Decimal(text), old, is_exact=True)
        if is_number(text) and not Numbers([text]).identifiers and not text.startswith("+"):
            point = min(Numbers([text]).points, default=self._point)
            return NewCell(text, _read_number(text, point), old or self._example)
        return NewCell(text, text)

    def _write_truth(self, value: bool, old: str) -> NewCell:
        like, text = old or self._example, str(value).lower()
        text = text.upper() if like.isupper() else text.title() if like.istitle() else text
        return NewCell(text, value)

    def _write_number(self, amount: Decimal, old: str, is_exact: bool) -> NewCell:
        """Only a computed amount is rounded, and only in a column that always has its cents."""
        like = old if is_number(old) else self._example if self._holds_numbers else ""
        with localcontext(prec=400):
            rounded = amount.quantize(Decimal(10) ** -self._decimals, ROUND_HALF_UP)
        only_pads = rounded == amount and len(str(rounded)) > len(str(amount))
        is_tiny = abs(amount) < Decimal(10) ** (1 - self._decimals) and not self._is_blank
        if only_pads or (self._rounds and not is_exact and not is_tiny):
            self.is_rounded |= rounded != amount and not self._is_blank
            amount = rounded
        marks = re.sub(rf"[\d{self._point}]", "", "".join(_DIGITS.findall(self._example)))
        marks = "" if _is_machine_made(self._example) else marks[:1]
        digits = f"{amount.copy_abs():,f}".translate({ord(","): marks, ord("."): self._point})
        around = "0" if _is_machine_made(like) else re.sub(r"[.,][-–]+|[-+−–()]", "", like) or "0"
        text = _DIGITS.sub(digits, around, count=1)
        if amount < 0:
            text = f"({text})" if "(" in like + self._example else f"-{text}"
        is_whole = amount == int(amount) and abs(amount) < 2**63
        return NewCell(text, int(amount) if is_whole else float(amount), like)

    def _write_date(self, value: date, old: str) -> NewCell:
        like = old if spellings(old) else self._example if self._holds_dates else ""
        if isinstance(value, datetime) and value.time() == time():
            value = value.date()
        return NewCell(self._dates.write(value, like), value, like)

    def _rewrite_date(self, text: str, old: str) -> NewCell:
        days, clock = set(spellings(text).values()), re.search(TIME, text)
        if len(days) > 1:
            days = {day for day in days if self._dates.write_day(day) == re.sub(TIME, "", text)}
        if len(days) == 1 and not clock:
            return self._write_date(days.pop(), old)
        if len(days) == 1 and clock:
            with suppress(ValueError):
                hour = int(clock[1])
                hour = hour % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else hour
                hours = time.fromisoformat(f"{hour:0>2}:{clock[2]}:{clock[3] or '00'}")
                moment = datetime.combine(days.pop(), hours)
                if clock[5]:  # it keeps its own zone
                    return NewCell(self._dates.write_day(moment.date()) + clock[0], moment, old)
                return self._write_date(moment, old)
        if re.search(r"\d", text):
            message = f"{self._name} holds dates, and {literal(text)} is not plainly one."
            raise value_error(f"{message} Write it as 'YYYY-MM-DD'.")
        return NewCell(text, text)


def select_dates(samples: Sequence[Sample]) -> list[tuple[str, date]]:
    return [(text.lstrip(NATIVE), value) for text, value in samples if isinstance(value, date)]


def _is_machine_made(text: str) -> bool:
    return text.startswith(NATIVE) or bool(_EXPONENT.search(text))


def _read_number(text: str, point: str) -> float | None:
    with suppress(ValueError):
        if _is_machine_made(text):
            return float(text.lstrip(NATIVE).replace(",", "."))
        digits = extract_digits("0" + _DIGITS.findall(text)[0], point)
        return float(digits) * (-1 if re.search(r"[-−–(].*\d|\d\s*\S*(?<![.,-])-$", text) else 1)
    return None
