"""Whatever a tool returns, as text or JSON data that can be shown, journalled and read back."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from onbelay.tools.errors import ToolError
from onbelay.tools.text import writable
from onbelay.tools.tool import Tool

LARGEST_RESULT = 200_000_000
MOST_GENERATED = 1_000_000
DEEPEST = 50
"""What lies deeper in a result is given as the text of its JSON."""
_LONGEST_NUMBER = 2000  # bits. JSON readers refuse a few thousand digits
_MOST_BITS = 500_000
_WEB_PAGE = re.compile(r"\s*<(?:!doctype|html|head|body|\?xml)", re.IGNORECASE)


def plain_value(tool: Tool, value: Any, check: Callable[[], None]) -> Any:
    """In the promised format. A generator is run to its end, so `check` can stop this."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        if len(value) > LARGEST_RESULT:
            raise _too_large("200 MB")
        if tool.returns == "text":
            return writable(value)
        value = _parse(value)
    try:
        return _Converter(tool.drop, check).convert(value, 0)
    except RecursionError:
        raise ToolError("bad_result", "The result is nested too deeply, or in itself.") from None
    except PydanticSerializationError as error:
        raise ToolError("bad_result", f"The result cannot be written as JSON ({error}).") from None


class _Converter:
    def __init__(self, drop: Collection[str], check: Callable[[], None]) -> None:
        self._drop, self._check = drop, check
        self._characters = self._generated = 0

    def convert(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            self._characters += len(value)
            if self._characters > LARGEST_RESULT:
                raise _too_large("200 MB")
            return writable(value if type(value) is str else to_jsonable_python(value))
        if value is None or type(value) is bool:
            return value
        if type(value) is int:
            return value if value.bit_length() <= _LONGEST_NUMBER else _digits(value)
        if type(value) is float:
            return value if math.isfinite(value) else json.dumps(value)
        depth += 1
        converted: Any
        if isinstance(value, Mapping):
            pairs = ((self._key(key), item) for key, item in value.items())
            converted = {k: self.convert(item, depth) for k, item in pairs if k not in self._drop}
        elif isinstance(value, list | tuple | set | frozenset):
            converted = [self.convert(item, depth) for item in value]
        elif isinstance(value, Iterator):
            converted = [self.convert(item, depth) for item in self._bounded(value)]
        else:
            return self.convert(_simpler(value), depth - 1)
        return json.dumps(converted, ensure_ascii=False) if depth == DEEPEST else converted

    def _key(self, key: Any) -> str:
        plain = self.convert(key, 0)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)

    def _bounded(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            self._check()
            self._generated += 1
            if self._generated > MOST_GENERATED:
                raise _too_large("a million items")
            yield item


def _simpler(value: Any) -> Any:
    """pydantic knows most types, but fails on bad bytes and runs a generator for ever."""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "to_csv"):  # of pandas, whose repr leaves out rows and columns
        has_own_index = type(getattr(value, "index", None)).__name__ != "RangeIndex"
        return value.to_csv(index=has_own_index, lineterminator="\n").rstrip("\n")
    if hasattr(value, "write_csv"):  # of polars
        return value.write_csv()
    for method in ("to_pylist", "tolist"):  # of pyarrow and numpy
        if hasattr(value, method) and not isinstance(value, type):
            return getattr(value, method)()
    if str(value) == object.__repr__(value):
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
        if public or isinstance(value, Iterable):
            return iter(value) if isinstance(value, Iterable) else public
    fields = None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, BaseModel):
        fields = dict(value)
    if fields and any(isinstance(item, Iterator) for item in fields.values()):
        return fields
    try:
        return to_jsonable_python(value, fallback=str, inf_nan_mode="strings")
    except ValueError as error:
        if fields is None:
            raise PydanticSerializationError(str(error)) from None
        return fields


def _digits(number: int) -> str:
    if number.bit_length() > _MOST_BITS:
        raise _too_large("150,000 digits")
    return f"{Decimal(number):f}"


def _too_large(limit: str) -> ToolError:
    return ToolError("too_large", f"The result is over {limit}.", "Ask for less.")


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_int=lambda digits: digits if digits[600:] else int(digits))
    except (ValueError, RecursionError):
        what = "an HTML page" if _WEB_PAGE.match(text) else "text"
        gist = " ".join(re.sub(r"<[^>]*>", " ", text[:2000]).split())[:120]
        raise ToolError("bad_result", f"The tool gave {what} where JSON was due: {gist}") from None
