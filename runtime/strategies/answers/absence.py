"""Whether the tables have what a question asks about. Where not, a model takes another column."""

from sqlglot import exp

from onbelay.runtime.context import Context
from onbelay.runtime.prompt.examples import COLUMN, MISSING, TO_FIND_COLUMN
from onbelay.runtime.prompt.forms import one_of
from onbelay.runtime.strategies.answers.query import NothingFound
from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.runtime.strategies.answers.sql import Query
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.text.display import some
from onbelay.tools.text.words import stems

_MOST_COLUMNS = 60


def check_subject(context: Context, schema: Schema, query: Query, given: str) -> str | None:
    """A doubt, if the query works out from several columns what none of them holds.

    `given` are the documents and notes, which may explain the goal's words.

    Raises:
        NothingFound: One column only stands in for what the goal asks about.
    """
    asked, columns = set(stems(context.task.goal)), _columns(schema)
    unexplained = asked.difference(stems(given), *map(schema.terms_in, schema.tables))
    used = (c for c in query.find_all(exp.Column) if not c.find_ancestor(exp.Where, exp.Join))
    unasked = [c for c in used if key(c.name) in columns and asked.isdisjoint(stems(key(c.name)))]
    if not (unexplained and unasked) or any(table.is_a_log for table in schema.tables):
        return None
    words = _missing_subject(context, columns)
    names = " ".join([*columns, *(table.name.lower() for table in schema.tables)])
    is_near = any(word in names for word in stems(words))  # as "form" is in "governmentform"
    if unexplained.isdisjoint(stems(words)) or is_near:
        return None
    steps = query.find_all(exp.Add, exp.Sub, exp.Mul, exp.Div)
    if any(len({one.name for one in step.find_all(exp.Column)}) > 1 for step in steps):
        return f"No column has {words}, so it was worked out from others."
    having = (f"{t.tables[0].label} has {some([*t.columns], 30)}." for t in schema.tables)
    raise NothingFound(f"A column for {words} is missing. {' '.join(having)}")


def _missing_subject(context: Context, columns: list[str]) -> str:
    """What the model says that the question is about, if it finds no column for that."""
    if len(columns) > _MOST_COLUMNS:
        return ""
    asked = TO_FIND_COLUMN.format(columns=", ".join(columns), goal=context.task.goal)
    options = one_of(f" {name}" for name in [MISSING, *columns])
    said = context.client.ask(COLUMN, asked, grammar=f'start: /[^:\\n]{{1,60}}/ ":" ({options})')
    words, _, column = (said or "").partition(": ")
    return "" if column in columns else words


def _columns(schema: Schema) -> list[str]:
    every = (name for table in schema.tables for name in [*table.columns, *table.inner_fields])
    return list(dict.fromkeys(every))
