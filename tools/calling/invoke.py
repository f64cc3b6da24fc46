"""Calling a tool's function so that it can be given up on."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Callable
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


def start_in_thread(work: Callable[[], T]) -> "Future[T]":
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
    work: Callable[[Callable[[], None]], T],
    timeout: float | None,
    check: Callable[[], None],
    polls: bool,
) -> T:
    """Run `work`, which gets a `check` of its own.

    A thread cannot be killed. Past the timeout it is abandoned, and its `check` raises.
    """
    if timeout is None:
        return work(check)
    abandoned = threading.Event()

    def own_check() -> None:
        if abandoned.is_set():
            raise Interrupt
        check()

    future, started = start_in_thread(lambda: work(own_check)), time.monotonic()
    try:
        while not wait([future], timeout=0.02).done:
            check()
            if time.monotonic() - started > timeout:
                raise TimedOut
    except BaseException:
        abandoned.set()
        wait([future], timeout=_GRACE if polls else 0)
        raise
    return future.result()


def await_value(value: Any, check: Callable[[], None] = lambda: None) -> Any:
    """Await it, if need be, on the loop for async tools. It is cancelled once `check` raises."""
    if not inspect.isawaitable(value):
        return value

    async def guarded() -> Any:
        try:
            return await value
        except SystemExit as error:  # it would end the loop
            raise RuntimeError(f"it called exit({error.code})") from None

    future = asyncio.run_coroutine_threadsafe(guarded(), CALLERS_LOOP.get() or _start_shared_loop())
    try:
        while not wait([future], timeout=0.02).done and not future.cancelled():
            check()
        return future.result()
    finally:
        future.cancel()


@cache
def _start_shared_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, as a client that a tool keeps is bound to its first loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="onbelay-async", daemon=True).start()
    return loop
