"""Notes as JSON Lines."""

import json
import re
import time
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from onbelay.memory.notes import Note, RecallError
from onbelay.memory.statements import is_preference
from onbelay.runtime.recall.memory import scope
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import decode

FORMAT = 1
_MOMENT = TypeAdapter(datetime)


def written(note: Note) -> str:
    fields = note.model_dump(mode="json", exclude_defaults=True)
    return json.dumps({"format": FORMAT, "kind": note.kind, **fields})


def read(name: str, data: bytes, workspace: Path | None) -> list[Note]:
    """All of a file's notes, or an error. Of two with no date, the later line is the newer."""
    try:
        lines = re.split(r"\r\n?|\n", decode(name, data)[0]) if data else []
    except ToolError as error:
        raise RecallError(f"{error.message} Give JSON Lines with a text field.") from None
    notes, now = [], time.time() - len(lines) * 1e-6
    for number, line in enumerate(lines, 1):
        if line.strip():
            usual = {"source": name, "at": now + number * 1e-6, "workspace": scope(workspace)}
            try:
                notes.append(_note(usual, json.loads(line)))
            except (ValueError, RecursionError) as error:
                raise RecallError(
                    f"Line {number} of {name} cannot be used ({_cause(error)}), so nothing was "
                    'imported. Put one object on a line, such as {"text": "…"}.'
                ) from None
    return notes


def _note(usual: dict[str, object], given: object) -> Note:
    if not isinstance(given, dict):
        raise ValueError("it is no object")
    if isinstance(version := given.get("format"), int) and version != FORMAT:
        raise ValueError(f"it has format {version}, which needs a newer onbelay")
    given = {key.lower(): value for key, value in given.items() if value is not None}
    if isinstance(given.get("workspace"), str):
        given["workspace"] = scope(given["workspace"] or None)
    if "at" in given and version != FORMAT:
        try:
            given["at"] = _MOMENT.validate_python(given["at"]).timestamp()
        except ValueError:
            raise ValueError(f"at is {given['at']!r}, and no date such as 2026-03-31") from None
    own_id = given.pop("id", "")
    # Through JSON text, which refuses half characters.
    note = Note.model_validate_json(json.dumps(usual | given))
    if not note.text.strip():
        raise ValueError("its text is empty")
    if "kind" not in given and is_preference(note.text):
        note = note.model_copy(update={"kind": "preference"})
    ours = version == FORMAT and isinstance(own_id, str) and len(own_id) == 12 and own_id.isalnum()
    return note.model_copy(update={"id": own_id}) if ours else note.named()


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
    return "it is not JSON" if isinstance(error, json.JSONDecodeError) else str(error)
