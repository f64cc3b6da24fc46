"""The most memory that the process holds during a piece of work."""

import threading
from typing import Self

import psutil

_EVERY = 0.1  # seconds


class PeakMemory:
    """It is sampled, as the system's own peak would include the models that came before."""

    def __init__(self) -> None:
        self.bytes, self._is_over = 0, threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_over.set()
        self._thread.join()

    def _sample(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._is_over.wait(_EVERY)
            self.bytes = max(self.bytes, psutil.Process().memory_info().rss)
