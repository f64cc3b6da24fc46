"""An edit to a table. The model sees a few rows and writes SQL, which code tries on a copy."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from onbelay.runtime.checks import edits
from onbelay.runtime.checks.actions import sources_of
from onbelay.runtime.checks.claims import new_figures
from onbelay.runtime.checks.faults import ONE_ATTEMPT, Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.changing import EDIT_ROWS, TO_EDIT_ROWS, WRITE_STATEMENTS
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.folder.ranking import RankedFile
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.strategies.changes.calls import SECOND_ATTEMPT, FileEdit
from onbelay.runtime.strategies.changes.tables.shapes import REST, list_shapes, pattern_of
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import show_notes
from onbelay.runtime.strategies.steps import Failed, Unclear, Work, call
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.calls import Ambiguous
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import as_csv, cell_text, literal
from onbelay.tools.tables.description import NUMERIC, Column
from onbelay.tools.tables.querying.loading import QuerySettings
from onbelay.tools.tables.schema.catalogue import as_sql, key
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import stems

if TYPE_CHECKING:
    from onbelay.tools.tables.editing.preview import Preview
    from onbelay.tools.tables.editing.table_file import TableFile, Trial

_FENCE = "```sql\n"
_STATEMENT = rf"(UPDATE|INSERT|DELETE|ALTER|SELECT \*){REST}\n\n?"
_PLANNED = rf"{prompts.SQL_PLAN}[^\n]+\n\n{_FENCE}({_STATEMENT}){{1,8}}```\n{{0,2}}"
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


@contextmanager
def open_table(
    context: Context, run: RunState, file: RankedFile, check: Callable[[], None] | None = None
) -> Iterator[tuple["TableFile", "Preview"]]:
    """The file, and that of its tables which fits the goal best."""
    from onbelay.tools.tables.editing.preview import previews_of
    from onbelay.tools.tables.editing.table_file import open_table_file

    box, client = context.box, context.client
    budget = Budget(client.profile.scale(_HINT_TOKENS), client.model.count)
    readings = (*run.readings, *box.readings)
    settings = QuerySettings(box.state, readings, box.today, budget, check or client.guard.check)
    try:
        with open_table_file(file.name, context.dependencies.workspace(), settings) as opened:
            yield opened, max(previews_of(opened), key=lambda one: _fit(context, one))
    except ToolError as error:
        raise Failed(error.message) from None


def edit_rows(context: Context, run: RunState, file: RankedFile, sources: str) -> Work[FileEdit]:
    deadline = _Deadline(context)
    with open_table(context, run, file, deadline.check) as (opened, preview):
        return (yield from _propose_statements(context, run, opened, preview, sources, deadline))


def _propose_statements(
    context: Context,
    run: RunState,
    file: "TableFile",
    preview: "Preview",
    sources: str,
    deadline: _Deadline,
) -> Work[FileEdit]:
    goal, rows = context.task.goal, show_rows(context, preview, _names(preview))
    hide = context.dependencies.workspace().redaction.masker(["rows.csv"])

    pairs = zip(_names(preview), preview.columns, strict=True)
    columns = {as_sql(name): bool(NUMERIC.fullmatch(column.type)) for name, column in pairs}
    shapes = list_shapes(as_sql(preview.name), columns)

    def verify(reply: str) -> Candidate[_Statements]:
        lines = reply.rpartition(_FENCE)[2].rstrip("`\n").split("\n")
        sql = "\n".join(line for line in lines if line.removesuffix(":") not in shapes)
        deadline.end = time.monotonic() + _SECONDS
        try:
            sql, trials, repairs = _try_statements(context, sql, file, preview)
        except Ambiguous:  # the call asks the user, and is made again with the answer
            return Candidate(_Statements(sql, sql), [Concern(ONE_ATTEMPT)])
        except ToolError as error:
            raise (Unclear if error.code == "ambiguous" else Rejection)(
                hide(error.message)
            ) from None
        if not (trials := [trial for trial in trials if not trial.is_empty]):
            raise Rejection(prompts.UNCHANGED)
        concerns = [
            Concern(hide(f"No row has '{given}', so that was taken for '{meant}'."))
            for given, meant in repairs
        ]
        for trial in trials if context.dependencies.aids.checks else ():
            concerns += _check_rows(context, trial, rows, sources_of(run, context), sql)
            concerns += _check_choice_of_row(context, trial, preview, sql, hide)
        # A repair must not be what makes two attempts equal.
        effect = [(trial.fingerprint, trial.is_repaired) for trial in trials]
        return Candidate(_Statements(sql, (effect, repairs)), concerns)

    notes = show_notes(context, "turn") + (f"{sources}\n\n" if sources else "")
    ask = partial(TO_EDIT_ROWS.format, table=_definition(preview), rows=rows, notes=notes)
    shaped = Form(_MOST_TOKENS, pattern_of(shapes, may_mix=context.edit_kind == "several"))
    explained = ask(goal=context.task.explained)
    free = Form(
        _MOST_TOKENS,
        _PLANNED,
        prompt=FewShot(prompts.SQL_SYSTEM),
        question=explained + WRITE_STATEMENTS,
    )
    # Only one is told the reading, or a misreading would win the vote.
    forms = [shaped, free, replace(free, question=ask(goal=goal) + WRITE_STATEMENTS)]
    vote = yield from propose(context, EDIT_ROWS, ask(goal=goal), forms, verify)
    table = {"table": preview.name} if file.tables[1:] else {}
    calls = [call("edit_table", path=file.name, sql=vote.value.sql, **table)]
    return FileEdit(calls, SECOND_ATTEMPT, vote.doubts())


def _try_statements(
    context: Context, sql: str, file: "TableFile", preview: "Preview"
) -> tuple[str, list["Trial"], list[tuple[str, str]]]:
    """Statements that match no row cannot run. They are repaired if one value fits theirs."""
    from onbelay.tools.tables.editing.preview import repair_values
    from onbelay.tools.tables.editing.table_file import try_edits

    def try_edit(sql: str) -> list["Trial"]:
        scratch = context.dependencies.workspace()  # what is staged in it never joins the draft
        return try_edits(file.name, sql, preview.name, scratch, file.settings)

    try:
        return sql, try_edit(sql), []
    except ToolError as error:
        sql, repairs = repair_values(sql, preview) if error.code == "no_match" else (sql, [])
        if not repairs:
            raise
    return sql, try_edit(sql), repairs


def _check_rows(
    context: Context, trial: "Trial", shown: str, sources: str, sql: str
) -> Iterator[Concern]:
    """The rows that change are checked as a text. What a statement computes has its source."""
    changed, goal, known = trial.changed_data, context.task.goal, f"{shown}\n{sources}"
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
        # For a value that nobody gave, a model takes one from another row.
        known = f"{sources} 0 1" if context.edit_kind == "change" else known
        yield from edits.check_figures(context, known, f"{changed.path} {old} {only_in_sql}", new)


def _check_choice_of_row(
    context: Context, trial: "Trial", preview: "Preview", sql: str, hide: Callable[[str], str]
) -> Iterator[Concern]:
    """If the model has completed a name that fits several rows, the user is asked."""
    if len(rows := trial.changed_data.rows) != 1 or not (cells := rows[0].before):
        return
    lines = _lines(preview)
    if len(alike := edits.find_alike(context, lines, " ".join(map(cell_text, cells)))) < 2:
        return
    names = [cell for cell in map(cell_text, cells) if literal(cell) in sql]
    names = [
        name for name, terms in zip(names, context.ranking.line_terms(names), strict=True) if terms
    ]
    is_completed = any(not all(name in line for line in alike) for name in names)
    choices = [one_line(hide(line), 60) for line in alike]
    asked = f"Which row do you mean: {some(choices)}?"
    yield Concern(
        asked if is_completed else "The request fits another row as well.",
        is_a_question=is_completed,
        choices=tuple(choices),
    )


def _lines(preview: "Preview") -> list[str]:
    return [" ".join(map(cell_text, row)) for row in preview.rows]


def _fit(context: Context, preview: "Preview") -> int:
    header = " ".join(column.name for column in preview.columns)
    terms = context.ranking.line_terms([header, *_lines(preview)])
    return len(set().union(*terms)) + 2 * len({*stems(preview.name)} & {*stems(context.task.goal)})


def show_rows(context: Context, preview: "Preview", names: Sequence[str]) -> str:
    """All rows of a tiny table. Otherwise the first, the last, and those that the goal is about."""
    lines = _lines(preview)
    shown: Sequence[int] = range(len(lines))
    if sum(map(len, lines)) > context.client.profile.scale(_ALL_ROWS):
        scores = context.ranking.line_scores(lines)
        closest = sorted(shown, key=lambda index: -scores[index])[:_CLOSEST_ROWS]
        closest = [index for index in closest if scores[index] * 2 > scores[closest[0]]]
        shown = sorted({*shown[:_FIRST_ROWS], *closest, shown[-1]})
    rows = ([index + 1, *preview.rows[index]] for index in shown)
    cut = ([one_line(v, 80) if isinstance(v, str) else v for v in row] for row in rows)
    redaction = context.dependencies.workspace().redaction
    return redaction.source("rows.csv", as_csv([["rowid", *names], *cut]))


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
