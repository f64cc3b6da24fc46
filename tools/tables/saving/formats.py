"""Rows in the formats other than CSV."""

import html
import io
import json
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from onbelay.tools.tables.cells import format_exact, is_amount
from onbelay.tools.tables.querying.answer import Cell
from onbelay.tools.tables.values.numbers import Numbers
from onbelay.tools.text.display import spelled_out

Rows = Sequence[Sequence[Cell]]


def _convert_cell(cell: Cell) -> Any:
    """An amount with a currency stays text, as a bare number would lose it."""
    if is_amount(cell.value) and not (cell.unit or Numbers([cell.saved]).signs):
        return cell.value if isinstance(cell.value, int) else float(format_exact(cell.value))
    return cell.value if isinstance(cell.value, bool | list | dict | None) else cell.saved


def _texts(rows: Rows) -> list[list[str]]:
    return [[cell.saved for cell in row] for row in rows]


def _make_records(names: Sequence[str], rows: Rows) -> list[dict[str, Any]]:
    return [dict(zip(names, map(_convert_cell, row), strict=True)) for row in rows]


def _format_json(names: Sequence[str], rows: Rows) -> str:
    return json.dumps(_make_records(names, rows), ensure_ascii=False, indent=2, default=str) + "\n"


def _format_json_lines(names: Sequence[str], rows: Rows) -> str:
    lines = (json.dumps(one, ensure_ascii=False, default=str) for one in _make_records(names, rows))
    return "".join(f"{line}\n" for line in lines)


def _format_markdown(names: Sequence[str], rows: Rows) -> str:
    def line(texts: Sequence[str]) -> str:
        plain = (
            " ".join(text.split()).replace("<", "&lt;").replace("![", "!\\[") for text in texts
        )
        return "| " + " | ".join(text.replace("|", "\\|") for text in plain) + " |\n"

    return "".join(map(line, [names, ["---"] * len(names), *_texts(rows)]))


def _format_html(names: Sequence[str], rows: Rows) -> str:
    def line(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>\n"

    body = "".join(line("td", texts) for texts in _texts(rows))
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<table>\n{line("th", names)}{body}</table>\n'


def _format_lines(names: Sequence[str], rows: Rows) -> str:
    """One column is a bare list."""
    lines = [names] if names[1:] else []
    return "".join("\t".join(line) + "\n" for line in [*lines, *_texts(rows)])


def _format_workbook(names: Sequence[str], rows: Rows) -> bytes:
    import openpyxl

    def stored(cell: Cell) -> Any:
        if isinstance(cell.value, date) and cell.zone is None:  # a workbook's times have none
            return cell.value
        value = _convert_cell(cell)
        return spelled_out(str(value)) if isinstance(value, str | list | dict) else value

    book = openpyxl.Workbook()
    page = book.worksheets[0]
    for row in [[Cell(name) for name in names], *rows]:
        page.append([stored(cell) for cell in row])
    for cell in (cell for row in page.iter_rows() for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS: dict[str, Callable[[Sequence[str], Rows], str | bytes]] = {
    ".json": _format_json,
    ".jsonl": _format_json_lines,
    ".md": _format_markdown,
    ".html": _format_html,
    ".txt": _format_lines,
    ".xlsx": _format_workbook,
}
