"""Which rows the model is asked about, what each row gets, and what the user is told of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, islice, zip_longest

from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.calling.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.tables.filling.asking import TOGETHER, Asker, Cells, Examples, Value, flatten
from onbelay.tools.tables.filling.labels import Labeller
from onbelay.tools.tables.filling.target import Row, Target
from onbelay.tools.tables.filling.texts import TextWriter
from onbelay.tools.text.display import plural, some

MOST_DISTINCT_ROWS = 5000
_MOST_LABEL_EXAMPLES, _MOST_TEXT_EXAMPLES, _LONGEST_EXAMPLE = 12, 4, 200
_MOST_NAMED = 100
_HIDDEN = "They hold text that is hidden from the model, so they were left as they were."
_TOO_LONG = "They are too long to rewrite, so they were left as they were."
_READ_IN_PART = "Only their start was read."
_NO_REPLY = "The model's reply could not be used, so they were left as they were."
_NO_VALUE = "The model found no value for them, so they were left as they were."


class Filling:
    def __init__(
        self, target: Target, task: str, choices: Sequence[str], services: Services
    ) -> None:
        self._target, self._choices, self._services = target, choices, services
        self._asker, self._rewrites = Asker(services), target.name in target.using
        column, *using = (flatten(services.filtered(n)) for n in (target.name, *target.using))
        writer, count = services.writer, services.budget.count
        self._filler = (
            Labeller(self._asker, task, column, using, choices)
            if choices
            else TextWriter(self._asker, task, column, using, count)
        )
        # A rewritten row needs twice its own room for the reply.
        self._room = Budget(min(writer.context // 6, writer.profile.item) // len(using), count)
        self._filter = cache(services.filtered)
        self._shorten = cache(self._room.head)
        self.values: dict[int, str] = {}
        """By the ids of their rows."""
        self._remarks: dict[str, list[int]] = defaultdict(list)

    def run(self) -> None:
        due, known = self._group_rows()
        for cells in [cells for cells in due if cells in known]:
            self._give(due.pop(cells), Value(known[cells]))
        examples, waiting = self._pick_examples(known), iter(due)
        done, total = len(self.values), len(self.values) + sum(map(len, due.values()))
        while batch := list(islice(waiting, TOGETHER)):
            self._asker.rows = (done, total)
            for cells, value in zip(batch, self._filler.fill(batch, examples), strict=True):
                self._give(due[cells], value)
                done += len(due[cells])

    def _group_rows(self) -> tuple[dict[Cells, list[Row]], dict[Cells, str]]:
        """By how the model is shown them: the rows to fill, and the value of those that agree."""
        due: dict[Cells, list[Row]] = defaultdict(list)
        filled: dict[Cells, set[str]] = defaultdict(set)
        rows = [row for row in self._target.rows if any(row.cells)]
        if not any(self._rewrites or not row.value for row in rows):
            raise self._explain_no_rows(bool(rows))
        for row in rows:
            self._services.check()
            is_hidden = REDACTED in row.value or self._filter(row.value) != row.value
            whole = tuple(flatten(self._filter(cell)) for cell in row.cells)
            cells = self._filler.simplify(whole)
            is_masked = any(REDACTED in cell or self._filter(cell) != cell for cell in row.cells)
            if row.value and not self._rewrites:  # masked cells only look equal
                filled[cells] |= set() if is_hidden or is_masked else {row.value}
            elif (row.value and is_hidden) or {*whole} <= {REDACTED, ""}:
                self._remarks[_HIDDEN].append(row.number)
            elif (shown := tuple(map(self._fit, cells))) == cells:
                due[cells].append(row)
            elif self._rewrites and not self._choices:
                self._remarks[_TOO_LONG].append(row.number)
            else:
                self._remarks[_READ_IN_PART].append(row.number)
                due[shown].append(row)
            if len(due) > MOST_DISTINCT_ROWS:
                message = f"There are over {MOST_DISTINCT_ROWS:,} different rows to fill."
                raise ToolError("too_large", message, "Use fewer columns, or split the table.")
        agreed = {cells: min(values) for cells, values in filled.items() if len(values) == 1}
        return due, {c: v for c, v in agreed.items() if v in self._choices or not self._choices}

    def _fit(self, cell: str) -> str:
        """Counting may take a request to a server, and no token is shorter than a byte."""
        return cell if len(cell.encode()) <= self._room.tokens else self._shorten(cell)

    def _explain_no_rows(self, has_rows: bool) -> ToolError:
        if not has_rows:
            return ToolError("no_match", f"No row has anything in {some(self._target.using)}.")
        message = f"{self._target.name} is filled already."
        return ToolError("no_match", message, "Name a new column, or add it to `using` to redo it.")

    def _pick_examples(self, known: dict[Cells, str]) -> Examples:
        """Short rows, with as many different values as there are."""
        by_value = defaultdict(list)
        for cells, value in known.items():
            if len("".join(cells) + value) <= _LONGEST_EXAMPLE:
                by_value[value].append((cells, flatten(value)))
        in_turn = filter(
            None, chain(*zip_longest(*islice(by_value.values(), _MOST_LABEL_EXAMPLES)))
        )
        picked = list(
            islice(in_turn, _MOST_LABEL_EXAMPLES if self._choices else _MOST_TEXT_EXAMPLES)
        )
        room = Budget(self._services.writer.context // 4, self._room.count)
        while picked and not room.fits(str(picked)):
            picked.pop()
        return picked

    def _give(self, rows: Sequence[Row], value: Value) -> None:
        numbers = [row.number for row in rows]
        if value.text is None or REDACTED in value.text:
            self._remarks[_NO_REPLY] += numbers
        elif not value.text:
            self._remarks[_NO_VALUE] += numbers
        else:
            text = value.text if self._choices else self._filter(value.text)
            self.values |= {row.rowid: text for row in rows}
            self._remarks[self._filler.doubt] += numbers * value.is_doubtful

    def sum_up(self, file: str) -> str:
        """How many rows got a value, and which."""
        rows = f"{len(self.values)} of {plural(len(self._target.rows), 'row')}"
        counts = Counter(self.values.values()).most_common() if self._choices else []
        labels = ", ".join(f"{count} {label}" for label, count in counts)
        return f"Filled {self._target.name} in {rows} of {file}{f': {labels}' * bool(labels)}."

    def list_notes(self) -> list[str]:
        notes = [
            f"Check {'rows' if numbers[1:] else 'row'} "
            f"{some(list(map(str, sorted(numbers))), _MOST_NAMED)}. {remark}"
            for remark, numbers in self._remarks.items()
            if numbers
        ]
        if isinstance(self._filler, Labeller) and self._filler.has_left_out:
            notes.append("References and dates within the text played no part in the choice.")
        return notes
