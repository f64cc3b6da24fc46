"""How a column spells its values. A new value is spelled like its neighbours."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Literal

from onbelay.tools.tables.cells import saved_text
from onbelay.tools.tables.dates import spellings
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.numbers import Numbers, is_number

Value = str | int | float | None
_DATE_FORMATS = (
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d/%m/%y"),
    *("%m/%d/%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_DIGITS = re.compile(r"(?:(?<![^\W\d])[.,])?\d(?:[\d.,'’\s]*\d)?")
_EXPONENT = re.compile(r"\d[eE][-+]?\d")
_MINUS = re.compile(r"[-−–(](?=.*\d)|\d-$")
_LEAST_NUMBERS = 0.6  # of a column's cells. The others are such as "n/a"


@dataclass(frozen=True)
class Spelling:
    kind: Literal["text", "number", "date", "unclear"] = "text"
    """An unclear column has numbers or dates that can be read in two ways, and stays text."""
    point: str = "."
    example: str = ""
    """A number with the column's sign of currency, and its mark between thousands."""
    decimals: int = 0
    """If all of its numbers have equally many."""
    date_format: str = ""

    def read(self, text: str) -> Value:
        if not text or (self.kind == "number" and not is_number(text)):
            return text or None
        if self.kind == "date":
            return str(datetime.strptime(text, self.date_format).date())
        if self.kind != "number":
            return text.strip(NATIVE)
        if text.startswith(NATIVE) or _EXPONENT.search(text):
            return _whole_if_it_is(Decimal(text.strip(NATIVE).replace(",", ".")))
        digits = re.sub(rf"[^\d{self.point}]", "", _DIGITS.findall(text)[0])
        amount = Decimal(digits.replace(",", "."))
        return _whole_if_it_is(-amount if _MINUS.search(text) else amount)

    def write(self, value: Value, like: str, stated: str) -> str:
        """`like` is the cell that it replaces, and `stated` the digits of a given number."""
        if isinstance(value, int | float):
            if re.match(r"0\d", stated):
                return stated
            around = re.sub(r"[-+−–()]", "", like if is_number(like) else self.example)
            around = "" if _EXPONENT.search(around) else around
            digits = self._digits(Decimal(stated or saved_text(abs(value))), bool(stated))
            return "-" * (value < 0) + _DIGITS.sub(digits, around.strip(NATIVE) or "0", count=1)
        if value and self.kind == "date":
            with suppress(ValueError):
                return date.fromisoformat(value).strftime(self.date_format)
        return value or ""

    def _digits(self, amount: Decimal, is_stated: bool) -> str:
        """Only a computed amount is rounded, and only in a column that always has its cents."""
        with localcontext(prec=400):
            rounded = amount.quantize(Decimal(10) ** -self.decimals, ROUND_HALF_UP)
        only_pads = rounded == amount and len(str(rounded)) > len(str(amount))
        if only_pads or (self.decimals > 1 and not is_stated):
            amount = rounded
        marks = re.sub(rf"[\d{self.point}]", "", "".join(_DIGITS.findall(self.example)))
        return f"{amount:,f}".translate({ord(","): marks[:1], ord("."): self.point})


def spellings_of(columns: Sequence[Sequence[str]], separator: str) -> list[Spelling]:
    filled = [list(filter(None, cells)) for cells in columns]
    numbers = [_numbers(cells) for cells in filled]
    proven = {point for found in numbers if found for point in found.points}
    return [
        _of_numbers(found, found.marks(separator, proven)) if found else _of_words(cells)
        for cells, found in zip(filled, numbers, strict=True)
    ]


def _numbers(cells: Sequence[str]) -> Numbers | None:
    shapes = [re.sub("[1-9]", "1", cell) for cell in cells]
    numeric = set(filter(is_number, set(shapes)))
    found = Numbers(sorted(numeric))
    is_mostly = sum(shape in numeric for shape in shapes) >= _LEAST_NUMBERS * len(cells)
    return found if numeric and is_mostly and not found.identifiers else None


def _of_numbers(numbers: Numbers, marks: list[str]) -> Spelling:
    if marks not in (["."], [","]):
        return Spelling("unclear")
    [point], spelled = marks, [text for text in numbers.examples if not text.startswith(NATIVE)]
    spelled = [text for text in spelled if not _EXPONENT.search(text)]
    lengths = {len(re.sub(r"\D", "", text.partition(point)[2])) for text in spelled}
    example = max(spelled, key=len, default="")
    return Spelling("number", point, example, lengths.pop() if len(lengths) == 1 else 0)


def _of_words(cells: Sequence[str]) -> Spelling:
    if not cells or not spellings(cells[0]) or re.match(r"\d{4}-\d\d-\d\d[T ]", cells[0]):
        return Spelling()
    fitting = [form for form in _DATE_FORMATS if _all_fit(set(cells), form)]
    orders = {form.replace("%B", "%b") for form in fitting}  # May is short and long
    return Spelling("date", date_format=fitting[0]) if len(orders) == 1 else Spelling("unclear")


def _all_fit(cells: set[str], form: str) -> bool:
    try:
        return all(datetime.strptime(cell, form) for cell in cells)
    except ValueError:
        return False


def _whole_if_it_is(amount: Decimal) -> int | float:
    return int(amount) if amount == int(amount) and abs(amount) < 2**63 else float(amount)
