"""The last resort: an interpreter for a subset of Python that has no access to the system."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from onbelay.tools.access.sandbox_settings import MB, Finished, Sandbox, View
from onbelay.tools.calling.invoke import TimedOut, invoke


def run_monty(limits: Sandbox, view: View, code: str, check: Callable[[], None]) -> Finished:
    import psutil
    from pydantic_monty import Monty, MontyCrashedError, MontyError, MontyRuntimeError, MountDir

    printed: list[str] = []
    size, workers = 0, []

    def collect(stream: str, text: str) -> None:
        nonlocal size
        size += len(text)
        if size <= limits.output_mb * MB:
            printed.append(text)

    def watch() -> None:
        check()
        if size > limits.output_mb * MB:
            raise limits.exceeded("output")

    def work(check: Callable[[], None]) -> Any:
        with (
            Monty(request_timeout=limits.seconds + 1) as pool,
            MountDir(
                host_path=view.folder,
                virtual_path="/workspace",
                mode="read-write" if view.writable else "read-only",
                write_bytes_limit=limits.disk_mb * MB,
            ) as mount,
            pool.checkout(limits={"max_memory": limits.memory_mb * MB}) as session,
        ):
            workers.append(psutil.Process(session.worker_pid))
            return session.feed_run(code, print_callback=collect, mount=mount, cwd="/workspace")

    try:
        value = invoke(work, limits.seconds, watch, polls=False)
        watch()
    except TimedOut:
        raise limits.exceeded("time") from None
    except MontyError as error:
        if isinstance(error, MontyCrashedError) and error.timed_out:
            raise limits.exceeded("time") from None
        text = error.display("type-msg") if isinstance(error, MontyRuntimeError) else str(error)
        if "write limit" in text:
            raise limits.exceeded("disk") from None
        note = "Only a subset of Python runs here: no pandas or matplotlib, but csv, json and re."
        return Finished(1, "".join(printed), f"{text}\n{note}")
    finally:
        for worker in workers:
            with suppress(psutil.Error):
                worker.kill()
    return Finished(0, "".join(printed) + ("" if value is None else f"{value}\n"), "")
