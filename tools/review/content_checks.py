"""Checks on a file's new text: it still parses, and holds no error message or placeholder."""

import configparser
import csv
import io
import json
import tomllib
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from onbelay.tools.access.redaction import Redaction
from onbelay.tools.access.secrets import REDACTED
from onbelay.tools.changes.change_set import ChangeSet, Entry, moves
from onbelay.tools.changes.draft import Draft
from onbelay.tools.documents.reading import LARGEST_READ
from onbelay.tools.errors import ToolError
from onbelay.tools.review.losses import read_small_text
from onbelay.tools.tables.grids import detect_separator


def _parse_json(text: str) -> None:
    def once(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key stands twice")

    json.loads(text, object_pairs_hook=once)


def _parse_json_lines(text: str) -> None:
    for line in filter(str.strip, text.split("\n")):
        _parse_json(line)


def _parse_yaml(text: str) -> None:
    import yaml

    waiting, seen = list(yaml.compose_all(text, yaml.SafeLoader)), set()
    while waiting:
        if id(node := waiting.pop()) in seen or isinstance(node, yaml.ScalarNode):
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            if len(set(keys)) < len(keys):
                raise ValueError("a key stands twice")
        waiting += [one[1] if isinstance(one, tuple) else one for one in node.value]


def _parse_ini(text: str) -> None:
    configparser.RawConfigParser(allow_no_value=True).read_string(text)


def _parse_table(text: str) -> None:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=detect_separator(text), strict=True
    )
    if len({len(row) for row in reader if any(row)}) > 1:
        raise ValueError("its rows have different numbers of cells")


def _parse_python(text: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        compile(text, "the file", "exec", dont_inherit=True)


_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": _parse_json,
    ".jsonl": _parse_json_lines,
    ".toml": tomllib.loads,
    ".py": _parse_python,
    **dict.fromkeys((".yaml", ".yml"), _parse_yaml),
    **dict.fromkeys((".ini", ".cfg", ".conf"), _parse_ini),
    **dict.fromkeys((".csv", ".tsv"), _parse_table),
    **dict.fromkeys((".xml", ".svg"), ElementTree.fromstring),
}
_OF_MANY_FORMATS = (".cfg", ".conf")


def must_parse(name: str, old: str | None) -> bool:
    """Whether its format is known. A file that was broken before may stay so."""
    suffix = PurePosixPath(name).suffix.lower()
    if old is None:
        return suffix in _PARSERS and suffix not in _OF_MANY_FORMATS
    return suffix in _PARSERS and syntax_error(name, old) is None


def syntax_error(name: str, text: str) -> str | None:
    try:
        _PARSERS.get(PurePosixPath(name).suffix.lower(), str)(text)
    except Exception as error:  # each parser has its own
        return " ".join(str(error).split())[:200]
    return None


def new_syntax_error(name: str, old: str | None, new: str) -> str | None:
    error = syntax_error(name, new)
    return error if error and must_parse(name, old) else None


def _list_written_files(changes: ChangeSet) -> Iterator[tuple[str, Entry]]:
    moved = moves(changes.changes)
    for change in changes.changes:
        if change.after and change.after.kind == "file" and change.path not in moved:
            yield change.path, change.after


def check_placeholders(changes: ChangeSet, draft: Draft, redaction: Redaction) -> None:
    """Raise if a file would get a placeholder where a secret belongs."""
    for name, entry in _list_written_files(changes):
        new = read_small_text(draft.blobs.path(entry.content), LARGEST_READ) or ""
        if REDACTED in new:
            old = read_small_text(draft.at(name), LARGEST_READ) or ""
            redaction.check_placeholder(name, old, new)


def check_content(changes: ChangeSet, draft: Draft, errors: Collection[str]) -> None:
    """Raise if a file would no longer parse, or would hold one of the run's error messages."""
    for name, entry in _list_written_files(changes):
        if entry.is_copy:
            continue
        old = read_small_text(draft.at(name))
        new = read_small_text(draft.blobs.path(entry.content)) or ""
        if any(error in new and error not in (old or "") for error in errors):
            message = f"That is an error message, so {name} was not written."
            raise ToolError("bad_content", message, "Mend the error, or give up.")
        if new.strip() and (fault := new_syntax_error(name, old, new)):
            raise ToolError("bad_content", f"{name} would not parse: {fault}.", "Correct that.")
