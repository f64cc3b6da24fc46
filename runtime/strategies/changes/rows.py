"""An edit to a table. The model sees a few rows and writes SQL, which code tries on a copy."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from onbelay.runtime.checks.agreement import ALL_DIFFERED, ONE_ATTEMPT
from onbelay.runtime.checks.edits import Draft, Review, Unclear
from onbelay.runtime.context import Context
from onbelay.runtime.intent.approach import EditKind
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Change, Failed
from onbelay.runtime.strategies.steps import call, told
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.calls import Ambiguous
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import as_csv, cell_text
from onbelay.tools.tables.description import NUMERIC, Column
from onbelay.tools.tables.querying.loading import QuerySettings
from onbelay.tools.tables.schema.catalogue import as_sql, key
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import stems

if TYPE_CHECKING:
    from onbelay.tools.tables.editing.preview import Preview
    from onbelay.tools.tables.editing.table_file import TableFile, Trial

_FENCE = "```sql\n"
_REST = r"""([^;`'"]|'[^'`]*'|"[^"`\n]*")+;\n"""  # a value or a name may hold a semicolon
_CHANGES = _FENCE + rf"((UPDATE|INSERT|DELETE|ALTER){_REST}\n?){{1,8}}```\n{{0,2}}"
_SORT = _FENCE + rf"SELECT \* FROM {_REST}```\n{{0,2}}"
_MOST_TOKENS = 400
_MOST_TRIES = 2
_MOST_SECONDS = 120  # for one try of the statements
_HINT_TOKENS = 300
_FIRST_ROWS, _CLOSEST_ROWS = 2, 4
_ALL_ROWS = 300  # characters
_MOST_COMPARED = 50  # rows


@dataclass(frozen=True)
class _Attempt:
    sql: str
    trial: "Trial"
    repairs: Sequence[tuple[str, str]]
    """Each value that no row has, and the one that was put in its place."""


class _Deadline:
    def __init__(self, context: Context) -> None:
        self._check = context.client.guard.check
        self.end = float("inf")

    def check(self) -> None:
        self._check()
        if time.monotonic() > self.end:
            raise ToolError("timeout", f"That takes over {_MOST_SECONDS} seconds.")


def edited_rows(
    context: Context, run: RunState, file: RankedFile, kind: EditKind, sources: str
) -> Change:
    """Raises Failed if no try passes the checks."""
    from onbelay.tools.tables.editing.table_file import open_table_file

    box, deadline = context.box, _Deadline(context)
    budget = Budget(context.client.profile.scale(_HINT_TOKENS), context.client.model.count)
    readings = (*run.readings, *box.readings)
    settings = QuerySettings(box.state, readings, box.today, budget, deadline.check)
    try:
        with open_table_file(file.name, context.dependencies.workspace(), settings) as opened:
            return _Editing(context, opened, kind, deadline).propose(run, sources)
    except ToolError as error:
        raise Failed(error.message) from None


class _Editing:
    def __init__(
        self, context: Context, file: "TableFile", kind: EditKind, deadline: _Deadline
    ) -> None:
        from onbelay.tools.tables.editing.preview import previews_of

        self._context, self._file, self._kind, self._deadline = context, file, kind, deadline
        self._preview = max(previews_of(file), key=lambda one: _fit(context, one))
        self._pattern = _SORT if kind == "sort" else _CHANGES

    def propose(self, run: RunState, sources: str) -> Change:
        context, kind = self._context, self._kind
        redaction = context.dependencies.workspace().redaction
        rows = redaction.source("rows.csv", _sample(context, self._preview))
        hide = redaction.masker(["rows.csv"])
        prompt = prompts.SORT_ROWS if kind == "sort" else prompts.EDIT_ROWS
        notes = told(context, "turn") + (f"{sources}\n\n" if sources else "")
        table = _definition(self._preview)
        turns = [prompt.format(table=table, rows=rows, notes=notes, goal=context.task.goal)]
        review, system = Review(context, run, kind), context.system(prompts.SQL_SYSTEM)
        for _ in range(_MOST_TRIES):
            reply = context.client.say(system, turns, _MOST_TOKENS, pattern=self._pattern)
            if reply is None or reply.cut:
                raise Failed(prompts.CUT)
            sql = str(reply.value).removeprefix(_FENCE).rstrip("`\n")
            try:
                attempt = self._attempt(sql)
            except Ambiguous:  # the call asks the user, and is made again with the answer
                return self._change(sql, ONE_ATTEMPT)
            except ToolError as error:
                if error.code == "ambiguous":
                    raise Unclear(hide(error.message)) from None
                fault: str | None = hide(error.message)
            else:
                fault = prompts.UNCHANGED if attempt.trial.is_empty else None
                fault = fault or review.fault_in_rows(_draft(attempt, rows))
            if not fault:
                doubt = self._guess(attempt, run, hide) or self._doubt(turns[0], attempt)
                return self._change(attempt.sql, doubt)
            turns += [str(reply.value).rstrip(), fault]
        raise Failed(fault)

    def _change(self, sql: str, doubt: str | None) -> Change:
        table = {"table": self._preview.name} if self._file.tables[1:] else {}
        return Change([call("edit_table", path=self._file.name, sql=sql, **table)], doubt)

    def _attempt(self, sql: str) -> _Attempt:
        """Statements that match no row are repaired, if one value of the table fits theirs."""
        from onbelay.tools.tables.editing.preview import repair_values

        try:
            return _Attempt(sql, self._try(sql), ())
        except ToolError as error:
            if error.code != "no_match":
                raise
            repaired, repairs = repair_values(sql, self._preview)
            if not repairs:
                raise
        return _Attempt(repaired, self._try(repaired), repairs)

    def _try(self, sql: str) -> "Trial":
        from onbelay.tools.tables.editing.table_file import parse_edits

        self._deadline.end = time.monotonic() + _MOST_SECONDS
        statements, *sort = parse_edits(sql, self._file.settings)
        if sort:
            raise ToolError("bad_sql", "Change the rows or sort them, not both.")
        return self._file.try_edit(statements, self._preview.name)

    def _guess(self, attempt: _Attempt, run: RunState, hide: Callable[[str], str]) -> str | None:
        """A row that is named only in part is asked about, also where unchecked changes apply."""
        for given, meant in attempt.repairs:
            if key(given) == key(meant):
                continue
            if self._context.box.paths.permissions.apply_unchecked and not run.answers:
                raise Unclear(hide(f"No row has '{given}'. Does that stand for '{meant}'?"))
            return hide(f"No row has '{given}', so that was taken for '{meant}'.")
        return None

    def _doubt(self, question: str, first: _Attempt) -> str | None:
        """None if statements that the model plans first have the same effect."""
        context = self._context
        if context.effort == "low":
            return ONE_ATTEMPT
        planned = Form(_MOST_TOKENS, rf"{prompts.SQL_PLAN}[^\n]+\n\n{self._pattern}")
        system = FewShot(context.system(prompts.SQL_SYSTEM))
        [reply] = context.client.attempts(system, [question], [planned])
        if not (sql := (reply or "").rpartition(_FENCE)[2].rstrip("`\n")):
            return ONE_ATTEMPT
        with suppress(ToolError):
            if _outcome(self._attempt(sql)) == _outcome(first):
                return None
        return ALL_DIFFERED.format(count=2, what="attempts")


def _outcome(attempt: _Attempt) -> object:
    """With its repairs, which must not be what makes two attempts equal."""
    return attempt.trial.fingerprint, attempt.trial.is_repaired, set(attempt.repairs)


def _draft(attempt: _Attempt, sample: str) -> Draft:
    changed = attempt.trial.changed_data
    rows = [] if attempt.trial.edit.order else changed.rows[:_MOST_COMPARED]
    old = as_csv([changed.old_header, *(row.before for row in rows if row.before)])
    new = as_csv([changed.new_header, *(row.after for row in rows if row.after)])
    return Draft(changed.path, old, new, sample, attempt.sql)


def _lines(preview: "Preview") -> list[str]:
    return [" ".join(map(cell_text, row)) for row in preview.rows]


def _fit(context: Context, preview: "Preview") -> int:
    header = " ".join(column.name for column in preview.columns)
    terms = context.ranking.line_terms([header, *_lines(preview)])
    return len(set().union(*terms)) + 2 * len({*stems(preview.name)} & {*stems(context.task.goal)})


def _sample(context: Context, preview: "Preview") -> str:
    """All rows of a tiny table. Otherwise the first, the last, and those that the goal is about."""
    lines = _lines(preview)
    shown: Sequence[int] = range(len(lines))
    if sum(map(len, lines)) > context.client.profile.scale(_ALL_ROWS):
        scores = context.ranking.line_scores(lines)
        closest = sorted(shown, key=lambda index: -scores[index])[:_CLOSEST_ROWS]
        closest = [index for index in closest if scores[index] * 2 > scores[closest[0]]]
        shown = sorted({*shown[:_FIRST_ROWS], *closest, shown[-1]})
    rows = (preview.rows[index] for index in shown)
    cut = ([one_line(v, 80) if isinstance(v, str) else v for v in row] for row in rows)
    return as_csv([_names(preview), *cut])


def _names(preview: "Preview") -> list[str]:
    """A small model forgets to quote a name with spaces."""
    names = [column.name for column in preview.columns]
    simple = [name if name.isidentifier() else key(name) for name in names]
    return simple if len({*map(key, simple)} - {""}) == len(simple) else names


def _type_of(column: Column) -> str:
    if NUMERIC.fullmatch(column.type):
        return "NUMERIC /* 5% is 5 */" if column.units == ("%",) else "NUMERIC"
    return column.type.replace("VARCHAR", "TEXT")


def _definition(preview: "Preview") -> str:
    columns = zip(_names(preview), preview.columns, strict=True)
    listed = ", ".join(f"{as_sql(name)} {_type_of(column)}" for name, column in columns)
    return f"CREATE TABLE {as_sql(preview.name)} ({listed});"
