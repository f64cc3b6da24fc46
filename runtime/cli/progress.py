"""Progress on stderr: a live bar on a terminal, and a line now and then anywhere else."""

import sys
import time
from typing import TYPE_CHECKING, Self

from onbelay.models.catalogue.store import Reporter
from onbelay.runtime.cli.terminal import say
from onbelay.tools.text.display import spelled_out

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_QUIET_SECONDS = 10.0
_UNITS = {
    "converting": "tensors",
    "quantising": "model",
    "indexing": "passages",
    "documents": "files",
    "filling": "rows",
}


class Meter:
    """At the end of a `with` block, what it shows is cleared."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._last_line = time.monotonic() - _QUIET_SECONDS + 2
        self.reporter = Reporter(self.say, self.count)
        self._content: RenderableType = ""
        self.since: float | None = None
        """When the work began, if the time since then is to be shown."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.since = None
        self.clear()

    def show(self, label: str, done: int, total: int | None, amount: str) -> None:
        if not sys.stderr.isatty():
            if time.monotonic() - self._last_line > _QUIET_SECONDS:
                self._last_line = time.monotonic()
                say(f"   {label}: {amount}")
            return
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row, name = Table.grid(padding=(0, 1)), Text(f"   {spelled_out(label)}", no_wrap=True)
        row.add_row(name, ProgressBar(total, done, width=40), Text(amount, no_wrap=True))
        self._display(row, at_once=False)

    def show_draft(self, text: str) -> None:
        """Text that is still growing, and may be taken back."""
        if sys.stderr.isatty():
            from rich.text import Text

            self._display(Text(spelled_out(text), "dim"), at_once=True)

    def show_time(self) -> None:
        """Alone, until there is more to show."""
        if sys.stderr.isatty():
            self._display("", at_once=False)

    def _draw(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        if self.since is None:
            return self._content
        clock = Text(f"   {time.monotonic() - self.since:.0f} s", "dim")
        return Group(self._content, clock) if self._content else clock

    def _display(self, content: "RenderableType", at_once: bool) -> None:
        from rich.console import Console
        from rich.live import Live

        self._content = content
        if self._live is None:
            self._live = Live(
                get_renderable=self._draw,
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,  # drawing competes with the model for the cores
                redirect_stdout=False,
            )
            self._live.start(refresh=True)
        elif at_once:
            self._live.refresh()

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
            self._live.stop()
            self._live = None


meter = Meter()
"""A process has one stderr, so it has one meter."""
