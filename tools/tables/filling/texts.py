"""Writing a line of text for each row: something that it says, a translation or a new wording."""

import re
from collections.abc import Callable, Sequence

from onbelay.tools.services import Question
from onbelay.tools.tables.filling.asking import Asker, Cells, Examples, Value, flatten, quote

SYSTEM = """The user gives you one row of a table. Their goal: {task}
Reply with only the row's {wanted}, in quotes. If the row has none, reply with "".\
"""
_TEXT = r'/"([^"\\\n\r\t]|\\["\\])*"/'
_SPARE_TOKENS = 40


class TextWriter:
    doubt = "They have a figure that is not in the row."

    def __init__(
        self,
        asker: Asker,
        task: str,
        column: str,
        using: Sequence[str],
        count: Callable[[str], int],
    ) -> None:
        wanted = f"new {column}" if column in using else column
        self._asker, self._using, self._count = asker, using, count
        self._system, self._lead = SYSTEM.format(task=task, wanted=wanted), f"{wanted}:"
        self._given = _find_figures(task)

    def simplify(self, cells: Cells) -> Cells:
        return cells

    def fill(self, rows: Sequence[Cells], examples: Examples) -> list[Value]:
        turns = [self._system]
        for cells, value in examples:
            turns += [self._show(cells), f"{self._lead} {quote(value)}"]
        grammar = f"start: {quote(f'{self._lead} ')} {_TEXT}"
        shown = [self._show(row) for row in rows]
        questions = [
            Question([*turns, text], grammar, 2 * self._count(self._lead + text) + _SPARE_TOKENS)
            for text in shown
        ]
        replies = self._asker.ask(questions)
        return [self._read(row, reply.text) for row, reply in zip(rows, replies, strict=True)]

    def _show(self, row: Cells) -> str:
        return "\n".join(f"{n}: {quote(cell)}" for n, cell in zip(self._using, row, strict=True))

    def _read(self, row: Cells, reply: str | None) -> Value:
        if reply is None:
            return Value(None)
        inside = reply.removeprefix(self._lead).strip().removeprefix('"').removesuffix('"')
        text = flatten(re.sub(r'\\(["\\])', r"\1", inside))
        digits = re.sub(r"\D", "", "".join(row))  # a number may be grouped in another way
        return Value(text, any(f not in digits for f in _find_figures(text) - self._given))


def _find_figures(text: str) -> set[str]:
    return {digits.lstrip("0") for digits in re.findall(r"\d+", text)}
