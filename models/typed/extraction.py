"""Asking a model for a typed value, and tracing each part of it to the text that it comes from.

A value that is valid as written is never altered: it is accepted, sent back with a reason, or
reported as a doubt. Only a date or a time that was copied in the text's own form is converted.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from onbelay.models.errors import InvalidOutput
from onbelay.models.grammar.schema import Schema, may_be_null, record
from onbelay.models.grammar.shape import Shape
from onbelay.models.grammar.signature import field_lines
from onbelay.models.typed import prompts, written
from onbelay.models.typed.fields import Leaf, asked, is_a_time, leaves, optional_texts

REPAIRS = 2
Turns = Sequence[tuple[str, str]]
"""Each is a role and its text."""
Ask = Callable[[Turns, Schema], Any]
_LONGEST_ORDER, _AROUND = 100, 60  # characters
_LONGEST_COPIED = 8  # words
_STANDARD_TIME = re.compile(r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:\.\d+)?")
_ZONE = re.compile(r"(?:Z|[+-]\d\d:\d\d)$")


@dataclass
class Extracted:
    value: Any
    """As JSON data that is valid for the shape."""
    found: dict[str, str] = field(default_factory=dict)
    """By field: the words of the text that give it."""
    unfound: dict[str, Any] = field(default_factory=dict)
    """By field: a value that does not stand in the text."""
    converted: list[str] = field(default_factory=list)
    """The fields, among those found, whose number is not the one that the text has."""
    doubts: list[str] = field(default_factory=list)
    """For the user: a year that was assumed, or a value that was sent back and not corrected."""

    @property
    def as_written(self) -> list[Any]:
        """For a check of its figures. A converted one is not in the text: 3 pm has become 15:00."""
        return [*self.found.values(), *self.unfound.values()]


class _NoDate(ValueError):
    """The text does not give this field's date, or gives only a part of it."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(message.format(name=path))
        self.path = path


class Extraction:
    def __init__(
        self, shape: Shape, ask: Ask, known: dict[str, bool] | None, readings: Sequence[str] = ()
    ) -> None:
        """`known` remembers which fields the model takes to be copied from a text.

        It is None for a script, whose valid values are never sent back.
        """
        self._shape, self._ask, self._known, self._readings = shape, ask, known, readings
        self.schema = asked(shape.schema)

    def value(self, turns: Turns, system: str = "", schema: Schema | None = None) -> Extracted:
        """Raises InvalidOutput if a rule is still broken after the repairs."""
        text = "\n".join([system, *(said for _, said in turns)])
        turns = [*self.opening(system), *turns]
        order = system.rpartition("\n")[2][-_LONGEST_ORDER:] or turns[-1][1]
        undated: set[str] = set()
        was_questioned = self._known is None
        for repairs_left in reversed(range(1 + REPAIRS)):
            value = self._ask(turns, schema or self.schema)
            said = json.dumps(value, ensure_ascii=False)
            try:
                result = self.settled(value, text, order)
                for path in undated & result.unfound.keys():  # it has made up the missing part
                    raise _NoDate(path, prompts.NOT_THERE)
                suspects = dict(self._list_suspects(result, text, order))
                if repairs_left and not was_questioned:
                    was_questioned = True
                    if reasons := [*suspects.values(), *self._list_misplaced(result, text)]:
                        raise ValueError(". ".join(reasons))
                result.doubts += (f"The model's {path} is not in the text." for path in suspects)
                return result
            except ValueError as error:
                fault = error
                undated |= {error.path} if isinstance(error, _NoDate) else set()
            turns = [*turns, ("assistant", said), ("user", prompts.REPAIR.format(fault=fault))]
        if isinstance(fault, _NoDate):
            raise InvalidOutput(
                f"No whole date for {fault.path} was found in the text, and a missing part is not "
                f"made up. The model wrote {said[:200]}. Make the field optional, or a text."
            )
        raise InvalidOutput(
            f"The model wrote {said[:200]}, which is invalid: {fault}. "
            "State the rule in the prompt, or simplify the schema."
        )

    def opening(self, system: str) -> Turns:
        fields = self.schema.get("properties", {}).values()
        parts = [prompts.ABSENT] if any(map(may_be_null, fields)) else []
        parts += [system, prompts.FIELDS.format(fields=field_lines(self.schema))]
        return [("system", "\n\n".join(filter(None, parts)))]

    def settled(self, value: Any, text: str, order: str) -> Extracted:
        """With its dates converted, and its parts traced to the text. ValueError names a fault."""
        box, result = [value], Extracted(None)
        for leaf in list(leaves(box, self._shape.schema)):
            if leaf.is_a_choice:
                words = None
            elif not isinstance(leaf.value, str):
                amount = written.find_amount(leaf.value, text)
                words = amount.written if amount else None
                result.converted += [leaf.path] if amount and not amount.is_equal else []
            elif not is_a_time(leaf.node):
                words = _find_words(leaf.value, text)
            else:
                words = self._convert_time(leaf, text, order, result)
            if words:
                result.found[leaf.path] = words
            elif leaf.value is not None:
                result.unfound[leaf.path] = leaf.value
        self._shape.parse(box[0])
        result.value = box[0]
        return result

    def _list_suspects(self, result: Extracted, text: str, order: str) -> Iterator[tuple[str, str]]:
        """The fields that are valid but probably wrong, each with the reason to give the model."""
        for leaf in leaves([result.value], self._shape.schema):
            if leaf.path in result.converted:
                amount = written.find_amount(leaf.value, text)
                if amount and amount.is_cut_short:
                    yield leaf.path, prompts.CUT_SHORT.format(name=leaf.path, amount=amount)
            is_a_text = isinstance(leaf.value, str) and not leaf.is_a_choice
            may_be_absent = is_a_text and leaf.is_optional and leaf.path in result.unfound
            if may_be_absent and self._is_made_up(leaf, text, order):
                yield leaf.path, prompts.NOT_GIVEN.format(name=leaf.path)

    def _list_misplaced(self, result: Extracted, text: str) -> Iterator[str]:
        """A model puts a name into the first field that might take it, and leaves the right one."""
        value, fields = result.value, optional_texts(self._shape.schema)
        if not isinstance(value, dict) or all(value.get(name) for name in fields):
            return
        schema = record({"is": {"type": "string", "maxLength": 60}, "field": {"enum": [*fields]}})
        for name in (name for name in fields if name in result.found):
            start = text.find(words := result.found[name])
            around = text[max(start - _AROUND, 0) : start + len(words) + _AROUND]
            line = next((line for line in around.split("\n") if words in line), around)
            question = prompts.TO_SORT.format(text=line, fields=", ".join(fields), value=words)
            said = self._ask([("system", prompts.SORTING), ("user", question)], schema)
            if not value.get(other := said["field"]):
                yield prompts.MISPLACED.format(value=words, kind=said["is"], field=other, name=name)

    def _convert_time(self, leaf: Leaf, text: str, order: str, result: Extracted) -> str | None:
        """Put a date or a time into its standard form. Returns the text's words for it."""
        words, form = _find_words(leaf.value, text), leaf.node["format"]
        if form == "time":
            self._store_time(leaf, time := written.parse_time(leaf.value) or leaf.value)
            words = words or _find_words(time[:5].lstrip("0"), text)
        elif moments := written.parse_date(leaf.value, text, self._readings):
            if len(moments) > 1:
                raise _NoDate(leaf.path, prompts.NO_YEAR)
            day = moments[0].date()
            if form == "date":
                leaf.holder[leaf.key] = day.isoformat()
            else:
                self._store_time(leaf, moments[0].isoformat())
            words = words or written.find_date(day, text, self._readings)
            if words and f"{day:%y}" not in words and str(day.year) not in text:
                result.doubts.append(f"With no year for {leaf.path} in the text, it is this year.")
        elif leaf.is_optional and (words or self._is_made_up(leaf, text, order)):
            leaf.holder[leaf.key] = None  # it has no day or month, and only null makes none up
            return None
        elif words:
            raise _NoDate(leaf.path, prompts.IN_PART)
        if not (words or leaf.is_optional) and self._is_made_up(leaf, text, order):
            raise _NoDate(leaf.path, prompts.NOT_THERE)
        return words

    def _store_time(self, leaf: Leaf, standard: str) -> None:
        """JSON Schema's formats need a zone, and Python's types do not."""
        is_of_its_form = ("T" in leaf.value) == ("T" in standard)
        is_standard = is_of_its_form and _STANDARD_TIME.fullmatch(_ZONE.sub("", leaf.value))
        time = leaf.value if is_standard else standard
        leaf.holder[leaf.key] = time if self._shape.is_a_type or _ZONE.search(time) else f"{time}Z"

    def _is_made_up(self, leaf: Leaf, text: str, order: str) -> bool:
        """For a value that the text lacks: whether the model says that the field is for copying."""
        if self._known is None or _is_a_paraphrase(leaf, text):
            return False
        name = re.sub(r"\[\d+\]", "", leaf.path)
        meaning = f" ({leaf.description})" if leaf.description else ""
        task = order.strip().partition("\n")[0][:_LONGEST_ORDER]
        question = prompts.FIELD.format(order=task, field=name + meaning)
        if question not in self._known:
            kind = self._ask([*prompts.COPIED, ("user", question)], {"enum": prompts.KINDS})
            self._known[question] = kind == "copied"
        return self._known[question]


def _is_a_paraphrase(leaf: Leaf, text: str) -> bool:
    """A sentence, or a phrase with some of the text's words, is no invented name or id."""
    words = [] if is_a_time(leaf.node) else leaf.value.split()
    is_drawn = words[2:] and any(_find_words(word, text) for word in words if word[4:].isalpha())
    return bool(is_drawn) or len(words) > _LONGEST_COPIED


def _find_words(value: str, text: str) -> str | None:
    """As the text has it, whatever the case and the spacing."""
    pattern = r"\s+".join(map(re.escape, value.split()))
    found = re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", text, re.IGNORECASE)
    return found[0] if found and pattern else None
