"""A model that plays a fixed list of actions, for testing agents and tools."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from onbelay.models.errors import ModelError
from onbelay.models.grammar.schema import Schema, follow
from onbelay.models.model import Completion, Message, Model, Request, Usage

PLACEHOLDER = "(scripted)"


class ScriptedModel(Model):
    """Gives a run's first decision the first action, its second the second, and so on.

    Every run starts at the top, and no grammar applies. Side calls, such as summaries, use up no
    actions: they get `replies` in turn, then placeholders. Four bytes count as one token.
    """

    def __init__(
        self,
        actions: Iterable[Mapping[str, Any]],
        *,
        replies: Iterable[Any] = (),
        context: int = 8192,
    ) -> None:
        self.name, self.context = "script", context
        self._actions = [dict(action) for action in actions]
        self._replies, self.copied_fields = iter(replies), None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, context: int = 8192) -> Self:
        """Read actions from JSON Lines."""
        try:
            lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
        except (OSError, UnicodeError) as error:
            raise ModelError(f"The script {path} cannot be read as UTF-8 text: {error}") from None
        actions = []
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    actions.append({**json.loads(line)})
                except (ValueError, TypeError, RecursionError):
                    raise ModelError(
                        f"Line {number} of {path} is not a JSON object. Put one action on a line."
                    ) from None
        model = cls(actions, context=context)
        model.name = f"script:{path}"
        model.recipe = {"name": f"script:{Path(path).resolve()}", "context": context}
        return model

    def complete(self, request: Request) -> Completion:
        if request.decision is None:
            value = next(self._replies, None)
            if value is None:
                value = _placeholder(request.schema, request.schema)
        elif request.decision < len(self._actions):
            value = self._actions[request.decision]
        else:
            raise ModelError(
                f"The script ran out after {len(self._actions)} actions. End it with a "
                "final_answer, give_up or ask_human."
            )
        text = json.dumps(value, ensure_ascii=False)
        usage = Usage(read=self.measure(request.messages), generated=self.count(text))
        return Completion(text, json.loads(text), usage)

    def count(self, text: str) -> int:
        return -(-len(text.encode(errors="replace")) // 4)

    def measure(self, messages: Sequence[Message]) -> int:
        return sum(self.count(message.content) + 4 for message in messages)

    def close(self) -> None:
        """There is nothing to free."""


def _placeholder(node: Schema, root: Schema) -> Any:
    match node:
        case {"$ref": reference}:
            return _placeholder(follow(root, reference), root)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [*_, option]}:
            return _placeholder(option, root)
        case {"type": "object"}:
            fields = node.get("properties", {})
            return {
                key: _placeholder(fields.get(key, {}), root) for key in node.get("required", ())
            }
        case {"type": "array"}:
            return [
                _placeholder(node.get("items", {}), root) for _ in range(node.get("minItems", 0))
            ]
        case {"type": "string"}:
            return PLACEHOLDER
        case {"type": "integer" | "number"}:
            return node.get("minimum", 0)
        case {"type": "boolean"}:
            return False
    return None
