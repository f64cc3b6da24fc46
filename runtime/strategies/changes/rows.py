"""An edit to a table. The model sees a few rows and writes SQL, which code tries on a copy."""

from collections.abc import Sequence
from contextlib import suppress

from onbelay.runtime.checks.edits import Draft, Review, Unclear
from onbelay.runtime.context import Context
from onbelay.runtime.intent.approach import EditKind
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.client import Form
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.proposal import Change, Failed
from onbelay.runtime.strategies.strategy import call, told
from onbelay.tools.errors import ToolError
from onbelay.tools.tables.catalogue import as_sql, key
from onbelay.tools.tables.cells import as_csv
from onbelay.tools.tables.editing.files import table_file
from onbelay.tools.tables.editing.sheet import Edit, Sheet
from onbelay.tools.text import one_line, stems

_FENCE = "```sql\n"
_CHANGES = _FENCE + r"((UPDATE|INSERT|DELETE|ALTER)[^;`]+;\n\n?){1,8}```\n{0,2}"
_SORT = _FENCE + r"SELECT \* FROM [^;`]+;\n```\n{0,2}"
_MOST_TOKENS = 400
_MOST_TRIES = 2
_FIRST_ROWS, _CLOSEST_ROWS = 2, 4
_ALL_ROWS = 300  # characters
_MOST_COMPARED = 50  # rows
_TYPES = {"number": "NUMERIC", "date": "DATE"}


def edited_rows(
    context: Context, run: RunState, file: RankedFile, kind: EditKind, sources: str
) -> Change:
    """Raises Failed if no try passes the checks."""
    from onbelay.tools.tables.editing.statements import edit_of

    workspace = context.dependencies.workspace()
    try:
        sheets = table_file(file.name, workspace.read_bytes(file.name)).sheets
    except ToolError as error:
        raise Failed(error.message) from None
    sheet = max(sheets, key=lambda one: _fit(context, one))
    rows = workspace.redaction.source("rows.csv", _sample(context, sheet))
    hide = workspace.redaction.masker(["rows.csv"])
    prompt = prompts.SORT_ROWS if kind == "sort" else prompts.EDIT_ROWS
    notes = told(context, "turn") + (f"{sources}\n\n" if sources else "")
    turns = [
        prompt.format(table=_definition(sheet), rows=rows, notes=notes, goal=context.task.goal)
    ]
    review = Review(context, run, kind)
    for _ in range(_MOST_TRIES):
        system, pattern = context.system(prompts.SQL_SYSTEM), _SORT if kind == "sort" else _CHANGES
        reply = context.client.say(system, turns, _MOST_TOKENS, pattern=pattern)
        if reply is None or reply.cut:
            raise Failed(prompts.CUT)
        sql = str(reply.value).removeprefix(_FENCE).rstrip("`\n")
        try:
            edit = edit_of(sheet, sql, context.client.guard.check)
        except ToolError as error:
            if error.code in ("ambiguous", "unclear"):
                raise Unclear(hide(error.message)) from None
            fault: str | None = hide(error.message)
        else:
            pairs = [*edit.changed_rows(sheet)][:_MOST_COMPARED]
            old = as_csv([sheet.columns, *(before for before, _ in pairs if before)])
            new = as_csv(
                [[name for _, name in edit.columns], *(after for _, after in pairs if after)]
            )
            fault = prompts.UNCHANGED if edit.is_empty(sheet) else None
            fault = fault or review.fault_in_rows(Draft(file.name, old, new, rows, sql))
        if not fault:
            table = {"table": sheet.name} if sheets[1:] else {}
            wanted = call("edit_table", path=file.name, sql=sql, **table)
            is_confirmed = _is_confirmed(context, turns[0], pattern, sheet, edit)
            return Change([wanted], None if is_confirmed else "No second attempt confirmed it.")
        turns += [str(reply.value).rstrip(), fault]
    raise Failed(fault)


def _is_confirmed(context: Context, question: str, pattern: str, sheet: Sheet, edit: Edit) -> bool:
    """Whether statements that the model plans first have the same effect."""
    from onbelay.tools.tables.editing.statements import edit_of

    if context.effort == "low":
        return False
    planned = Form(_MOST_TOKENS, rf"{prompts.SQL_PLAN}[^\n]+\n\n{pattern}")
    system = FewShot(context.system(prompts.SQL_SYSTEM))
    [reply] = context.client.attempts(system, [question], [planned])
    with suppress(ToolError):
        sql = (reply or "").rpartition(_FENCE)[2].rstrip("`\n")
        second = edit_of(sheet, sql, context.client.guard.check) if sql else None
        return second is not None and (second.columns, second.rows) == (edit.columns, edit.rows)
    return False


def _lines(sheet: Sheet) -> list[str]:
    return [" ".join(cells) for cells in sheet.rows.values()]


def _fit(context: Context, sheet: Sheet) -> int:
    terms = context.ranking.line_terms([" ".join(sheet.columns), *_lines(sheet)])
    return len(set().union(*terms)) + 2 * len({*stems(sheet.name)} & {*stems(context.task.goal)})


def _sample(context: Context, sheet: Sheet) -> str:
    """All rows of a tiny table. Otherwise the first, the last, and those that the goal is about."""
    places, lines = list(sheet.rows), _lines(sheet)
    shown: Sequence[int] = range(len(places))
    if sum(map(len, lines)) > _ALL_ROWS:
        scores = context.ranking.line_scores(lines)
        closest = sorted(shown, key=lambda index: -scores[index])[:_CLOSEST_ROWS]
        closest = [index for index in closest if scores[index] * 2 > scores[closest[0]]]
        shown = sorted({*shown[:_FIRST_ROWS], *closest, shown[-1]})
    rows = (sheet.values(places[index]) for index in shown)
    cut = ([one_line(v, 80) if isinstance(v, str) else v for v in row] for row in rows)
    return as_csv([_names(sheet), *cut])


def _names(sheet: Sheet) -> list[str]:
    """A small model forgets to quote a name with spaces."""
    simple = [name if name.isidentifier() else key(name) for name in sheet.columns]
    is_distinct = len({*map(key, simple)} - {""}) == len(simple)
    return simple if is_distinct else sheet.columns


def _definition(sheet: Sheet) -> str:
    columns = zip(_names(sheet), sheet.spellings, strict=True)
    listed = ", ".join(f"{as_sql(name)} {_TYPES.get(s.kind, 'TEXT')}" for name, s in columns)
    return f"CREATE TABLE {as_sql(sheet.name)} ({listed});"
