"""Calling a tool's function so that it can be given up on."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from functools import cache
from typing import Any, TypeVar

from onbelay.tools.errors import Interrupt

T = TypeVar("T")
_GRACE = 1.0  # seconds for a tool that polls `check` to clean up after itself
CALLERS_LOOP = contextvars.ContextVar[asyncio.AbstractEventLoop | None]("loop", default=None)
"""Where async tools run, if the run was started from an event loop."""


class TimedOut(Exception):
    pass


def in_thread(work: Callable[[], T]) -> "Future[T]":
    """Start work in a daemon thread: a pool's thread would keep the process from exiting."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[run], name="onbelay-tool", daemon=True).start()
    return future


def invoke(
    work: Callable[[Callable[[], None]], Any],
    timeout: float | None,
    check: Callable[[], None],
    polls: bool,
    then: Callable[[Any, Callable[[], None]], Any] = lambda value, check: value,
) -> Any:
    """Run `work`, which gets a `check` of its own, await its result if need be, and `then` it.

    A thread cannot be killed. Past the timeout it is abandoned, and its `check` raises.
    """
    abandoned = threading.Event()

    def own_check() -> None:
        if abandoned.is_set():
            raise Interrupt
        check()

    def finish(value: Any) -> Any:
        value = awaited(value, own_check) if inspect.isawaitable(value) else value
        return then(value, own_check)

    if timeout is None:
        value = work(own_check)
        if not inspect.isawaitable(value):
            return finish(value)
        future = in_thread(lambda: finish(value))  # the caller may be inside an event loop
    else:
        future = in_thread(lambda: finish(work(own_check)))
    started = time.monotonic()
    try:
        while not wait([future], timeout=0.02).done:
            check()
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimedOut
    except BaseException:
        abandoned.set()
        wait([future], timeout=_GRACE if polls else 0)
        raise
    return future.result()


def awaited(awaitable: Awaitable[T], check: Callable[[], None]) -> T:
    """Its value, from the loop for async tools. It is cancelled once `check` raises."""

    async def guarded() -> T:
        try:
            return await awaitable
        except SystemExit as error:  # it would end the loop
            raise RuntimeError(f"it called exit({error.code})") from None

    future = asyncio.run_coroutine_threadsafe(guarded(), CALLERS_LOOP.get() or _own_loop())
    try:
        while not wait([future], timeout=0.02).done and not future.cancelled():
            check()
        return future.result()
    finally:
        future.cancel()


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, as a client that a tool keeps is bound to its first loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="onbelay-async", daemon=True).start()
    return loop
