"""A question to tables, as SQL, asked in the plain form that models are trained on.

Inside a JSON string, a small model cannot settle on how to end, and adds conditions instead.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from onbelay.runtime.actions import Action, FinalAnswer
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.actions import unsupported
from onbelay.runtime.checks.agreement import Poll
from onbelay.runtime.checks.answers import with_every_unit
from onbelay.runtime.context import Context
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.queries import Query, mended, rows_behind
from onbelay.runtime.strategies.answers.quotes import as_evidence, closest_quote, sources_in
from onbelay.runtime.strategies.answers.reading import sentence_for
from onbelay.runtime.strategies.answers.results import Rows
from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.runtime.strategies.strategy import Steps, call, labelled, made, reads, told, within
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.tables.sql import fuller
from onbelay.tools.text import plain_words, some, stems

_FENCE = "```sql\n"
_QUERY = _FENCE + r"(SELECT|WITH)[^;`]+(;\n|```)"
_FORMS = (
    Form(200, _QUERY),
    Form(350, rf"{prompts.SQL_PLAN}[^\n]+\n\n{_QUERY}"),
    Form(300, _FENCE + r"WITH[^;`]+(;\n|```)"),
)
_DOCUMENT_ROOM = 900  # characters
_MOST_TOLD = 6  # rows
Finding = Generator[Action, list[Attempt], "Found"]


@dataclass(frozen=True)
class Found:
    poll: Poll[Rows]
    schema: Schema
    documents: Sequence[Attempt]
    """What the queries were written with."""

    @property
    def rows(self) -> Rows | None:
        return max(self.poll.majority, key=lambda one: not one.query.doubts, default=None)


def queried(context: Context, run: RunState, file: RankedFile) -> Steps:
    found = yield from _found(context, file, Poll(context.effort, Rows.agrees_with))
    if (rows := found.rows) is None:
        return
    answer = _told(context, run, found, rows)
    quotes = closest_quote(rows.query.sql, context.task.goal, sources_in(context, found.documents))
    context.checks += [as_evidence(context, quote) for quote in quotes]
    context.checks.append(Evidence(kind="query", source=rows.query.sql, text=rows.attempt.text))
    if sql := rows_behind(rows.query.sql):
        for shown in (yield from made(context, [call("query_database", sql=sql)])):
            if shown.succeeded:
                context.checks.append(Evidence(kind="rows", source=sql, text=shown.text))
    doubts = [found.poll.doubt("queries"), *rows.query.doubts, *_left_out(context, found, rows)]
    context.conclude("two queries that were written in different ways agree", doubts)
    yield answer


def exported(context: Context, file: RankedFile, path: str) -> Steps:
    """The rows go from the query to the file, without passing through the model."""
    poll = Poll(context.effort, Rows.agrees_with)
    found = yield from _found(context, file, poll, prompts.SQL_TO_SAVE, path)
    if rows := found.rows:
        context.passed("the rows went from the query to the file")
        sql = rows.query.sql
        # Files that are read as one table get a column with their names, which nobody asked for.
        is_own = any("file" in table.columns for table in found.schema.tables)
        if rows.table.partition("\n")[0].endswith(",file") and not is_own:
            sql = sql if "file" in plain_words(sql) else f"SELECT * EXCLUDE (file) FROM ({sql})"
        yield from made(context, [call("save_query", sql=sql, path=path)])


def figures(context: Context, file: RankedFile) -> Generator[Action, list[Attempt], str]:
    """What a text needs from the table, as a query and its result."""
    found = yield from _found(context, file, Poll("low", Rows.agrees_with), prompts.SQL_FOR_TEXT)
    return _with_its_query(found.rows) if found.rows else ""


def _with_its_query(rows: Rows) -> str:
    return prompts.QUERIED.format(sql=rows.query.sql, rows=rows.attempt.text)


def _told(context: Context, run: RunState, found: Found, rows: Rows) -> FinalAnswer:
    """In the model's words, if they have the result and no other figure. Otherwise the rows."""
    stored = rows.attempt.outcome and rows.attempt.outcome.stored_as
    whole = context.dependencies.results.fetch(stored) if stored else rows.attempt.text
    answer = FinalAnswer(answer=context.box.policy.filter_answer(whole))
    if rows.rows[_MOST_TOLD:] and not context.task.output:
        return answer
    said = sentence_for(context, _with_its_query(rows))
    if not rows.is_told_by(said) or unsupported(said, run, context):
        return answer
    return with_every_unit(FinalAnswer(answer=said), run, context)


def _left_out(context: Context, found: Found, rows: Rows) -> Iterator[str]:
    """What the goal or a document gives, and the query does not use."""
    goal, sql = context.task.goal, rows.query.sql
    for name in context.task.intent.named:
        goal = goal.replace(name, "")
    used = f"{sql} {rows.table} {' '.join(t.file for s in found.schema.tables for t in s.tables)}"
    words = set(plain_words(used))
    values = [v for v in found.schema.named_values if not words.issuperset(plain_words(v))]
    if unused := [*claims.new_figures(goal, used), *values]:
        yield f"The query does not use {some(list(dict.fromkeys(unused)))}."
    if made_up := _made_up(context, found, sql):
        yield f"Nothing gives the figure {some(made_up)} in the query."
    given = claims.new_figures(labelled(found.documents), "")
    if given and claims.new_figures(labelled(found.documents), sql) == given:
        names = [read.call.input["path"] for read in found.documents]
        yield f"The query uses no figure from {some(names)}, which may bear on it."


def _made_up(context: Context, found: Found, sql: str) -> list[str]:
    """Figures that a row is compared with or multiplied by, and that have no source."""
    numbers = " ".join(re.findall(r"[<>=*] ?(\d[\d.]*)", sql))
    sources = f"{context.task.goal} {told(context)} {labelled(found.documents)} 0 1 100"
    return claims.figures(numbers, sources, sources, 0)


def _found(
    context: Context, file: RankedFile, poll: Poll[Rows], prompt: str = prompts.SQL, path: str = ""
) -> Finding:
    """Each attempt's rows. If none gives any, the first is written again with its fault."""
    schema = Schema(context, file)
    documents = yield from _documents(context, schema)
    notes = prompts.SQL_WITH.format(text=labelled(documents)) if documents else ""
    given = {"notes": told(context) + notes, "goal": context.task.goal, "path": path}
    turns = [prompt.format(tables=schema.text, **given)]
    failed: list[tuple[Query, str]] = []
    for forms in poll.rounds(_FORMS):
        failed += yield from _run(context, _written(context, schema, turns, forms), poll)
    if failed and not poll.results:
        query, fault = failed[0]
        turns += [f"{_FENCE}{query.sql};\n```", prompts.SQL_AGAIN.format(error=fault)]
        again = _written(context, schema, turns, _FORMS[:1])
        kept = (
            _conditions(query.sql, context.task.goal) if query.fault or NO_ROWS in fault else set()
        )
        # A query that finds rows by dropping the condition is no answer.
        yield from _run(context, [q for q in again if kept <= set(plain_words(q.sql))], poll)
    return Found(poll, schema, documents)


def _conditions(sql: str, goal: str) -> set[str]:
    """The goal's words that the query has as values."""
    values = plain_words(" ".join(re.findall(r"'[^']*'|\b\d+\b", sql)))
    return set(values).intersection(plain_words(goal))


def _written(
    context: Context, schema: Schema, turns: Sequence[str], forms: Sequence[Form]
) -> list[Query]:
    replies = context.client.attempts(FewShot(context.system(prompts.SQL_SYSTEM)), turns, forms)
    queries = []
    for text in (reply.rpartition(_FENCE)[2].strip("`;\n ") for reply in replies if reply):
        lines = (line.strip() for line in text.split("\n"))
        queries.append(mended(fuller(("\n" if "--" in text else " ").join(lines)), schema))
    return queries


def _run(
    context: Context, queries: Sequence[Query], poll: Poll[Rows]
) -> Generator[Action, list[Attempt], list[tuple[Query, str]]]:
    """Adds those that give rows to the poll, and returns the others with their faults."""
    texts = list(dict.fromkeys(query.sql for query in queries if not query.fault))
    attempts = yield from made(context, [call("query_database", sql=sql) for sql in texts])
    by_sql, failed = dict(zip(texts, attempts, strict=False)), []
    for query in queries:
        attempt = by_sql.get(query.sql)
        if attempt and attempt.succeeded and not attempt.text.startswith(NO_ROWS):
            poll.results.append(Rows(query, attempt))
        elif fault := query.fault or (attempt and attempt.text):
            failed.append((query, fault))
    return failed


def _documents(context: Context, schema: Schema) -> Generator[Action, list[Attempt], list[Attempt]]:
    """Those that may give a rate or a limit: short ones whole, and of a long one its passages."""
    known = set().union(*map(schema.terms_in, schema.tables))
    columns = {stem for table in schema.tables[:1] for stem in stems(" ".join(table.columns))}
    shown = {name for table in schema.tables for one in table.tables for name in one.files}

    def bears_on_it(other: RankedFile) -> bool:
        links = other.terms | columns.intersection(
            stems(other.text or "") if other.is_short else ()
        )
        return bool(other.terms - known) or len(links) > 1

    texts = (f for f in context.ranking.files if f.text and not f.is_data and f.name not in shown)
    near = list(filter(bears_on_it, texts))
    short = within(near, _DOCUMENT_ROOM)[:2]
    long = [other for other in near[:1] if other not in short]
    searches = [call("search_files", query=context.task.goal, path=other.name) for other in long]
    attempts = yield from made(context, [*reads(short), *searches])
    return [attempt for attempt in attempts if attempt.succeeded]
