"""A question to tables, as SQL, asked in the plain form that models are trained on.

Inside a JSON string, a small model cannot settle on how to end, and adds conditions instead.
"""

from collections.abc import Generator

from onbelay.runtime.actions import Action
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.passages import answer_from
from onbelay.runtime.strategies.strategy import Steps, call, labelled, made, reads, told, within
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.tables.catalogue import key
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import Column
from onbelay.tools.tables.grids import quoted
from onbelay.tools.tables.outline import MOST_COLUMNS, Line, column_name
from onbelay.tools.tables.sql import fuller
from onbelay.tools.text import one_line, plain_words, stems

_FENCE = "```sql\n"
_QUERY = _FENCE + r"(SELECT|WITH)[^;`]+(;\n|```)"
_MOST_TOKENS = 200
_MOST_QUERIES = 2
_MOST_TABLES = 5
_MOST_VALUES = 8
_DOCUMENT_ROOM = 700  # characters
_TYPES = {"VARCHAR": "TEXT", "BIGINT": "INT", "": "TEXT"}


def queried(context: Context, run: RunState, file: RankedFile) -> Steps:
    attempt, notes = yield from _tried(context, file)
    if attempt:
        rows = prompts.QUERIED.format(sql=attempt.call.input["sql"], rows=attempt.text)
        yield from answer_from(context, run, notes + rows, attempt.text.partition("\n[")[0])


def exported(context: Context, file: RankedFile, path: str) -> Steps:
    """The rows go from the query to the file, without passing through the model."""
    if attempt := (yield from _tried(context, file, prompts.SQL_TO_SAVE, path))[0]:
        context.passed("the rows went from the query to the file")
        sql = attempt.call.input["sql"]
        # Files that are read as one table get a column with their names, which nobody asked for.
        own = {key(column.name) for line in file.tables for column in line.description.columns}
        if attempt.text.partition("\n")[0].endswith(",file") and "file" not in {
            *own,
            *plain_words(sql),
        }:
            sql = f"SELECT * EXCLUDE (file) FROM ({sql})"
        yield from made(context, [call("save_query", sql=sql, path=path)])


def figures(context: Context, file: RankedFile) -> Generator[Action, list[Attempt], str]:
    """What a text needs from the table, as a query and its result."""
    attempt, _ = yield from _tried(context, file, prompts.SQL_FOR_TEXT)
    return (
        prompts.QUERIED.format(sql=attempt.call.input["sql"], rows=attempt.text) if attempt else ""
    )


def _tried(
    context: Context, file: RankedFile, prompt: str = prompts.SQL, path: str = ""
) -> Generator[Action, list[Attempt], tuple[Attempt | None, str]]:
    """A query that gave rows, and the documents that it was written with."""
    goal, ranking = context.task.goal, context.ranking
    columns = {
        stem for line in file.tables for c in line.description.columns for stem in stems(c.name)
    }
    near = (
        other
        for other in ranking.files
        if other.is_short and not other.is_data and other is not file
        if other.score or len(columns.intersection(stems(other.text or ""))) > 1
    )
    documents = labelled((yield from made(context, reads(within(near, _DOCUMENT_ROOM)[:2]))))
    notes = f"{documents}\n\n" if documents else ""
    tables = "\n".join(_definition(line, context) for line in _tables(context, file))
    turns = [
        prompt.format(
            tables=context.box.policy.filter_result(tables),
            notes=told(context) + (prompts.SQL_WITH.format(text=documents) if documents else ""),
            goal=goal,
            path=path,
        )
    ]
    filters: set[str] = set()
    for _ in range(_MOST_QUERIES):
        if (sql := _query(context, turns)) is None or not filters <= set(plain_words(sql)):
            break
        for attempt in (yield from made(context, [call("query_database", sql=sql)])):
            if attempt.succeeded and not attempt.text.startswith(NO_ROWS):
                return attempt, notes
            if attempt.succeeded:  # a query that finds rows by dropping the condition is no answer
                filters = {word for word in plain_words(goal) if word.isdigit()} & {
                    *plain_words(sql)
                }
            turns += [f"{_FENCE}{sql};\n```", prompts.SQL_AGAIN.format(error=attempt.text)]
        if not turns[1:]:
            break
    return None, notes


def _query(context: Context, turns: list[str]) -> str | None:
    system = context.system(prompts.SQL_SYSTEM)
    reply = context.client.say(system, turns, _MOST_TOKENS, pattern=_QUERY)
    text = "" if reply is None or reply.cut else str(reply.value)
    lines = (line.strip() for line in text.removeprefix(_FENCE).strip("`;\n ").split("\n"))
    return fuller(("\n" if "--" in text else " ").join(lines)) or None


def _tables(context: Context, file: RankedFile) -> list[Line]:
    """The file's own, those that the goal's words point to, and those that join to them."""

    def names(line: Line) -> set[str]:
        return {key(column.name) for column in line.description.columns} | {f"{line.name[:-1]}_id"}

    lines = list(file.tables)
    for other in context.ranking.files:
        for line in other.tables if other.is_data else ():
            if line not in lines and (
                other.score or any(names(line) & names(o) for o in file.tables)
            ):
                lines.append(line)
    return lines[: max(_MOST_TABLES, len(file.tables))]


def _definition(line: Line, context: Context) -> str:
    wanted = set(stems(context.task.goal))

    def name(plain: str) -> str:
        return plain if plain.isascii() or plain[0] == '"' else quoted(plain)

    def values(column: Column) -> str:
        repeats = len(column.values) * 2 <= (line.description.rows or 0)
        named = [value for value in column.values if wanted.intersection(stems(value))]
        if repeats and 0 < len(column.values) <= _MOST_VALUES:
            return f" CHECK IN ({', '.join(map(literal, dict.fromkeys([*named, *column.values])))})"
        if column.low:
            return f" /* {column.low} to {column.high} */"
        return f" /* such as {', '.join(map(literal, named[:3]))} */" if named else ""

    columns = (
        f"  {name(column_name(column, line.description))} "
        f"{_TYPES.get(column.type, column.type)}{values(column)}"
        for column in line.description.columns[:MOST_COLUMNS]
    )
    body = ",\n".join(columns)
    return f"CREATE TABLE {name(line.name)} (\n{body}\n);{_closest_row(line, context)}"


def _closest_row(line: Line, context: Context) -> str:
    """It shows in which column a word of the goal stands, and how it is spelled there."""
    ranking = context.ranking
    file = next((f for f in ranking.files if line in f.tables and f.text), None)
    if file is None or file.suffix == ".json" or not (rows := (file.text or "").split("\n")[1:]):
        return ""
    scores = ranking.line_scores(rows)
    known = {stem for c in line.description.columns for v in c.values for stem in stems(v)}
    is_new = file.terms - known - set(line.stems) or not file.is_data
    row = rows[scores.index(max(scores))]
    return f"\n-- One row: {one_line(row, 160)}" if is_new and row.strip() else ""
