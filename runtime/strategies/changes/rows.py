"""An edit to a table. The model sees a few rows and writes SQL, which code tries on a copy."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from onbelay.runtime.checks import edits
from onbelay.runtime.checks.actions import sources_of
from onbelay.runtime.checks.claims import new_figures
from onbelay.runtime.checks.faults import ONE_ATTEMPT, Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import SECOND_ATTEMPT, FileEdit
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Unclear, Work, call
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
_SECONDS = 120  # for one try of the statements
_HINT_TOKENS = 300
_FIRST_ROWS, _CLOSEST_ROWS = 2, 4
_ALL_ROWS = 300  # characters
_MOST_COMPARED = 50  # rows


@dataclass(frozen=True)
class _Statements:
    sql: str = field(compare=False)
    effect: object


class _Deadline:
    def __init__(self, context: Context) -> None:
        self._check = context.client.guard.check
        self.end = float("inf")

    def check(self) -> None:
        self._check()
        if time.monotonic() > self.end:
            raise ToolError("timeout", f"That takes over {_SECONDS} seconds.")


def edit_rows(context: Context, run: RunState, file: RankedFile, sources: str) -> Work[FileEdit]:
    from onbelay.tools.tables.editing.table_file import open_table_file

    box, deadline = context.box, _Deadline(context)
    budget = Budget(context.client.profile.scale(_HINT_TOKENS), context.client.model.count)
    readings = (*run.readings, *box.readings)
    settings = QuerySettings(box.state, readings, box.today, budget, deadline.check)
    try:
        with open_table_file(file.name, context.dependencies.workspace(), settings) as opened:
            return (yield from _propose_statements(context, run, opened, sources, deadline))
    except ToolError as error:
        raise Failed(error.message) from None


def _propose_statements(
    context: Context, run: RunState, file: "TableFile", sources: str, deadline: _Deadline
) -> Work[FileEdit]:
    from onbelay.tools.tables.editing.preview import previews_of

    goal, redaction = context.task.goal, context.dependencies.workspace().redaction
    preview = max(previews_of(file), key=lambda one: _fit(context, one))
    rows = redaction.source("rows.csv", _sample(context, preview))
    hide = redaction.masker(["rows.csv"])

    def verify(reply: str) -> Candidate[_Statements]:
        sql, deadline.end = reply.rpartition(_FENCE)[2].rstrip("`\n"), time.monotonic() + _SECONDS
        try:
            sql, trial, repairs = _try_statements(sql, file, preview)
        except Ambiguous:  # the call asks the user, and is made again with the answer
            return Candidate(_Statements(sql, sql), [Concern(ONE_ATTEMPT)])
        except ToolError as error:
            raise (Unclear if error.code == "ambiguous" else Rejection)(
                hide(error.message)
            ) from None
        if trial.is_empty:
            raise Rejection(prompts.UNCHANGED)
        concerns = [
            Concern(hide(f"No row has '{given}', so that was taken for '{meant}'."))
            for given, meant in repairs
        ]
        if context.dependencies.aids.checks:
            concerns += _check_rows(context, trial, f"{rows}\n{sources_of(run, context)}", sql)
        # A repair must not be what makes two attempts equal.
        return Candidate(
            _Statements(sql, (trial.fingerprint, trial.is_repaired, repairs)), concerns
        )

    sorts = context.edit_kind == "sort"
    notes = show_notes(context, "turn") + (f"{sources}\n\n" if sources else "")
    question = (prompts.SORT_ROWS if sorts else prompts.EDIT_ROWS).format(
        table=_definition(preview), rows=rows, notes=notes, goal=goal
    )
    starts = ("", rf"{prompts.SQL_PLAN}[^\n]+\n\n")
    forms = [Form(_MOST_TOKENS, start + (_SORT if sorts else _CHANGES)) for start in starts]
    vote = yield from propose(context, prompts.SQL_SYSTEM, question, forms, verify)
    table = {"table": preview.name} if file.tables[1:] else {}
    calls = [call("edit_table", path=file.name, sql=vote.value.sql, **table)]
    return FileEdit(calls, SECOND_ATTEMPT, vote.doubts())


def _try_statements(
    sql: str, file: "TableFile", preview: "Preview"
) -> tuple[str, "Trial", list[tuple[str, str]]]:
    """Statements that match no row cannot run. They are repaired if one value fits theirs."""
    from onbelay.tools.tables.editing.preview import repair_values
    from onbelay.tools.tables.editing.table_file import parse_edits

    def try_edit(sql: str) -> "Trial":
        statements, *sort = parse_edits(sql, file.settings)
        if sort:
            raise ToolError("bad_sql", "Change the rows or sort them, not both.")
        return file.try_edit(statements, preview.name)

    try:
        return sql, try_edit(sql), []
    except ToolError as error:
        sql, repairs = repair_values(sql, preview) if error.code == "no_match" else (sql, [])
        if not repairs:
            raise
    return sql, try_edit(sql), repairs


def _check_rows(context: Context, trial: "Trial", known: str, sql: str) -> Iterator[Concern]:
    """The rows that change are checked as a text. What a statement computes has its source."""
    changed, goal = trial.changed_data, context.task.goal
    rows = [] if trial.edit.order else changed.rows[:_MOST_COMPARED]
    old = as_csv([changed.old_header, *(row.before for row in rows if row.before)])
    new = as_csv([changed.new_header, *(row.after for row in rows if row.after)])
    kept = [(row.before, row.after) for row in rows if row.before and row.after]
    emptied = sum(sum(map(bool, before)) - sum(map(bool, after)) for before, after in kept)
    if emptied > 1 or len(changed.new_header) < len(changed.old_header):
        yield Concern("It drops a column, or empties several cells.")
    yield from edits.check_spelling(goal, f"{known}\n{old}", new)
    yield from edits.find_losses(changed.path, context.edit_kind, old, new)
    if not new_figures(new, f"{known}\n{old}\n{sql}"):
        only_in_sql = " ".join(new_figures(sql, new))
        yield from edits.check_figures(context, known, f"{changed.path} {old} {only_in_sql}", new)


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
