"""Asking a model for a value, and holding it against the text that it is to come from."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from onbelay.models.errors import InvalidOutput
from onbelay.models.grammar.schema import Schema, may_be_null
from onbelay.models.grammar.shape import Shape
from onbelay.models.grammar.signature import field_lines
from onbelay.models.typed import prompts, written
from onbelay.models.typed.fields import Leaf, asked, is_a_time, leaves

REPAIRS = 2
Turns = Sequence[tuple[str, str]]
"""Each is a role and its text."""
Ask = Callable[[Turns, Schema], Any]
_NOT_COPIED = {"enum", "const"}
_LONGEST_ORDER = 100  # characters
_LONGEST_COPIED = 8  # words


@dataclass
class Extracted:
    value: Any
    """As JSON data that is valid for the shape."""
    found: dict[str, str] = field(default_factory=dict)
    """By field: the words of the text that give it."""
    unfound: dict[str, Any] = field(default_factory=dict)
    """By field: a value that does not stand in the text."""
    converted: list[str] = field(default_factory=list)
    """The fields, among those found, that the model gives in another unit than the text."""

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
        """`known` remembers what the model says of fields. Without it, no value is dropped."""
        self._shape, self._ask, self._known, self._readings = shape, ask, known, readings
        self.schema = asked(shape.schema)

    def value(self, turns: Turns, system: str = "", schema: Schema | None = None) -> Extracted:
        """Raises InvalidOutput if a rule is still broken after the repairs."""
        text = "\n".join([system, *(said for _, said in turns)])
        turns = [*self.opening(system), *turns]
        order = system.rpartition("\n")[2][-_LONGEST_ORDER:] or turns[-1][1]
        undated: set[str] = set()
        for _ in range(1 + REPAIRS):
            value = self._ask(turns, schema or self.schema)
            said = json.dumps(value, ensure_ascii=False)
            try:
                result = self.settled(value, text, order)
                for path in undated & result.unfound.keys():  # it has made up the missing part
                    raise _NoDate(path, prompts.NOT_THERE)
                return result
            except ValueError as error:
                fault = error
                undated |= {error.path} if isinstance(error, _NoDate) else set()
            turns = [*turns, ("assistant", said), ("user", prompts.REPAIR.format(fault=fault))]
        if isinstance(fault, _NoDate):
            raise InvalidOutput(
                f"No whole date for {fault.path} was found in the text, and a missing day or month "
                f"is not made up. The model wrote {said[:200]}. Make the field optional, or a text."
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
        """With its dates converted, and without what was made up. ValueError names a fault."""
        box, result = [value], Extracted(None)
        for leaf in list(leaves(box, self._shape.schema)):
            is_time = is_a_time(leaf.node)
            is_copy = is_time and _spelled(leaf.value, text) is not None
            if leaf.node.keys() & _NOT_COPIED or isinstance(leaf.value, bool):
                result.unfound[leaf.path] = leaf.value
            elif not isinstance(leaf.value, str):
                self._settle_number(leaf, text, order, result)
            elif words := self._converted(leaf, text) if is_time else _spelled(leaf.value, text):
                result.found[leaf.path] = words
            elif not (is_copy or self._is_made_up(leaf, text, order)):
                result.unfound[leaf.path] = leaf.value
            elif leaf.is_optional:
                leaf.holder[leaf.key] = None
            else:
                raise _NoDate(leaf.path, prompts.IN_PART if is_copy else prompts.NOT_THERE)
        self._shape.parse(box[0])
        result.value = box[0]
        return result

    def _settle_number(self, leaf: Leaf, text: str, order: str, result: Extracted) -> None:
        if (found := written.amount(leaf.value, text)) is None:
            # Much that is made up is some number of the text times 60 or 1,000, so the model says.
            found = written.measure(leaf.value, text) if self._known is not None else None
            found = None if found and self._is_same_unit(leaf, found, order) else found
        if found is None:  # it may stand there in words
            result.unfound[leaf.path] = leaf.value
            return
        result.found[leaf.path] = found.written
        if self._is_misread(leaf, found, order):
            number = math.copysign(found.number, leaf.value)
            leaf.holder[leaf.key] = int(number) if number.is_integer() else number
        elif found.is_scaled or found.may_be_misread:
            result.converted.append(leaf.path)

    def _is_misread(self, leaf: Leaf, found: written.Amount, order: str) -> bool:
        """1999 for 19.99 is a slip in `total`, and right in `total_cents`. The model says which."""
        is_whole = found.number == found.number.to_integral_value()
        if not found.may_be_misread or (leaf.node.get("type") == "integer" and not is_whole):
            return False
        if not found.is_scaled:  # it has lost digits
            return True
        return self._is_same_unit(leaf, found, order)

    def _is_same_unit(self, leaf: Leaf, found: written.Amount, order: str) -> bool:
        question = prompts.AMOUNT.format(field=_about(leaf, order), phrase=found.phrase)
        return self._says(prompts.SAME_UNIT, question, prompts.UNITS)

    def _says(self, examples: Turns, question: str, no_or_yes: list[str]) -> bool:
        if self._known is None:
            return False
        if question not in self._known:
            said = self._ask([*examples, ("user", question)], {"enum": no_or_yes})
            self._known[question] = said == no_or_yes[1]
        return self._known[question]

    def _converted(self, leaf: Leaf, text: str) -> str | None:
        """The words that give a date or a time, which is converted from them."""
        given, form = leaf.value, leaf.node["format"]
        words = _spelled(given, text)
        if form == "time":
            leaf.holder[leaf.key] = self._zoned(time := written.clock(given) or given)
            return words or _spelled(time[:5].lstrip("0"), text)
        if (moment := written.moment(given, text, self._readings)) is None:
            return None
        if words is None and (words := written.spelling_of(moment.date(), text)):
            meant = written.moment(words, text, self._readings, moment.year) or moment
            moment = datetime.combine(meant.date(), moment.timetz())
        if form == "date":
            leaf.holder[leaf.key] = moment.date().isoformat()
        else:
            leaf.holder[leaf.key] = self._zoned(moment.isoformat())
        return words

    def _zoned(self, time: str) -> str:
        """JSON Schema's formats need a zone, and Python's types do not."""
        has_one = self._shape.is_a_type or re.search(r"(?:Z|[+-]\d\d:\d\d)$", time)
        return time if has_one else f"{time}Z"

    def _is_made_up(self, leaf: Leaf, text: str, order: str) -> bool:
        """For a text or a date that the text lacks."""
        if self._known is None or not (leaf.is_optional or is_a_time(leaf.node)):
            return False
        if _retells(leaf, text):
            return False
        if leaf.is_optional and leaf.value.lower() in (leaf.description.lower(), "none", "null"):
            return True  # it has copied the description, or spelled out that there is none
        return self._says(prompts.COPIED, _about(leaf, order), prompts.KINDS)


def _about(leaf: Leaf, order: str) -> str:
    name = re.sub(r"\[\d+\]", "", leaf.path)
    meaning = f" ({leaf.description})" if leaf.description else ""
    task = order.strip().partition("\n")[0][:_LONGEST_ORDER]
    return prompts.FIELD.format(order=task, field=name + meaning)


def _retells(leaf: Leaf, text: str) -> bool:
    """A sentence, or a phrase with some of the text's words, is no invented name or id."""
    words = [] if is_a_time(leaf.node) else leaf.value.split()
    is_drawn = words[2:] and any(_spelled(word, text) for word in words if word[4:].isalpha())
    return bool(is_drawn) or len(words) > _LONGEST_COPIED


def _spelled(value: str, text: str) -> str | None:
    """As the text has it, whatever the case and the spacing."""
    pattern = r"\s+".join(map(re.escape, value.split()))
    found = re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", text, re.IGNORECASE)
    return found[0] if found and pattern else None
