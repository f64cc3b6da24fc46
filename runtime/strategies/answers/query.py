"""A query for a goal, written in two ways.

It is asked for as plain SQL. Inside a JSON string, a small model cannot settle on how to end, and
adds conditions instead.
"""

from collections.abc import Sequence

from onbelay.runtime.checks.faults import Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.prompt.querying import QUERY
from onbelay.runtime.strategies.answers.query_checks import (
    check_query,
    check_use_of_goal,
    drops_a_condition,
    find_missing_value,
)
from onbelay.runtime.strategies.answers.rows import Rows
from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.runtime.strategies.answers.sql import translate
from onbelay.runtime.strategies.pipeline import Candidate, Vote, propose
from onbelay.runtime.strategies.sources import read_files, short_files, show_notes, show_results
from onbelay.runtime.strategies.steps import Failed, Work, call, make_call
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.text.words import has_digits, stems

_FENCE = "```sql\n"
_REST = r"([^;`]|'[^'`\n]*')+(;\n|```)"  # a value may hold a semicolon
FORMS = (
    Form(200, f"{_FENCE}(SELECT|WITH){_REST}"),
    Form(350, rf"{prompts.SQL_PLAN}[^\n]+\n\n{_FENCE}(SELECT|WITH){_REST}", prompt=QUERY),
    Form(300, f"{_FENCE}WITH{_REST}"),
)
_DOCUMENT_ROOM = 900  # characters


class NothingFound(Failed):
    """The tables do not have what the goal asks for."""


def read_documents(context: Context, schema: Schema) -> Work[list[Attempt]]:
    """Those that may give a rate or a limit: short ones whole, and passages of a long one."""
    known, first = set().union(*map(schema.terms_in, schema.tables)), schema.tables[0]
    columns = {*stems(" ".join(first.columns)), *stems(first.name.replace("_", " "))}
    shown = {name for table in schema.tables for one in table.tables for name in one.files}

    def bears_on_it(file: RankedFile) -> bool:
        links = columns.intersection(stems(file.text or "") if file.is_short else ())
        is_telling = file.terms - known and (has_digits(file.text or "") or file.name_terms)
        return bool(is_telling) or len(file.terms | links) > 1

    others = (f for f in context.ranking.files if f.text and not f.is_data and f.name not in shown)
    meant = context.task.interpretation.files
    near = [file for file in others if file.name in meant or bears_on_it(file)]
    short = short_files(context, near, _DOCUMENT_ROOM)[: context.client.profile.scale(2)]
    long = [file.name for file in near[:1] if file not in short]
    searches = (call("search_files", query=context.task.goal, path=name) for name in long)
    return (yield from read_files(context, short, *searches))


def write_query(
    context: Context,
    schema: Schema,
    documents: Sequence[Attempt],
    request: str,
    forms: Sequence[Form] = FORMS,
) -> Work[Vote[Rows]]:
    """Raises Failed if no query gives rows, and NothingFound if that is the tables' doing."""
    goal, given = context.task.goal, show_results(documents)
    notes = show_notes(context) + (prompts.SQL_WITH.format(text=given) if given else "")
    empty: dict[str, str] = {}
    hide = context.box.policy.filter_result  # the checks quote the tables' own values

    def verify(reply: str) -> Work[Candidate[Rows]]:
        lines = reply.rpartition(_FENCE)[2].strip("`;\n ").split("\n")
        query = translate(("\n" if "--" in reply else " ").join(map(str.strip, lines)), schema)
        if empty and drops_a_condition(query.sql, empty, goal):
            raise Rejection(next(iter(empty.values())))
        if fault := find_missing_value(query, schema):
            empty[query.sql] = hide(fault)
            raise Rejection(empty[query.sql])
        concerns = [Concern(hide(c.text), hide(c.hint)) for c in check_query(query, schema)]
        ran = yield from make_call(context, "query_database", sql=query.sql)
        if ran.text.startswith(NO_ROWS):
            empty[query.sql] = ran.text
        if not ran.succeeded or query.sql in empty:
            hints = " ".join(concern.hint for concern in concerns).strip()
            raise Rejection(hints or prompts.SQL_AGAIN.format(error=ran.text))
        rows = Rows(query, context.whole_result(ran), ran.text)
        if rows.are_bare_numbers and request == prompts.SQL.format(goal=goal):
            hint = prompts.BARE_NUMBERS.format(count=len(rows.rows))
            concerns.append(Concern("The query gives several numbers, and no total.", hint))
        return Candidate(
            rows, [*concerns, *check_use_of_goal(rows, schema, goal, notes, documents)]
        )

    question = f"{schema.text}\n\n{notes}{request}"
    try:
        return (
            yield from propose(
                context, prompts.SQL_SYSTEM, question, forms, verify, Rows.agrees_with
            )
        )
    except Failed:
        for sql, fault in empty.items():
            raise NothingFound(f"Nothing was found by {sql}\n{fault}") from None
        raise
