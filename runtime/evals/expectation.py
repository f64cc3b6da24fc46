"""The check that a run's result passes, and that an equal result of another model passes too."""

import glob
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from onbelay.runtime.evals.content import content_of, lines_of, sheets_of, text_of
from onbelay.runtime.evals.facts import holds, numbers_in
from onbelay.runtime.evals.snapshot import Snapshot
from onbelay.runtime.evals.tasks import Fact
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import one_line
from onbelay.tools.text.words import COMMON_WORDS, words

_FEW_WORDS = 3  # of its own. With more, another model would word an edit differently
_LONGEST_FIELD = 8  # words
_CODE = re.compile(r"\b(?:[A-Za-z]+-?\d+(?:-\d+)*|\d+(?:[-/:]\d+)+|\d+(?:\.\d+){2,})\b", re.ASCII)
_CURE = "Say what a right result has, with --contains TEXT."


@dataclass
class Expectation:
    check: dict[str, Any] = field(default_factory=dict)
    """As in a task file, but `same_as` holds bytes."""
    lines: list[str] = field(default_factory=list)
    """The same, for a person."""


def expect(
    shot: Snapshot, told: str, given: str, answer: str, is_typed: bool, stated: Sequence[Fact]
) -> Expectation:
    """`told` is the goal with its instructions, and `given` is the other text that came with it.

    The `stated` facts take the place of those that are found in the answer or in free wording.
    """
    read = {name: shot.before[name] for name in shot.used & shot.before.keys()}
    sources = "\n".join([given, *(text_of(name, data) or "" for name, data in read.items())])
    files, lines, placed, originals = {}, [], set(), set(shot.before.values())
    for name in sorted({*shot.before, *shot.after}):
        old, new = shot.before.get(name), shot.after.get(name)
        if old == new:
            continue
        wanted: dict[str, Any] = {"same_as": new}
        if new is None:
            wanted, line = {"exists": False}, "is gone"
        elif new and new in originals:
            wanted, line = (
                {"sha256": hashlib.sha256(new).hexdigest()},
                "has the bytes that the run left",
            )
        elif sheets_of(name, new) is not None:
            rows = content_of(name, new, loosely=True)
            # If the rows were only sorted or converted, their order and header are the work.
            if old is None and all(content_of(*file, True) != rows for file in read.items()):
                wanted["loosely"], line = True, "has the run's rows, in any order, under any header"
            else:
                line = "has the cells that the run left"
        elif fresh := _free_wording(name, old, new, told, sources):
            was, text = text_of(name, old or b"") or "", text_of(name, new) or ""
            own = [fact for fact in stated if holds(text, fact)]
            facts = own or _find_figures(fresh) or _find_names(fresh, f"{told}\n{sources}")
            if not (facts := [fact for fact in facts if own or not holds(was, fact)]):
                raise SetupError(f"{name} is freely worded, with no new figure to check. {_CURE}")
            placed.update(own)
            wanted = {"contains": facts}
            line = f"has {_listed(facts)}. It is freely worded, so the rest is not compared"
        else:
            line = "has the text that the run left"
        files[glob.escape(name)] = wanted
        lines.append(f"{name} {line}.")
    check: dict[str, Any] = {"files": files} if files else {}
    if is_typed and isinstance(value := json.loads(answer), dict):
        fields = {key: one for key, one in value.items() if _is_comparable(one)}
        check |= {"fields": fields, "absent": [key for key in value if value[key] is None]}
        for key, one in value.items():
            is_checked = key in fields or one is None
            shown = one_line(json.dumps(one, ensure_ascii=False)) if is_checked else "not compared"
            lines.append(f"The field {key} is {shown}.")
    facts = [fact for fact in stated if fact not in placed]
    if not (check or stated):
        facts = _find_new_facts(answer, told, sources, list(shot.before))
    if facts:
        check["contains"] = facts
        lines.append(f"The answer has {_listed(facts)}.")
    if not any(check.values()):
        raise SetupError(
            f"The run changed no file, and its answer has no new figure or name. {_CURE}"
        )
    lines.append("No other file changes." if files else "No file changes.")
    return Expectation(check, lines)


def _free_wording(name: str, old: bytes | None, new: bytes, told: str, sources: str) -> str:
    """The lines that the model wrote itself, unless they only change a few words of a file."""
    known = set(lines_of(sources))
    lines = lines_of(text_of(name, new) or "")
    fresh = "\n".join(line for line in lines if line not in known and line.strip() not in told)
    if old is None:
        return fresh
    own = set(words(fresh)) - set(words(f"{told}\n{text_of(name, old) or ''}"))
    return fresh if sum(word.isalpha() for word in own) > _FEW_WORDS else ""


def _find_new_facts(answer: str, told: str, sources: str, files: list[str]) -> list[Fact]:
    """A file's name counts only if there is nothing else, as it is often just the source."""
    named = [name for path in files if (name := path.rpartition("/")[2]) in answer]
    rest = answer
    for name in (named := [name for name in named if holds(answer, name)]):
        rest = rest.replace(name, " ")
    facts = [f for f in _find_figures(rest) + _find_names(rest, sources) if not holds(told, f)]
    return facts or [name for name in dict.fromkeys(named) if not holds(told, name)]


def _find_figures(text: str) -> list[Fact]:
    """Numbers, dates and ids, but not the numbers of a list's items."""
    rest = _CODE.sub("x", re.sub(r"(?m)^ *\d\d?[.)] ", "", text))
    numbers = (int(n) if n.is_integer() else n for n in numbers_in(rest) if abs(n) < 1e15)
    return [f for f in dict.fromkeys([*numbers, *_CODE.findall(text)]) if holds(text, f)]


def _find_names(text: str, sources: str) -> list[Fact]:
    """Words that the sources have too, and that are nowhere written in lower case."""
    found, known = re.findall(r"\b[^\W\d_]{2,}\b", text), set(re.findall(r"\w+", sources))
    plain = COMMON_WORDS | known | {*found}
    return [word for word in dict.fromkeys(found) if word in known and word.lower() not in plain]


def _is_comparable(value: object) -> bool:
    """Free wording is not, and TOML cannot write a null."""
    if isinstance(value, dict | list):
        return all(map(_is_comparable, value.values() if isinstance(value, dict) else value))
    return len(words(value)) <= _LONGEST_FIELD if isinstance(value, str) else value is not None


def _listed(facts: Sequence[Fact]) -> str:
    return ", ".join(json.dumps(fact, ensure_ascii=False) for fact in facts)
