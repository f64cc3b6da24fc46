"""Choosing one of a few labels for each row.

A small model leans to some labels whatever the row says. Where the engine gives odds, that lean
is measured on the labels' own names and taken out. The table plays no part in it, so a table
whose rows nearly all have one label keeps them.
"""

import math
import re
from collections.abc import Sequence
from statistics import fmean

from onbelay.tools.services import Question
from onbelay.tools.tables.filling.asking import Asker, Cells, Examples, Reply, Value, quote
from onbelay.tools.tables.values.dates import MONTHS
from onbelay.tools.text.words import has_digits

SYSTEM = "You are a careful assistant."
TASK = "{task}\nChoose from: {choices}."
COLUMNS = "\nEach row gives: {names}."
SENTENCE = "{row} is most closely related to"
ASKING_SYSTEM = """The user gives you one row of a table, with {names}. Their goal: {task}
Reply with only the row's {column}. Choose from: {choices}."""
_SURE = 0.75
_LEAST_ODDS = 1e-7
_MONTH = "|".join(MONTHS)
_REFERENCE = re.compile(
    rf"""(?ix) (?<![^\W_]) (?<![$€£¥]) (?<!\d[.,]) (?:
        \d\d?\ ?(?:{_MONTH})(?:\d\d){{0,2}}
        | (?:\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}})
        | (?=[a-z\d]{{4}})(?:[a-z]*+\d){{3}}[a-z\d]*+(?:-\d+)*
    ) (?![^\W_]|[.,]\d|\ ?[$€£¥%])"""
)


class Labeller:
    doubt = "The model was unsure of them."

    def __init__(
        self, asker: Asker, task: str, column: str, using: Sequence[str], choices: Sequence[str]
    ) -> None:
        self._asker, self._choices, self._has_columns = asker, choices, bool(using[1:])
        self._words = {"task": task, "column": column, "names": ", ".join(using)}
        self._words["choices"] = ", ".join(choices)
        self._needs_figures = has_digits(" ".join([task, *choices])) or any(
            choice.lower() in MONTHS for choice in choices
        )
        self._lean: dict[str, float] = {}
        self.has_left_out = False
        """Whether it has left out a reference or a date."""

    def simplify(self, cells: Cells) -> Cells:
        """A row as the model is shown it. Words in capitals would take more tokens."""
        plain = cells if self._needs_figures else tuple(map(drop_references, cells))
        self.has_left_out |= plain != cells
        return tuple(cell.title() if cell.isupper() and " " in cell else cell for cell in plain)

    def fill(self, rows: Sequence[Cells], examples: Examples) -> list[Value]:
        if not self._asker.gives_odds:
            replies = self._asker.ask([self._ask_plainly(row, examples) for row in rows])
            return [Value(text if text in self._choices else None) for text, _ in replies]
        self._lean = self._lean or self._measure_lean(examples)
        replies = self._asker.ask(
            [self._ask_to_go_on(row, examples, self._choices) for row in rows]
        )
        return [self._choose(*pair, examples) for pair in zip(rows, replies, strict=True)]

    def _ask_plainly(self, row: Cells, examples: Examples) -> Question:
        shots = [turn for cells, label in examples for turn in (_show(cells), label)]
        turns = [ASKING_SYSTEM.format(**self._words), *shots, _show(row)]
        most = max(len(choice.encode()) for choice in self._choices) + 2
        return Question(turns, f"start: {' | '.join(map(quote, self._choices))}", most)

    def _ask_to_go_on(self, row: Cells, examples: Examples, choices: Sequence[str]) -> Question:
        """The row starts the reply, so the whole prompt is cached, with the marks of its turns."""
        task = (TASK + COLUMNS * self._has_columns).format(**self._words)
        shots = [_start(cells) + _end(label) for cells, label in examples]
        endings = [_end(choice) for choice in choices]
        grammar = f"start: {quote(_start(row))} ({' | '.join(map(quote, endings))})"
        most = max(len((_start(row) + ending).encode()) for ending in endings) + 2
        return Question([SYSTEM, "\n".join([task, *shots])], grammar, most, wants_odds=True)

    def _measure_lean(self, examples: Examples) -> dict[str, float]:
        """For each label, the odds that it usually gets from a row that is plainly another's."""
        choices = self._choices
        replies = self._asker.ask([self._ask_to_go_on((c,), examples, choices) for c in choices])
        odds = {c: self._read_odds((c,), reply) for c, reply in zip(choices, replies, strict=True)}
        return {
            label: math.exp(fmean(math.log(odds[c][label]) for c in choices if c != label))
            for label in choices
        }

    def _read_odds(self, row: Cells, reply: Reply) -> dict[str, float]:
        odds = dict.fromkeys(self._choices, _LEAST_ODDS)
        for labels, share in self._list_branches(row, reply):
            for label in labels:
                odds[label] += share / len(labels)
        return odds

    def _list_branches(self, row: Cells, reply: Reply) -> list[tuple[list[str], float]]:
        """For each start that the model weighed: the labels that it leads to, and its odds."""
        ends = ((text[len(_start(row)) :], share) for text, share in reply.odds.items())
        return [
            ([choice for choice in self._choices if _end(choice).startswith(end)], share)
            for end, share in ends
            if end.strip()
        ]

    def _choose(self, row: Cells, reply: Reply, examples: Examples) -> Value:
        if reply.text is None:
            return Value(None)
        scores = {c: odds / self._lean[c] for c, odds in self._read_odds(row, reply).items()}
        best = max(scores, key=scores.__getitem__)
        branches = [branch for branch in self._list_branches(row, reply) if best in branch[0]]
        alike = max(branches, key=lambda branch: branch[1], default=([best], 0))[0]
        share = sum(scores[label] for label in alike) / sum(scores.values())
        if alike[1:]:  # they start with the same token, and the model has not weighed them yet
            [(text, odds)] = self._asker.ask([self._ask_to_go_on(row, examples, alike)])
            best = next((label for label in alike if text == _start(row) + _end(label)), best)
            share *= odds.get(text or "", 0)
        return Value(best, share < _SURE)


def drop_references(cell: str) -> str:
    """And dates. A cell that has no words beside them, such as an amount or a code, stays whole."""
    rest, count = _REFERENCE.subn(" ", cell)
    if not (count and re.search(r"[^\W\d]{3}", rest)):
        return cell
    return " ".join(word for word in rest.split() if word.strip("-/*:#"))


def _show(row: Cells) -> str:
    return ", ".join(map(quote, row))


def _start(row: Cells) -> str:
    return SENTENCE.format(row=_show(row))


def _end(label: str) -> str:
    """With a full stop, as one label may be the start of another."""
    return f" {label}."
