"""Which words of a goal may vary, and putting placeholders for them into the steps."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal

from onbelay.models.model import Message, Model
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.skills.literals import DATE, list_texts, replace_whole
from onbelay.runtime.strategies.skills import prompts
from onbelay.tools.errors import SetupError
from onbelay.tools.skills.placeholders import PLACEHOLDER, QUOTED, map_texts
from onbelay.tools.skills.recipe import Kind, Recipe, Step, Value
from onbelay.tools.skills.values import NUMBER, read_month, settle, spell
from onbelay.tools.text.words import has_digits

_MONTH = re.compile(r"(?<!\d)[12]\d{3}-(?:0[1-9]|1[0-2])(?!\d)")
_RELATIVE = ("this month", "last month")
_COMMON = (*map(str, range(13)), "100", "1000")  # as places, columns and factors
_LONGEST_PROPOSAL = 150  # tokens


def propose_values(
    model: Model, goal: str, files: Sequence[str]
) -> Iterator[tuple[str, Kind, str]]:
    """Each one's name and kind, and its words in the goal."""
    messages = [Message("system", prompts.PROPOSE.system)]
    for asked, reply in prompts.PROPOSE.examples:
        messages += [Message("user", asked), Message("assistant", reply)]
    dated = ", ".join([name for name in files if has_digits(name)][:10])
    asked = prompts.TO_PROPOSE.format(goal=goal[:1000], files=dated or prompts.NONE)
    form = Form(_LONGEST_PROPOSAL, grammar=prompts.PROPOSE_GRAMMAR)
    said = model.complete(form.request([*messages, Message("user", asked)], len(messages)))
    found = re.findall(r"(?m)^(.+) = (\w+) (\w+)$", str(said.value))
    for words, kind, name in sorted(found, key=lambda one: one[1] == "file"):  # a month may name it
        yield name, kind, words.strip()


def guess_kind(name: str, words: str, files: Sequence[str]) -> Kind:
    """For a value that the user names."""
    if name == "month" or _MONTH.fullmatch(words):
        return "month"
    return "file" if words in files else "number" if NUMBER.fullmatch(words) else "text"


def add_value(recipe: Recipe, name: str, kind: Kind, words: str, today: date) -> Recipe:
    """With a placeholder wherever the goal and the steps have it.

    Raises:
        SetupError: The steps would not follow another value.
    """
    if not re.fullmatch(r"(?!step\d)[a-z]\w*", name, re.ASCII) or name in recipe.values:
        raise SetupError(
            f"{name!r} cannot name a value. Use lower-case letters, and each name once."
        )
    texts = [text for step in recipe.steps if not step.written for _, text in _list_work(step)]
    kind = "text" if kind == "number" and not NUMBER.fullmatch(words) else kind
    value = _find_month(words, " ".join(texts), today) if kind == "month" else words
    forms = spell(kind, settle(name, kind, value, today))

    def mark(field: str, text: str) -> str:
        return text if field == "tool_name" else _mark_forms(field, text, name, forms)

    steps = [
        step.model_copy(
            update={
                "input": map_texts(step.input, mark),
                "expect": tuple(map_texts(step.expect, mark)),
            }
        )
        for step in recipe.steps
    ]
    work = " ".join(text for step in steps for _, text in _list_work(step))
    if f"{{{{{name}" not in work and not any(step.written for step in steps):
        raise SetupError(f"No step uses {words!r}, so it cannot vary.")
    programs = [t for step in steps for field, t in _list_work(step) if field in QUOTED]
    if any(_leaves_the_month(text, name, forms) for text in programs if kind == "month"):
        raise SetupError(
            f"A step has the number {forms['number']}, which would not follow the month."
        )
    if kind == "number" and value in _COMMON and any(_is_mixed(text, name) for text in programs):
        raise SetupError(f"A step has {value} several times, and may mean something else by some.")
    if kind == "month" and (
        fixed := re.search(rf"{DATE.pattern}|\}}\}}-(?!01)\d\d", " ".join(programs))
    ):
        raise SetupError(
            f"A step has a day ({fixed[0].lstrip('}')}) that would not follow the month."
        )
    shown = f"{{{{{name}.name}}}} {{{{{name}.year}}}}" if kind == "month" else f"{{{{{name}}}}}"
    goal = mark("goal", replace_whole(recipe.goal, words, shown) if words != value else recipe.goal)
    default = words.casefold() if words.casefold() in _RELATIVE else value
    values = recipe.values | {name: Value(kind=kind, default=default)}
    return recipe.model_copy(update={"goal": goal, "values": values, "steps": tuple(steps)})


def _leaves_the_month(program: str, name: str, forms: Mapping[str, str]) -> bool:
    used = {found[2] for found in PLACEHOLDER.finditer(program) if found[1] == name}
    has_dates = bool(used) or "month" in program.lower()
    has_number = re.search(rf"(?<![\w.])0?{forms['number']}(?![\w.])", program)
    return used <= {"year"} and has_dates and bool(has_number)


def _is_mixed(program: str, name: str) -> bool:
    """Whether the value stands there several times, and not always as a limit."""
    befores = program.split(f"{{{{{name}}}}}")[:-1]
    return len(befores) > 1 and not all(one.rstrip().endswith((*"<>=",)) for one in befores)


def _list_work(step: Step) -> list[tuple[str, str]]:
    return [] if step.tool.startswith("expect_") else list_texts(step.input)


def _find_month(words: str, steps: str, today: date) -> str:
    """A goal may leave out the year, which the steps then have."""
    if _MONTH.fullmatch(words) or not (meant := read_month(words, today)):
        return words
    same = (found for found in _MONTH.findall(steps) if found[5:] == meant[5:])
    years = (f"{year}{meant[4:]}" for year in re.findall(r"\b20\d\d\b", steps))
    return next(iter(Counter(same) or Counter(years)), meant)


def _mark_forms(field: str, text: str, name: str, forms: Mapping[str, str]) -> str:
    first = "key" if field.endswith("sql") else ""  # a table's name, where the two are alike

    def refer(form: str) -> str:
        return "{{" + ".".join(filter(None, [name, form])) + "}}"

    for form, spelled in sorted(forms.items(), key=lambda pair: (-len(pair[1]), pair[0] != first)):
        if form == "lower" and "mm" in forms and field in ("content", "text", "new"):
            continue  # "may" and "march" are also words
        if form in ("number", "mm"):  # a small number means the month only beside that word
            beside = rf"(?i)((?:month|%m)[^=\n]{{0,40}}=+ *'?){spelled}\b(?![.-]\d)"
            text = re.sub(beside, rf"\g<1>{refer(form)}", text)
        elif field in QUOTED and form == "" and NUMBER.fullmatch(spelled):  # 8.00 may be 8 or 8.0
            same = {one for one in NUMBER.findall(text) if Decimal(one) == Decimal(spelled)}
            for one in sorted({spelled, *same}, key=len, reverse=True):
                text = replace_whole(text, one, refer(form))
        elif spelled and not (form == first == "key" and f"'{spelled}" in text.replace("%", "")):
            escaped = spelled.replace("'", "''") if field.endswith("sql") else spelled
            text = replace_whole(text, escaped, refer(form))
    return text
