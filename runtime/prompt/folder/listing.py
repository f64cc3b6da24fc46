"""The workspace in a prompt: its files by folder, and its tables."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from onbelay.runtime.prompt import prompts
from onbelay.tools.calling.budget import Budget
from onbelay.tools.tables.schema.catalogue import is_data
from onbelay.tools.tables.schema.outline import Line, joins
from onbelay.tools.text.display import plural, some

_MOST_FOLDERS = 200
_LONGEST_SERIES = 6
_NOT_TOLD = 1000  # names in one folder


def list_files(files: Sequence[str], budget: Budget) -> str:
    """The likeliest `files` come first. Every folder gives as many of its names as fit."""
    if not files:
        return prompts.NO_FILES
    folders = defaultdict(list)
    for name in files:
        folder, slash, base = name.rpartition("/")
        folders[folder + slash].append(base)
    shown = list(folders)[:_MOST_FOLDERS]

    def text(count: int, most: int) -> str:
        lines = [_folder_line(name, folders[name], most) for name in sorted(shown[:count])]
        rest = [f"and {plural(len(folders) - count, 'more folder')}"] * (len(folders) > count)
        return prompts.FILES.format(files="\n".join([*lines, *rest]))

    count = bisect_left(range(1, len(shown)), True, key=lambda n: not budget.fits(text(n + 1, 1)))
    sizes = range(1, min(max(map(len, folders.values())), _NOT_TOLD))
    most = bisect_left(sizes, True, key=lambda n: not budget.fits(text(count + 1, n + 1)))
    return text(count + 1, most + 1)


def _folder_line(folder: str, names: list[str], most: int) -> str:
    shown = _without_long_series(names[:_NOT_TOLD])[:most]
    more = f" and {len(names) - len(shown)} more" * (len(names) > len(shown))
    start = f"{_quoted(folder)}: " if folder else ""
    return f"{start}{', '.join(map(_quoted, sorted(shown)))}{more}"


def _without_long_series(names: list[str]) -> list[str]:
    """Of many names that differ only in their numbers, the first and the last stand for all."""
    series = defaultdict(list)
    for name in names:
        series[re.sub(r"\d+", "\0", name)].append(name)
    ends = (
        [one[0], min(one), max(one)] if one[_LONGEST_SERIES:] else one for one in series.values()
    )
    return list(dict.fromkeys(name for names in ends for name in names))


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False) if set(name) & set(' ,":') else name


def list_tables(lines: Sequence[Line], files: Sequence[str], budget: Budget) -> str:
    told = [_table_line(line) for line in lines]

    def text(count: int) -> str:
        return "\n".join([*told[:count], *joins(list(lines[:count]))])

    count = bisect_left(range(len(told)), True, key=lambda n: not budget.fits(text(n + 1)))
    tables = text(count)
    listed = {file for line in lines[:count] for table in line.tables for file in table.files}
    has_more = any(is_data(file) and file not in listed for file in files)
    return (prompts.TABLES.format(tables=tables) + prompts.MORE_TABLES * has_more) * bool(tables)


def _table_line(line: Line) -> str:
    files = list(dict.fromkeys(file for table in line.tables for file in table.files))
    rows = f"{plural(line.description.rows, 'row')} " if line.description.rows else ""
    return f"{line.text}: {rows}in {some(list(map(_quoted, files)), 4)}"
