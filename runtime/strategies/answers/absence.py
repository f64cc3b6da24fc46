"""Whether the tables have what a question asks about. Where not, a model takes another column."""

import json
from dataclasses import dataclass

from onbelay.runtime.context import Context
from onbelay.runtime.prompt.examples import COLUMN, MISSING, TO_FIND_COLUMN
from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.runtime.strategies.answers.sql import Query
from onbelay.tools.tables.reading.logs import MESSAGE, PATTERN
from onbelay.tools.text.display import some
from onbelay.tools.text.words import stems

_MOST_COLUMNS = 60


@dataclass(frozen=True)
class Subject:
    words: str
    column: str | None


def subject_of(context: Context, schema: Schema) -> Subject | None:
    """What the model says that the question is about, and the column for that."""
    columns = _columns(schema)
    if len(columns) > _MOST_COLUMNS:
        return None
    options = " | ".join(json.dumps(f" {name}") for name in [MISSING, *columns])
    asked = TO_FIND_COLUMN.format(columns=", ".join(columns), goal=context.task.goal)
    grammar = f'start: /[^:\\n]{{1,60}}/ ":" ({options})'
    said = context.client.ask(COLUMN, asked, grammar=grammar)
    if said is None:
        return None
    words, _, column = said.partition(": ")
    return Subject(words, column if column in columns else None)


def lacking_subject(context: Context, schema: Schema, query: Query, given: str) -> str | None:
    """For a query that gave rows: words of the goal for which a column only stands in.

    `given` are the documents and notes, which may explain the words.
    """
    asked = set(stems(context.task.goal))
    unexplained = asked.difference(stems(given), *map(schema.terms_in, schema.tables))
    columns = _columns(schema)
    unasked = any(asked.isdisjoint(stems(name)) for name in query.columns.intersection(columns))
    if not (unexplained and unasked) or any(table.is_a_log for table in schema.tables):
        return None
    subject = subject_of(context, schema)
    if subject is None or subject.column:
        return None
    names = " ".join([*columns, *(table.name.lower() for table in schema.tables)])
    words = stems(subject.words)
    is_near = any(word in names for word in words)  # as "form" is in "governmentform"
    return subject.words if unexplained.intersection(words) and not is_near else None


def no_column_for(words: str, schema: Schema) -> str:
    having = (f"{t.tables[0].label} has {some([*t.columns], 30)}." for t in schema.tables)
    return f"A column for {words} is missing. {' '.join(having)}"


def _columns(schema: Schema) -> list[str]:
    """A log's whole entry is no one value."""
    every = (
        name
        for table in schema.tables
        for name in [*table.columns, *table.inner_fields]
        if not (table.is_a_log and name in (MESSAGE, PATTERN))
    )
    return list(dict.fromkeys(every))
