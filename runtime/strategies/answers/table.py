"""A question to tables: the answer from a query's rows, or a new file of them."""

from collections.abc import Generator
from unicodedata import category

from onbelay.runtime.actions import Action, FinalAnswer, GiveUp
from onbelay.runtime.checks.actions import unsupported
from onbelay.runtime.checks.report import with_every_unit
from onbelay.runtime.context import Context
from onbelay.runtime.journal.events import Evidence
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.query import Querying
from onbelay.runtime.strategies.answers.quotes import as_evidence, closest_quote, sources_in
from onbelay.runtime.strategies.answers.reading import sentence_for
from onbelay.runtime.strategies.answers.rows import Rows
from onbelay.runtime.strategies.answers.sql import Query, rows_behind, with_ties
from onbelay.runtime.strategies.steps import Steps, ToGeneralLoop, call, made
from onbelay.tools.text.words import plain_words

_MOST_TOLD = 6  # rows


def queried(context: Context, run: RunState, file: RankedFile) -> Steps:
    """Returns if no query gives rows, and a document may still have the answer."""
    querying = Querying(context, file, context.effort)
    if (rows := (yield from querying.rows(prompts.SQL))) is None:
        has_a_lead = any(f.score and not f.is_data and f is not file for f in context.ranking.files)
        if querying.absence and file.is_data and not has_a_lead:
            yield GiveUp(reason=querying.absence)
        return
    if context.task.output:
        raise ToGeneralLoop  # which has the rows, and gives them their type
    doubts = querying.doubts(rows)
    if not querying.schema.tables[0].is_a_log:  # whose order settles a tie in time
        rows = yield from _with_ties(context, rows)
    answer, sql = _told(context, run, rows, querying.lines_about(rows)), rows.query.sql
    quotes = closest_quote(sql, context.task.goal, sources_in(context, querying.documents))
    context.checks += [as_evidence(context, quote) for quote in quotes]
    context.checks.append(Evidence(kind="query", source=sql, text=rows.page))
    if behind := rows_behind(sql):
        for shown in (yield from made(context, [call("query_database", sql=behind)])):
            if shown.succeeded:
                context.checks.append(Evidence(kind="rows", source=behind, text=shown.text))
    context.conclude("two queries, written in different ways, agree", doubts)
    yield answer


def _with_ties(context: Context, rows: Rows) -> Generator[Action, list[Attempt], Rows]:
    """Of several that share the top place, LIMIT would pick one by chance."""
    if sql := with_ties(rows.query.sql):
        for attempt in (yield from made(context, [call("query_database", sql=sql)])):
            tied = Rows(Query(sql), context.whole_result(attempt), attempt.text)
            if attempt.succeeded and len(set(map(tuple, tied.rows))) > len(rows.rows):
                return tied
    return rows


def exported(context: Context, file: RankedFile, path: str) -> Steps:
    """The rows go from the query to the file, without passing through the model."""
    querying = Querying(context, file, context.effort)
    if rows := (yield from querying.rows(prompts.SQL_TO_SAVE, path)):
        context.passed("the rows went from the query to the file")
        sql = rows.query.sql
        # Files that are read as one table get a column with their names, which nobody asked for.
        is_own = any("file" in table.columns for table in querying.schema.tables)
        if rows.table.partition("\n")[0].endswith(",file") and not is_own:
            sql = sql if "file" in plain_words(sql) else f"SELECT * EXCLUDE (file) FROM ({sql})"
        shape = None if querying.has_one_shape else "The queries gave different columns."
        context.conclude("a second query gave the same rows", [*querying.doubts(rows), shape])
        yield from made(context, [call("save_query", sql=sql, path=path)])


def figures(context: Context, file: RankedFile) -> Generator[Action, list[Attempt], str]:
    """What a text needs from the table, as a query and its result."""
    rows = yield from Querying(context, file, "low").rows(prompts.SQL_FOR_TEXT)
    return _with_its_query(rows) if rows else ""


def _with_its_query(rows: Rows) -> str:
    return prompts.QUERIED.format(sql=rows.query.sql, rows=rows.page)


def _told(context: Context, run: RunState, rows: Rows, lines: list[str]) -> FinalAnswer:
    """In the model's words, if they have the result and no other figure. Otherwise the rows."""
    answer = FinalAnswer(answer=context.box.policy.filter_answer(rows.shown))
    # In a sentence, a model may pair the names and the figures of several rows wrongly.
    if rows.rows[_MOST_TOLD:] or (rows.rows[1:] and rows.rows[0][1:]):
        return answer
    said = sentence_for(context, "\n\n".join([_with_its_query(rows), *lines[:_MOST_TOLD]]))
    known = f"{context.task.goal} {run.results_text()}"
    said = "".join(c for c in said if category(c) != "Sc" or c in known)  # a guessed currency
    if not (lines or rows.is_told_by(said)) or unsupported(said, run, context):
        return answer
    return with_every_unit(FinalAnswer(answer=said), run, context)
