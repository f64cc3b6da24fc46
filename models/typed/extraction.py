"""Asking a model for a value, and holding it against the text that it is to come from."""

import json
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


class Extraction:
    def __init__(
        self, shape: Shape, ask: Ask, known: dict[str, bool] | None, readings: Sequence[str] = ()
    ) -> None:
        """`known` remembers which fields are copied ones. Without it, no value is dropped."""
        self._shape, self._ask, self._known, self._readings = shape, ask, known, readings
        self.schema = asked(shape.schema)

    def value(self, turns: Turns, system: str = "", schema: Schema | None = None) -> Extracted:
        """Raises InvalidOutput if a rule is still broken after the repairs."""
        text = "\n".join([system, *(said for _, said in turns)])
        turns = [*self.opening(system), *turns]
        order = system.rpartition("\n")[2][-_LONGEST_ORDER:] or turns[-1][1]
        for _ in range(1 + REPAIRS):
            value = self._ask(turns, schema or self.schema)
            said = json.dumps(value, ensure_ascii=False)
            try:
                return self.settled(value, text, order)
            except ValueError as error:
                fault = str(error)
            turns = [*turns, ("assistant", said), ("user", prompts.REPAIR.format(fault=fault))]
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
            if leaf.node.keys() & _NOT_COPIED or isinstance(leaf.value, bool):
                result.unfound[leaf.path] = leaf.value
            elif (words := self._source(leaf, text)) is not None:
                result.found[leaf.path] = words
            elif not self._is_made_up(leaf, text, order):
                result.unfound[leaf.path] = leaf.value
            elif leaf.is_optional:
                leaf.holder[leaf.key] = None
            else:
                raise ValueError(prompts.NOT_THERE.format(name=leaf.path))
        self._shape.parse(box[0])
        result.value = box[0]
        return result

    def _source(self, leaf: Leaf, text: str) -> str | None:
        """The words that give the value. A date or an amount is converted from them."""
        if is_a_time(leaf.node):
            return self._converted(leaf, text)
        if isinstance(leaf.value, str):
            return _spelled(leaf.value, text)
        if (found := written.amount(leaf.value, text)) is None:
            return None
        if found[0] != leaf.value:
            leaf.holder[leaf.key] = int(found[0]) if found[0].is_integer() else found[0]
        return found[1]

    def _converted(self, leaf: Leaf, text: str) -> str | None:
        given, form = leaf.value, leaf.node["format"]
        words = _spelled(given, text)
        if form == "time":
            leaf.holder[leaf.key] = self._zoned(time := written.clock(given) or given)
            return words or _spelled(time[:5].lstrip("0"), text)
        if (moment := written.moment(given, text, self._readings)) is None:
            return None
        if words is None and (words := written.spelling_of(moment.date(), text)):
            meant = written.moment(words, f"{text} {moment.year}", self._readings) or moment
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
        """For a value that the text lacks. A number may stand there in words."""
        if self._known is None or not (leaf.is_optional or is_a_time(leaf.node)):
            return False
        if not isinstance(leaf.value, str) or _retells(leaf, text):
            return False
        if leaf.is_optional and leaf.value.lower() in (leaf.description.lower(), "none", "null"):
            return True  # it has copied the description, or spelled out that there is none
        name = re.sub(r"\[\d+\]", "", leaf.path)
        meaning = f" ({leaf.description})" if leaf.description else ""
        question = prompts.FIELD.format(
            order=order.strip().partition("\n")[0][:_LONGEST_ORDER], field=name + meaning
        )
        if question not in self._known:
            said = self._ask([*prompts.COPIED, ("user", question)], {"enum": prompts.KINDS})
            self._known[question] = said == prompts.KINDS[1]
        return self._known[question]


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
