"""The one call in which the model reads a goal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onbelay.runtime.jobs import CHANGING_JOBS, Intent, Job
from onbelay.runtime.prompt import examples
from onbelay.runtime.prompt.client import ModelClient
from onbelay.runtime.prompt.forms import one_of
from onbelay.tools.calling.budget import Budget
from onbelay.tools.text.display import one_line, some

LABELS: dict[str, Job] = {
    "chat": "reply",
    "search_files": "look_up",
    "edit_file": "edit",
    "create_file": "create",
    "export_file": "create",
    **dict.fromkeys(("move_files", "rename_files", "copy_files", "delete_files"), "organise"),
    **dict.fromkeys(("move_text", "rename_text", "copy_text", "delete_text"), "edit"),
    "keep_note": "remember",
}
"""A small model tells the jobs apart far better by names that sound like tools.

It tends to start with the goal's own verb, so each verb has a form for files and one for text.
"""
# It chooses much better if it first says what is wanted.
_GIST = r"/[a-z]{1,15}(,? [^\s:,]{1,20}){0,11}/"
_TELLS = "tell "  # how the examples open every look-up, and nothing else
MOST_JOBS = 4
_MOST_MARKED = 8
_MOST_EARLIER = 2
_MOST_GOAL_TOKENS = 400
_MOST_TOOLS = 30
_OPENING = 240  # characters


def read_intent(
    client: ModelClient,
    goal: str,
    earlier: Sequence[str] = (),
    named: Mapping[str, Sequence[str]] = {},
    tools: Sequence[str] = (),
    missing: Sequence[str] = (),
    protected: Sequence[str] = (),
) -> Intent:
    """`earlier` are the user's messages before the goal, and `tools` the names of their own.

    `named` are the files in the goal that exist, and `missing` the paths in it that do not.
    """
    prompt, labels = examples.INTENT, dict(LABELS)
    if named:  # a real file is in play
        del labels["chat"]
    if tools:
        labels |= dict.fromkeys(tools[:_MOST_TOOLS], "use_tools")
        shown = examples.INTENT_TOOLS.format(names=some(list(tools), _MOST_TOOLS))
        noted = examples.TOOLS_NOTED.format(name=tools[0])
        prompt = replace(prompt, examples=(*prompt.examples, (shown, noted)))
    marked = [*named, *protected, *missing][:_MOST_MARKED]
    grammar = (
        f'start: {_GIST} ": " JOB (", " JOB){{0,{MOST_JOBS - 1}}}'
        + f' {one_of([examples.MANY_STEPS])}? "."'
        + "".join(f" {one_of([f' {name}:'])} MARK" for name in marked)
        + f'\nJOB: {one_of(labels)}\nMARK: " read" | " write"'
    )
    before = [examples.EARLIER.format(text=one_line(text)) for text in earlier[-_MOST_EARLIER:]]
    said = client.ask(prompt, "".join([*before, _shortened(goal, client)]), grammar=grammar) or ""
    gist, _, rest = f"{said} ".partition(": ")
    first, _, marks = rest.partition(". ")
    several_steps = first.endswith(examples.MANY_STEPS)
    first = first.removesuffix(examples.MANY_STEPS)
    written = {name for name in marked if f" {name}: write" in f" {marks}"}
    to_change = [path for name in named if name in written for path in named[name]]
    jobs = tuple(labels[label] for label in first.split(", ") if label in labels)
    if gist.startswith(_TELLS) and jobs in (("edit",), ("organise",)):
        jobs = ("look_up",)  # the model contradicts itself, so the reading that grants less holds
    if written and jobs in (("look_up",), ("remember",), ("reply",)):  # the mark is more exact
        jobs = ("edit",) if to_change or written.intersection(protected) else ("create",)
    if not CHANGING_JOBS.isdisjoint(jobs):
        to_change += missing
    paths = [*(path for places in named.values() for path in places), *missing]
    to_read = tuple(path for path in paths if path not in to_change)
    keeps_files = "organise" in jobs and "delete_files" not in first.split(", ")
    return Intent(
        jobs=jobs,
        several_steps=several_steps,
        to_read=to_read,
        to_change=tuple(to_change),
        barred=tuple(name for name in protected if name in written),
        keeps_files=keeps_files,
    )


def is_by_a_program(client: ModelClient, goal: str) -> bool:
    """Front ends ask the same model for titles, tags and follow-ups, and mark none of them."""
    return client.classify(examples.AUTHOR, one_line(goal, _OPENING)) == "template"


def _shortened(goal: str, client: ModelClient) -> str:
    """In a long message, the request stands before or after the text that it is about."""
    budget = Budget(client.profile.scale(_MOST_GOAL_TOKENS), client.model.count)
    if budget.fits(goal):
        return goal
    return f"{budget.scaled(0.7).head(goal)} … {goal[-300:]}"
