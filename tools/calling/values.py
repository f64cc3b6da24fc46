"""Whatever a tool returns, as text or JSON data that can be shown, journalled and read back."""

import asyncio
import dataclasses
import inspect
import json
import math
import os
import re
import sqlite3
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
)
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from decimal import Decimal
from functools import partial
from types import ModuleType
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from onbelay.tools.calling.invoke import await_value
from onbelay.tools.errors import ToolError
from onbelay.tools.text.display import writable

LARGEST_RESULT = 200_000_000
MOST_GENERATED = 1_000_000
DEEPEST = 50
"""What lies deeper in a result is given as the text of its JSON."""
_LONGEST_NUMBER = 2000  # bits. JSON readers refuse a few thousand digits
_MOST_BITS = 500_000
_BATCH = 1000
_UNKNOWN = ...
_WEB_PAGE = re.compile(r"\s*<(?:!doctype|html|head|body|\?xml)", re.IGNORECASE)


def to_plain_value(
    value: Any, returns: str, drop: Collection[str], check: Callable[[], None]
) -> Any:
    """In the promised format. A generator is run to its end, so `check` can stop this."""
    if returns == "json" and isinstance(value, str | bytes):
        value = _parse_json(value if isinstance(value, str) else value.decode(errors="replace"))
    try:
        return ValueConverter(partial(await_value, check=check), drop, check).convert(value)
    except RecursionError:
        raise ToolError("bad_result", "The result is nested too deeply, or in itself.") from None


class ValueConverter:
    """For one result. It also travels into the sandbox, for that of an isolated tool."""

    def __init__(
        self,
        wait: Callable[[Awaitable[Any]], Any],
        drop: Collection[str] = (),
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._wait, self._drop, self._check = wait, drop, check
        self._characters = self._generated = 0

    def convert(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            self._characters += len(value)
            if self._characters > LARGEST_RESULT:
                raise _size_error("200 MB")
            return writable(value if type(value) is str else to_jsonable_python(value))
        if value is None or type(value) is bool:
            return value
        if type(value) is int:
            return value if value.bit_length() <= _LONGEST_NUMBER else _format_long_number(value)
        if type(value) is float:
            return value if math.isfinite(value) else json.dumps(value)
        depth += 1
        converted: Any
        if isinstance(value, Mapping):
            pairs = ((self._convert_key(key), item) for key, item in value.items())
            converted = {k: self.convert(item, depth) for k, item in pairs if k not in self._drop}
        elif isinstance(value, list | tuple | set | frozenset):
            converted = [self.convert(item, depth) for item in value]
        elif isinstance(value, Iterator):
            converted = [self.convert(item, depth) for item in self._limit_items(value)]
        else:
            return self._convert_object(value, depth - 1)
        return json.dumps(converted, ensure_ascii=False) if depth == DEEPEST else converted

    def _convert_object(self, value: Any, depth: int) -> Any:
        if isinstance(value, Future):
            return self.convert(self._wait(_await_future(value)), depth)
        if inspect.isawaitable(value):
            return self.convert(self._wait(value), depth)
        if (simpler := _convert_library_type(value)) is not _UNKNOWN:
            return self.convert(simpler, depth)
        if isinstance(value, AsyncIterable):
            return self.convert(self._iterate_async(aiter(value)), depth)
        fields = _read_fields(value)
        if fields and any(isinstance(item, Iterator) for item in fields.values()):
            return self.convert(fields, depth)  # pydantic would run a generator for ever
        try:
            plain = to_jsonable_python(
                value, fallback=partial(self._convert_unknown, depth=depth), inf_nan_mode="strings"
            )
        except ValueError as error:
            if fields is None:
                message = f"The result cannot be written as JSON ({error})."
                raise ToolError("bad_result", message) from None
            plain = fields
        return self.convert(plain, depth)

    def _convert_unknown(self, value: Any, depth: int) -> Any:
        """What pydantic does not know, also inside a model or a dataclass."""
        if _is_lazy(value) or _convert_library_type(value) is not _UNKNOWN:
            return self.convert(value, depth)
        if inspect.getattr_static(type(value), "__str__") is not object.__str__:
            return str(value)
        if isinstance(value, AbstractContextManager):
            with value as inner:
                return self.convert(_read_content(value) if inner is value else inner, depth)
        if isinstance(value, AbstractAsyncContextManager):
            stack = AsyncExitStack()
            try:
                inner = self._wait(stack.enter_async_context(value))
                return self.convert(_read_content(value) if inner is value else inner, depth)
            finally:
                self._wait(stack.aclose())
        return self.convert(_read_content(value), depth)

    def _iterate_async(self, source: AsyncIterator[Any]) -> Iterator[Any]:
        """In batches, as each visit to the event loop takes time."""
        while len(batch := self._wait(_next_batch(source))) == _BATCH:
            yield from batch
        yield from batch

    def _convert_key(self, key: Any) -> str:
        plain = self.convert(key, 0)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)

    def _limit_items(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            self._check()
            self._generated += 1
            if self._generated > MOST_GENERATED:
                raise _size_error("a million items")
            yield item


def _is_lazy(value: Any) -> bool:
    return inspect.isawaitable(value) or isinstance(value, Future | AsyncIterable)


async def _await_future(future: "Future[Any]") -> Any:
    return await asyncio.wrap_future(future)


async def _next_batch(source: AsyncIterator[Any]) -> list[Any]:
    batch: list[Any] = []
    while len(batch) < _BATCH and (item := await anext(source, _UNKNOWN)) is not _UNKNOWN:
        batch.append(item)
        await asyncio.sleep(0)  # so that a generator which never waits can be cancelled
    return batch


def _convert_library_type(value: Any) -> Any:
    """The types that pydantic does not know, or fails on."""
    if isinstance(value, type):
        return _UNKNOWN
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "to_csv"):  # of pandas, whose repr leaves out rows and columns
        has_own_index = type(getattr(value, "index", None)).__name__ != "RangeIndex"
        return value.to_csv(index=has_own_index, lineterminator="\n").rstrip("\n")
    if isinstance(value, sqlite3.Row):
        return dict(value)
    for method in ("write_csv", "to_pylist", "tolist"):  # of polars, pyarrow and numpy
        if hasattr(value, method):
            return getattr(value, method)()
    return _UNKNOWN


def _read_fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value) if isinstance(value, BaseModel) else None


def _read_content(value: Any) -> Any:
    """Of an object with no text of its own: its items, or else its public attributes."""
    if isinstance(value, Iterable) and not isinstance(value, type):
        return iter(value)
    if not (inspect.isroutine(value) or isinstance(value, type | partial | ModuleType)):
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        public = [name for name in names if not name.startswith("_") and hasattr(value, name)]
        if public:
            return {name: getattr(value, name) for name in public}
        if not callable(value) and not repr(value).startswith("<"):  # it spells out its value
            return repr(value)
    raise ToolError(
        "bad_result",
        f"The tool gave a value of the type {type(value).__name__}, which has no content to show. "
        "It must return text or data.",
    )


def _format_long_number(number: int) -> str:
    if number.bit_length() > _MOST_BITS:
        raise _size_error("150,000 digits")
    return f"{Decimal(number):f}"


def _size_error(limit: str) -> ToolError:
    return ToolError("too_large", f"The result is over {limit}.", "Ask for less.")


def _parse_json(text: str) -> Any:
    if len(text) > LARGEST_RESULT:
        raise _size_error("200 MB")
    try:
        return json.loads(text, parse_int=lambda digits: digits if digits[600:] else int(digits))
    except (ValueError, RecursionError):
        what = "an HTML page" if _WEB_PAGE.match(text) else "text"
        gist = " ".join(re.sub(r"<[^>]*>", " ", text[:2000]).split())[:120]
        raise ToolError("bad_result", f"The tool gave {what} where JSON was due: {gist}") from None
