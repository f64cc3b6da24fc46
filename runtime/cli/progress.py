"""Progress on stderr: a live bar on a terminal, and a line now and then anywhere else."""

import sys
import time
from typing import TYPE_CHECKING

from onbelay.runtime.cli.terminal import say
from onbelay.tools.text.display import spelled_out

if TYPE_CHECKING:
    from rich.live import Live
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 10.0
_UNITS = {
    "converting": "tensors",
    "quantising": "model",
    "indexing": "passages",
    "documents": "files",
}


class Meter:
    def __init__(self) -> None:
        self._live: tuple[Progress, TaskID] | None = None
        self._draft: Live | None = None
        self._last_line = time.monotonic() - _QUIET_SECONDS + 2

    def show(self, label: str, done: int, total: int | None, amount: str) -> None:
        if not sys.stderr.isatty():
            if time.monotonic() - self._last_line > _QUIET_SECONDS:
                self._last_line = time.monotonic()
                say(f"   {label}: {amount}")
            return
        if self._live is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            self.clear()
            bar = Progress(
                TextColumn("   {task.description}", markup=False),
                BarColumn(),
                TextColumn("{task.fields[amount]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,  # drawing competes with the model for the cores
                redirect_stdout=False,
            )
            self._live = bar, bar.add_task("", total=None, amount="")
            bar.start()
        bar, task = self._live
        bar.update(task, description=spelled_out(label), completed=done, total=total, amount=amount)

    def draft(self, text: str) -> None:
        """Text that is still growing, and may be taken back."""
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.text import Text

            if self._draft is None:
                self.clear()
                console = Console(stderr=True)
                self._draft = Live(
                    console=console, transient=True, auto_refresh=False, redirect_stdout=False
                )
                self._draft.start()
            self._draft.update(Text(spelled_out(text), "dim"), refresh=True)

    def count(self, label: str, done: int, total: int) -> None:
        """A label that has no unit of its own is the name of a file that is being downloaded."""
        amount = f"{done / 1e6:.0f} of {total / 1e6:.0f} MB"
        if label in _UNITS:
            amount = f"{done} of {total} {_UNITS[label]}"
        self.show(label, done, total or None, amount)

    def say(self, text: str) -> None:
        self.clear()
        say(text)

    def clear(self) -> None:
        if self._live:
            self._live[0].stop()
            self._live = None
        if self._draft:
            self._draft.stop()
            self._draft = None
