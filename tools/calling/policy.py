"""A user's own rules about calls, results and answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from onbelay.tools.access.secrets import redact_value
from onbelay.tools.calling.calls import Call


@dataclass(frozen=True)
class Policy:
    rules: Sequence[Callable[[Call], str | None]] = ()
    """Run before each call. Raise ToolError to refuse it, or return a reason to ask a person."""
    result_filters: Sequence[Callable[[str], str]] = ()
    """Rewrite the text of every result and error, before it is shown or stored."""
    answer_filters: Sequence[Callable[[str], str]] = ()
    """Rewrite the final answer. In a typed answer, they are applied to every string."""
    redact_secrets: bool = True

    def filter_result(self, value: Any) -> Any:
        return self._filter(value, self.result_filters)

    def filter_answer(self, value: Any) -> Any:
        return self._filter(value, self.answer_filters)

    def _filter(self, value: Any, filters: Sequence[Callable[[str], str]]) -> Any:
        value = redact_value(value) if self.redact_secrets else value
        for change in filters:
            value = map_strings(value, change)
        return value


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
