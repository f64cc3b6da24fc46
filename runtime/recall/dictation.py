"""What a goal itself says to remember. Only this can become a preference."""

import re

from onbelay.memory.statements import is_standing
from onbelay.tools import wording

_ORDER = re.compile(
    r"(?i)\s*(?:(?:hi|hey|ok|okay|please|also|and),? )*(?:"
    r"(?:can|could|will) you (?:please )?remember that |"
    r"(?:remember|memori[sz]e|keep in mind|(?:don't|do not) forget)(?: this| the following)?"
    r"(?: for (?:later|next time|the future))?(?: that\s+|[:,]\s*| to (?=always|never)|"
    r" (?=(?:i|i'm|we)\b|(?:my|our|the|\w+'s)\b[^.?!\n]{0,80} (?:is|are) ))|"
    r"请?你?记住(?!了)[:：,，]?|(?=from now on\b))"
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n+")
_CLAUSE_END = re.compile(r"(?i)[,;]? (?:and then|then|and) ")
_A_RULE = re.compile(r"(?i)\b(?:if|when\w*|first|always|never|should|must|to|we|from now on)\b")
_HERE = re.compile(
    r"(?i)\b(?:this (?:project|folder|workspace|repo\w*)|here)\b|这个(?:项目|文件夹)"
)
_EVERYWHERE = re.compile(r"(?i)\b(?:everywhere|globally|all projects)\b")
_MOST_ENDS = 20


def split(goal: str) -> tuple[list[str], str]:
    """The notes, and the rest of the goal. Only its start dictates, so pasted text does not."""
    notes = []
    while order := _ORDER.match(goal):
        text, rest = _cut(goal[order.end() :], listed="\n" in order[0])
        asks = text.endswith(("?", "？", "吗")) and "you" not in order[0].lower()
        if asks or not re.match(r"[^\s,;.]", text):
            break
        notes.append(text.rstrip("?"))
        goal = rest
    return notes, goal


def _cut(text: str, listed: bool) -> tuple[str, str]:
    """A note goes on up to the next order or question."""
    head = text[:2000]
    ends = [*_SENTENCE_END.finditer(head), *_CLAUSE_END.finditer(head)] * (not listed)
    for end in sorted(ends, key=re.Match.start)[:_MOST_ENDS]:
        note, rest = text[: end.start()], text[end.end() :]
        if end.re is _CLAUSE_END and _A_RULE.search(note):  # "if it fails, then delete it"
            continue
        following = wording.clauses(_SENTENCE_END.split(rest[:300], 1)[0])
        if _ORDER.match(rest) or any(clause.kinds or clause.looks for clause in following):
            return note.strip(), rest
    return text.strip(), ""


def is_global(text: str, preference: bool) -> bool:
    """A preference holds everywhere, and a fact for its workspace, unless either says otherwise."""
    personal = preference and (is_standing(text) or not re.search(r"\d", text))  # and no rate
    return not _HERE.search(text) and (personal or bool(_EVERYWHERE.search(text)))
