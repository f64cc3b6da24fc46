"""One name or value for another, wherever it stands. The model names the two, and code does it."""

import re
from collections.abc import Mapping, Sequence

from onbelay.runtime.context import Context
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.proposal import Failed, Rewrite, applied
from onbelay.runtime.strategies.changes.selection import every_file
from onbelay.runtime.strategies.changes.trials import fault_in_trial
from onbelay.runtime.strategies.strategy import Steps, call
from onbelay.tools.alignment import shared_ends
from onbelay.tools.calls import Call
from onbelay.tools.documents.reading import is_converted
from onbelay.tools.tables.grids import WORKBOOKS
from onbelay.tools.text import one_line, some, stems

_PAIR = r'''start: "Replace \"" /[^"\n]{1,200}/ "\" with \"" /[^"\n]{0,200}/ "\""'''
_PACKED = (*WORKBOOKS, ".pdf", ".docx")
_MOST_SHOWN = 6
_LETTER = r"[^\W\u3040-\u9fff]"  # of a script with spaces


def replaced_everywhere(context: Context, best: RankedFile) -> Steps:
    """Returns if the model names nothing that stands in both the goal and a file."""
    goal, ranking = context.task.goal, context.ranking
    line = one_line(ranking.closest_line(best), 160)
    question = examples.TO_REPLACE.format(line=line, goal=one_line(goal, 600))
    said = context.client.ask(examples.REPLACEMENT, question, grammar=_PAIR) or '""""'
    old, new = said.split('"')[1:4:2]
    old, new = (old, new) if old in goal else _trimmed(old, new)
    if not (old and new) or old == new or old not in goal or new not in goal:
        return
    pattern = _whole(old)
    names, is_complete = every_file(context)
    texts = {n: ranking.text_of(n, source=True) or "" for n in names if not _is_extracted(n)}
    holders = [name for name, text in texts.items() if pattern.search(text)]
    if not (meant := _meant(context, best, holders, f"{old} {new}")):
        return
    if not _is_for_every_place(context, old, {name: texts[name] for name in meant}):
        return
    calls: list[Call] = []
    for name in meant:
        text = texts[name] + "\n" * name.lower().endswith(".docx")
        changed = pattern.sub(lambda _: new, text)
        if changed == text.replace(old, new) and not name.lower().endswith(".docx"):
            calls.append(call("edit_file", path=name, old=old, new=new, every=True))
        else:
            calls += Rewrite(name, text, changed).calls()
    if best.is_code and (fault := (yield from fault_in_trial(context, best.name, calls))):
        raise Failed(fault)
    context.passed("only whole words were replaced")
    if others := [name for name in holders if name not in meant]:
        context.caveat(f"{old} also stands in {some(others)}.")
    if packed := [name for name in names if name.lower().endswith(_PACKED)]:
        context.caveat(f"Workbooks, PDFs and the headers of Word files were left: {some(packed)}.")
    (workspace := context.dependencies.workspace()).glob(".")
    if "protected" in workspace.passed_over.values():
        context.caveat("Protected files, such as those with secrets, were not searched.")
    if not is_complete:
        context.caveat(f"Only the first {len(names)} files were searched.")
    yield from applied(context, calls)


def _is_for_every_place(context: Context, old: str, texts: Mapping[str, str]) -> bool:
    """A bare number may stand for several things."""
    lines = [
        f"{name}: {one_line(line, 60)}"
        for name, text in texts.items()
        for line in filter(_whole(old).search, text.split("\n"))
    ]
    if not (old.replace(".", "", 1).isdigit() and lines[1:]):
        return True
    shown = "\n".join(lines[:_MOST_SHOWN])
    question = prompts.PICK_REACH.format(goal=context.task.goal, old=old, lines=shown)
    return context.client.choose(question, ["in one place", "in every place"]) != "in one place"


def _is_extracted(name: str) -> bool:
    """Whether its text can be read, and not written."""
    return is_converted(name) and not name.lower().endswith((".docx", ".eml", ".rtf"))


def _whole(text: str) -> re.Pattern[str]:
    """Not as a part of a word, a number or a date."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, text[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, text[-1]) else ""
    before += r"(?<!\d[.,:/-])" if text[0].isdigit() else ""
    after += r"(?![.,:/-]\d)" if text[-1].isdigit() else ""
    return re.compile(before + re.escape(text) + after)


def _trimmed(old: str, new: str) -> tuple[str, str]:
    """Without the first words that both have, such as a setting's name."""
    was, now = old.split(" "), new.split(" ")
    shared, _ = shared_ends(was[:-1], now[:-1])
    return (" ".join(was[shared:]), " ".join(now[shared:])) if shared else (old, new)


def _meant(context: Context, best: RankedFile, holders: Sequence[str], both: str) -> list[str]:
    """A name in code changes in all code of its language. Else the goal may mark some files."""
    intent = context.task.intent
    if best.is_code and all(word.isidentifier() for word in both.split()):
        return [n for n in holders if n.endswith(best.suffix) or n in intent.to_change]
    if intent.to_change:
        return [name for name in holders if name in intent.to_change]
    wanted = set(stems(context.task.goal)) - set(stems(both))
    free = [name for name in holders if name not in intent.to_read]
    return [name for name in free if wanted.intersection(stems(name))] or free
