"""A model that plays a fixed list of actions, for testing agents and tools."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from onbelay.models.errors import ModelError, NoReply
from onbelay.models.grammar.signature import type_text
from onbelay.models.model import Completion, Message, Model, Request, Usage


class ScriptedModel(Model):
    """Gives a run's first decision the first action, its second the second, and so on.

    Every run starts at the top, and no grammar applies. Side calls, such as summaries, use up no
    actions: they get `replies` in turn, and fail if none is left. Four bytes count as one token.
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
        """Read actions from JSON Lines. A line such as `{"reply": …}` is one of the `replies`."""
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
        replies = [line["reply"] for line in actions if line.keys() == {"reply"}]
        actions = [line for line in actions if line.keys() != {"reply"}]
        model = cls(actions, replies=replies, context=context)
        model.name = f"script:{path}"
        model.recipe = {"name": f"script:{Path(path).resolve()}", "context": context}
        return model

    def complete(self, request: Request) -> Completion:
        if request.decision is None:
            value = self._reply(request)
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

    def _reply(self, request: Request) -> Any:
        try:
            return next(self._replies)
        except StopIteration:
            wanted = "a text" if request.is_plain_text else type_text(request.schema)
            raise NoReply(
                f"The script has no reply left, and is asked for {wanted}. Add it to `replies`, "
                'or to a script file as a line {"reply": …}.'
            ) from None

    def count(self, text: str) -> int:
        return -(-len(text.encode(errors="replace")) // 4)

    def measure(self, messages: Sequence[Message]) -> int:
        return sum(self.count(message.content) + 4 for message in messages)

    def close(self) -> None:
        """There is nothing to free."""
