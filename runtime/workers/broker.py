"""Celery's part: a message wakes a worker, which then takes runs from the journal.

Brokers lose, repeat and delay messages. A message names no run, so none of that does harm.
"""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from celery import Celery, signals
from kombu.exceptions import KombuError

from onbelay.runtime.journal.errors import JournalError
from onbelay.runtime.journal.storage.place import PERCENT_ENCODE, has_stray_password
from onbelay.runtime.workers.worker import Worker
from onbelay.tools.errors import SetupError

_TASK = "onbelay.advance"
_SWEEP_SECONDS = 2.0
MOST_CALLS = 64
"""To wake workers for one submission."""


class Broker:
    def __init__(self, url: str, queue: str) -> None:
        if any(map(has_stray_password, url.split(";"))):
            raise SetupError(f"The broker's URL cannot be read. {PERCENT_ENCODE}")
        self._app = Celery("onbelay", broker=url, set_as_current=False)
        self._app.conf.update(
            task_default_queue=queue,
            task_ignore_result=True,
            accept_content=["json"],
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )
        try:
            if "://" not in url:
                raise ValueError("it has no scheme")
            with self._app.connection_for_write() as connection:
                self.name = connection.as_uri()  # without the password
                connection.transport  # noqa: B018  (this imports its driver)
        except (KeyError, TypeError, ValueError, ImportError, AttributeError) as error:
            raise SetupError(
                f"The broker's URL cannot be used ({type(error).__name__}). Give one such as "
                "redis://HOST:6379/0, and install Celery's driver for it."
            ) from None

    def wake(self, workers: int = 1) -> bool:
        """Whether the broker could be reached."""
        with self._app.connection_for_write() as connection:
            try:
                connection.ensure_connection(max_retries=0)
                for _ in range(min(workers, MOST_CALLS)):
                    self._app.send_task(_TASK, connection=connection, retry=False)
            except (KombuError, OSError, *connection.connection_errors):
                return False
        return True

    def serve(self, worker: Worker) -> None:
        """Until SIGTERM or Ctrl-C, for which Celery installs handlers."""
        busy = threading.Lock()

        def advance() -> None:
            with busy:
                worker.drain()

        def sweep() -> None:
            """For runs whose message was lost, or whose worker died."""
            while not worker.stopping.wait(min(_SWEEP_SECONDS, worker.lease_seconds / 4)):
                with suppress(JournalError):
                    if not busy.locked() and worker.list_waiting():
                        self.wake()

        def stop(**_: object) -> None:
            worker.stopping.set()
            os.write(2, b"Stopping once the step under way is done.\n")  # in a signal handler

        self._app.task(name=_TASK, shared=False)(advance)
        signals.worker_shutting_down.connect(stop, weak=False)
        signals.setup_logging.connect(lambda **_: _log_to(worker.say), weak=False)
        threading.Thread(target=sweep, name="onbelay-sweep", daemon=True).start()
        alone = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
        try:
            self._app.Worker(pool="threads", concurrency=1, quiet=True, **alone).start()
        finally:
            worker.stopping.set()
            with busy:  # the model must outlive its last step
                pass


def _log_to(say: Callable[[str], None]) -> None:
    """Celery's warnings, such as a lost connection, as single lines."""

    class Lines(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(" ".join(record.getMessage().split()))

    for name in ("celery", "kombu"):
        logging.getLogger(name).addHandler(Lines(logging.WARNING))
