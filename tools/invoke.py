"""Calling a tool's function so that it can be given up on."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from onbelay.tools.errors import Interrupt

T = TypeVar("T")
_GRACE = 1.0  # seconds for a tool that polls `check` to clean up after itself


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
        value = asyncio.run(_watched(value, own_check)) if inspect.isawaitable(value) else value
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


async def _watched(awaitable: Awaitable[T], check: Callable[[], None]) -> T:
    task = asyncio.ensure_future(awaitable)
    while not (await asyncio.wait([task], timeout=0.02))[0]:
        check()  # raising here has `asyncio.run` cancel the task
    return task.result()
