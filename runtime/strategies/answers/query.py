"""Having the model write queries for one goal, until code can choose among their results.

They are asked for as plain SQL. Inside a JSON string, a small model cannot settle on how to end,
and adds conditions instead.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from onbelay.runtime.actions import Action
from onbelay.runtime.aids import Effort
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.agreement import Poll
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.answers.absence import lacking_subject, no_column_for, subject_of
from onbelay.runtime.strategies.answers.rows import Rows
from onbelay.runtime.strategies.answers.schema import Schema
from onbelay.runtime.strategies.answers.sql import Query, mended, with_column
from onbelay.runtime.strategies.steps import call, labelled, made, reads, told, within
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.querying.sql import fuller
from onbelay.tools.text.display import some
from onbelay.tools.text.words import plain_words, stems

_FENCE = "```sql\n"
_QUERY = _FENCE + r"(SELECT|WITH)[^;`]+(;\n|```)"
_FORMS = (
    Form(200, _QUERY),
    Form(350, rf"{prompts.SQL_PLAN}[^\n]+\n\n{_QUERY}"),
    Form(300, _FENCE + r"WITH[^;`]+(;\n|```)"),
)
_NO_SUCH_COLUMN = re.compile(r'Referenced column "(.+?)" not found')
_CLOCK = re.compile(r"(?<![\d:])(?!00:00|23:59)\d\d:\d\d")
_DOCUMENT_ROOM = 900  # characters
_MONTHS = 12
Calls = Generator[Action, list[Attempt], None]


class Querying:
    def __init__(self, context: Context, file: RankedFile, effort: Effort) -> None:
        self._context, self._goal = context, context.task.goal
        self.schema = Schema(context, file)
        self.documents: list[Attempt] = []
        """What the queries were written with."""
        self.absence: str | None = None
        """If no query gave rows, what the tables lack."""
        self._poll = Poll(effort, Rows.agrees_with)
        self._failed: list[tuple[Query, str]] = []
        self._path = ""
        self._worked_out: str | None = None

    def rows(self, prompt: str, path: str = "") -> Generator[Action, list[Attempt], Rows | None]:
        self._path = path
        yield from self._read_documents()
        notes = prompts.SQL_WITH.format(text=labelled(self.documents)) if self.documents else ""
        if self._deciding:
            notes += prompts.SQL_DEPENDS.format(columns=some(self._deciding))
        notes = told(self._context) + notes
        question = prompt.format(tables=self.schema.text, notes=notes, goal=self._goal, path=path)
        for forms in self._poll.rounds(_FORMS):
            yield from self._run(self._written([question], forms))
        if self._failed and not self._poll.results:
            yield from self._mend(question)
        best = self._best
        if best and best.are_bare_numbers and prompt == prompts.SQL:
            hint = prompts.BARE_NUMBERS.format(count=len(best.rows))
            before = len(self._poll.results)
            yield from self._run(self._written(_again(question, best.query, hint), _FORMS[:1]))
            best = [best, *self._poll.results[before:]][-1]
        return self._without_a_stand_in(best, notes) if best and prompt == prompts.SQL else best

    @cached_property
    def _lines_with_figures(self) -> str:
        lines = (line for read in self.documents for line in read.text.split("\n"))
        return " ".join(line for line in lines if claims.new_figures(line, ""))

    @cached_property
    def _deciding(self) -> list[str]:
        """The columns by whose values a document gives its figures."""
        return self.schema.columns_in(self._lines_with_figures) if self.documents else []

    def _without_a_stand_in(self, rows: Rows, notes: str) -> Rows | None:
        if not self._context.dependencies.aids.checks or rows.query.doubts:
            return rows
        given = claims.new_figures(" ".join(read.text for read in self.documents), self._goal)
        if claims.new_figures(" ".join(given), rows.query.sql) != given:
            return rows  # it is worked out with a document's figure, so it needs no column
        if not (words := lacking_subject(self._context, self.schema, rows.query, notes)):
            return rows
        if rows.query.combines_columns:
            self._worked_out = f"No column has {words}, so it was worked out from others."
            return rows
        self.absence = no_column_for(words, self.schema)
        return None

    @property
    def _best(self) -> Rows | None:
        """By votes, doubts, names found by others too, and rows. Among lone ones, the planned."""
        results = self._poll.results
        return min(
            results,
            key=lambda one: (
                -sum(map(one.agrees_with, results)),
                len([*self._flaws(one)]),
                sum(map(one.has_the_names_of, results)) < 2,
                len(one.rows),
                not (one.query.is_planned or self._poll.majority[1:]),
            ),
            default=None,
        )

    @property
    def has_one_shape(self) -> bool:
        return len({rows.table.partition("\n")[2] for rows in self._poll.majority}) == 1

    def doubts(self, rows: Rows) -> list[str]:
        is_outvoted = rows not in self._poll.majority
        doubt = (
            "The queries gave different results." if is_outvoted else self._poll.doubt("queries")
        )
        return [*filter(None, [doubt, self._worked_out]), *self._flaws(rows)]

    def lines_about(self, rows: Rows) -> list[str]:
        """The documents' lines on a name that the query found. They may be the second step."""
        names = {cell.casefold() for cell in rows.rows[0] if cell[2:] and not cell[0].isdigit()}
        names = {name for name in names if name not in rows.query.sql.casefold()}
        lines = (line for read in self.documents for line in read.text.split("\n"))
        return (
            [] if rows.rows[1:] else [one for one in lines if any(map(one.casefold().count, names))]
        )

    def _flaws(self, rows: Rows) -> Iterator[str]:
        """What the goal or a document gives and the query does not use, and the reverse."""
        yield from rows.query.doubts
        goal, sql, documents = self._goal, rows.query.sql, labelled(self.documents)
        used = f"{sql} {rows.table} {self.schema.given}"
        words = set(plain_words(used))
        values = [v for v in self.schema.named_values if not words.issuperset(plain_words(v))]
        if unused := [*claims.new_figures(goal, used), *values]:
            yield f"The query does not use {some(list(dict.fromkeys(unused)))}."
        numbers = " ".join(re.findall(r"[<>=*] ?(\d[\d.]*)", sql))
        sources = f"{goal} {told(self._context)} {documents} {self.schema.given} 100"
        if made_up := claims.figures(numbers, sources, sources, _MONTHS if "month" in words else 1):
            yield f"Nothing gives the figure {some(made_up)} in the query."
        if (clock := _CLOCK.search(sql)) and not claims.new_figures(f"{goal} {documents}", ""):
            yield f"Nothing gives the time {clock[0]} in the query."
        said = set(stems(sources))
        unasked = [text for text in rows.query.required_texts if said.isdisjoint(stems(text))]
        if self._path and unasked:
            yield f"Only the rows with {some(unasked)} are kept, which the request does not name."
        needed = [*self._deciding, *self.schema.amounts_in(self._lines_with_figures)]
        in_sql = set(plain_words(sql))
        if unused := [name for name in needed if not in_sql.issuperset(plain_words(name))]:
            yield f"A document's figures depend on {some(unused)}, which the query does not use."
        if self.lines_about(rows):
            yield "A document says more of what the query found, and code has not checked that."
        given = claims.new_figures(" ".join(read.text for read in self.documents), goal)
        if given and claims.new_figures(" ".join(given), sql) == given:
            names = [read.call.input["path"] for read in self.documents]
            yield f"The query uses no figure from {some(names)}, which may bear on it."

    def _written(self, turns: Sequence[str], forms: Sequence[Form]) -> list[Query]:
        system = FewShot(self._context.system(prompts.SQL_SYSTEM))
        texts = {read.call.input["path"]: read.text for read in self.documents}
        queries = []
        for reply in filter(None, self._context.client.attempts(system, turns, forms)):
            sql = reply.rpartition(_FENCE)[2].strip("`;\n ")
            # The file that is being made is no source of its rows.
            sql = sql.replace(f"file = {literal(self._path)}", "true") if self._path else sql
            lines = (line.strip() for line in sql.split("\n"))
            query = mended(fuller(("\n" if "--" in sql else " ").join(lines)), self.schema, texts)
            queries.append(replace(query, is_planned=not reply.startswith(_FENCE)))
        return queries

    def _run(self, queries: Sequence[Query]) -> Calls:
        texts = list(dict.fromkeys(query.sql for query in queries if not query.fault))
        calls = [call("query_database", sql=sql) for sql in texts]
        by_sql = dict(zip(texts, (yield from made(self._context, calls)), strict=False))
        for query in queries:
            attempt = by_sql.get(query.sql)
            if attempt and attempt.succeeded and not attempt.text.startswith(NO_ROWS):
                whole = self._context.whole_result(attempt)
                self._poll.results.append(Rows(query, whole, attempt.text))
            elif fault := query.fault or (attempt and attempt.text):
                self._failed.append((query, fault))

    def _mend(self, question: str) -> Calls:
        """No attempt gave rows. The first goes back with its fault."""
        query, fault = self._failed[-1]
        absent = [found[1] for _, text in self._failed if (found := _NO_SUCH_COLUMN.search(text))]
        documents = labelled(self.documents)
        if in_a_document := [name for name in absent if name.lower() in documents.lower()]:
            hint = prompts.NOT_IN_TABLES.format(name=in_a_document[-1])
            yield from self._run(self._written(_again(question, query, hint), _FORMS[:1]))
            return
        if missing := _NO_SUCH_COLUMN.search(fault):
            yield from self._with_a_real_column(query, missing[1])
        if self._poll.results or self.absence:
            return
        empty = [(q, text) for q, text in self._failed if q.fault or text.startswith(NO_ROWS)]
        if empty:
            self.absence = f"Nothing was found by {empty[-1][0].sql}\n{empty[-1][1]}"
        query, fault = self._failed[0]
        again = self._written(
            _again(question, query, prompts.SQL_AGAIN.format(error=fault)), _FORMS[:1]
        )
        # A query that finds rows by dropping a condition of the goal is no answer.
        values = " ".join(v for one, _ in empty for v in re.findall(r"'[^']*'|\b\d+\b", one.sql))
        kept = set(plain_words(values)).intersection(plain_words(self._goal))
        yield from self._run([one for one in again if kept <= set(plain_words(one.sql))])

    def _with_a_real_column(self, query: Query, name: str) -> Calls:
        """The model names the column that it meant, or says that there is none."""
        real = [name for table in self.schema.tables for name in table.columns]
        if (bare := re.sub(r"_(?:id|name|number|no)$", "", name.lower())) in real:
            yield from self._run([replace(query, sql=with_column(query.sql, name, bare))])
            return
        columns = " ".join(real)
        is_asked_for = set(stems(name)) <= set(stems(self._goal))
        if not is_asked_for or set(stems(name)) <= set(stems(columns)):
            return
        if (subject := subject_of(self._context, self.schema)) is None:
            return
        if (chosen := subject.column) is None:
            self.absence = no_column_for(name, self.schema)
            return
        doubt = f"There is no column {name}, so {chosen} was taken for it."
        sql = with_column(query.sql, name, chosen)
        yield from self._run([replace(query, sql=sql, doubts=(*query.doubts, doubt))])

    def _read_documents(self) -> Calls:
        """Those that may give a rate or a limit: short ones whole, and passages of a long one."""
        tables = self.schema.tables
        known = set().union(*map(self.schema.terms_in, tables))
        columns = {stem for table in tables[:1] for stem in stems(" ".join(table.columns))}
        columns.update(stem for table in tables[:1] for stem in stems(table.name.replace("_", " ")))
        shown = {name for table in tables for one in table.tables for name in one.files}

        def bears_on_it(file: RankedFile) -> bool:
            links = columns.intersection(stems(file.text or "") if file.is_short else ())
            has_figures = any(map(str.isdigit, file.text or ""))
            is_telling = bool(file.terms - known) and bool(has_figures or file.name_terms)
            return is_telling or len(file.terms | links) > 1

        files = self._context.ranking.files
        near = [f for f in files if f.text and not f.is_data and f.name not in shown]
        near = list(filter(bears_on_it, near))
        scale = self._context.client.profile.scale
        short = within(near, scale(_DOCUMENT_ROOM))[: scale(2)]
        long = [file.name for file in near[:1] if file not in short]
        searches = [call("search_files", query=self._goal, path=name) for name in long]
        attempts = yield from made(self._context, [*reads(short), *searches])
        self.documents = [attempt for attempt in attempts if attempt.succeeded]


def _again(question: str, query: Query, hint: str) -> list[str]:
    return [question, f"{_FENCE}{query.sql};\n```", hint]
