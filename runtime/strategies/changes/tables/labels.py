"""A column that is filled row by row. The model says which, from what, and with which choices."""

import json

from onbelay.runtime.checks.faults import Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt.changing import COMPUTED, LABELS, TO_LABEL
from onbelay.runtime.prompt.forms import Form, one_of
from onbelay.runtime.strategies.changes.calls import make_changes
from onbelay.runtime.strategies.changes.tables.rows import open_table, show_rows
from onbelay.runtime.strategies.pipeline import Candidate, propose
from onbelay.runtime.strategies.sources import read_files, short_files, show_results
from onbelay.runtime.strategies.steps import Steps, call
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.text.display import some
from onbelay.tools.text.words import normalise

_GRAMMAR = r"""
fill: "Read: " OLD (", " OLD){0,3} "\nWrite: " NAME "\nChoices: " choices
choices: "none" | NAME (", " NAME){1,29}
NAME: /"[^"\\\x00-\x1f]{1,60}"/
OLD: """
_SOURCE_ROOM = 1500  # characters


def label_rows(context: Context, run: RunState) -> Steps:
    found, file, goal = context.task.interpretation, context.meant_table, context.task.goal
    if not (file and context.may_open_files):
        return
    beside = [one for one in context.ranking.files if one.name == found.using]
    others = (one for one in [*beside, *context.ranking.named] if one is not file)
    read = yield from read_files(context, short_files(context, others, _SOURCE_ROOM))
    sources = f"{show_results(read)}\n\n".lstrip()
    with open_table(context, run, file) as (_, preview):
        names = [column.name for column in preview.columns]
        numeric = {column.name for column in preview.columns if NUMERIC.fullmatch(column.type)}
        rows = context.ranking.filtered(show_rows(context, preview, names))
    known = normalise(f"{goal} {sources} {preview.rows}")

    def verify(reply: str) -> Candidate[dict[str, object]]:
        if reply == COMPUTED:
            raise Rejection(reply)
        lists = (line.partition(": ")[2].removesuffix("none") for line in reply.split("\n"))
        using, [column], choices = (list(dict.fromkeys(json.loads(f"[{one}]"))) for one in lists)
        if numeric.issuperset(using) or (numeric.intersection(using) and not choices):
            raise Rejection(COMPUTED)
        made_up = some([choice for choice in choices if normalise(choice) not in known])
        concerns = [Concern(f"Nobody gave the choices {made_up}.")] * bool(made_up)
        return Candidate({"column": column, "using": using, "choices": choices or None}, concerns)

    columns = one_of(json.dumps(name, ensure_ascii=False) for name in names)
    grammar = f"start: fill | {one_of([COMPUTED])}{_GRAMMAR}{columns}"
    question = TO_LABEL.format(sources=sources, rows=rows, goal=goal)
    vote = yield from propose(
        context, LABELS, question, [Form(300, grammar=grammar)], verify, retries=0
    )
    context.doubt("The model read each row once.", *vote.concerns)
    given = {"table": preview.name} if file.tables[1:] else {}
    given |= {"to": found.to} if found.to else {}
    fill = call("fill_column", path=file.name, task=sources + goal, **vote.value, **given)
    yield from make_changes(context, [fill])
