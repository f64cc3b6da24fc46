"""Testing the new text of a file against the old one."""

import ast
import json
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from onbelay.runtime.prompt import prompts
from onbelay.tools.text import plain_words

_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".py": ast.parse,
}
_FEW_LINES = 2
_FEW_WORDS = 6


def fault_in_edit(name: str, old: str, new: str) -> str | None:
    """In words for the model."""
    if new.strip() == old.strip():
        return prompts.UNCHANGED
    before, after = (sum(bool(line.strip()) for line in t.split("\n")) for t in (old, new))
    if before - after > max(_FEW_LINES, before // 2) or not after:
        return prompts.LOST_LINES
    if (error := syntax_error(name, new)) and not syntax_error(name, old):
        return prompts.BROKEN.format(error=error)
    return None


def loses_most_words(old: str, new: str) -> bool:
    before = set(plain_words(old))
    return len(before - set(plain_words(new))) > max(_FEW_WORDS, len(before) * 2 // 3)


def syntax_error(name: str, text: str) -> str | None:
    try:
        _PARSERS.get(PurePosixPath(name).suffix.lower(), str)(text)
    except (ValueError, SyntaxError, RecursionError) as error:
        return str(error)
    return None
