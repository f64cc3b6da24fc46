"""An answer on a terminal, with its tables drawn."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from onbelay.runtime.cli.terminal import emit, real_stdout
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.traces.answers import split_answer
from onbelay.tools.tables.values.numbers import is_number
from onbelay.tools.text.display import spelled_out


def emit_answer(answer: str, run: RunState) -> None:
    """A program that reads it gets it as it is, and so does the report of a change."""
    is_plain = run.changed() or not real_stdout().isatty()
    for block in [answer] if is_plain else split_answer(answer, run):
        if isinstance(block, str):
            emit(block)
        else:
            Console(file=real_stdout()).print(_draw(*block))


def _draw(header: list[str], *rows: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for place, name in enumerate(header):
        are_numbers = all(is_number(row[place]) for row in rows if row[place])
        heading = Text(spelled_out(name))
        table.add_column(heading, justify="right" if are_numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(spelled_out(cell)) for cell in row))
    return table
