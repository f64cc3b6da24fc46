"""What code can work out about a goal, so that the model need not."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

_MOST_PARTS = 5
_SPLIT = re.compile(r"(?<=[.?!;])\s+|,?\s+(?:and then|and also|and|then)\s+|,\s+|\n")
_TELLS = re.compile(
    r"(?:what|which|who|how (?:many|much|long|often)|why|find|count|list|tell me|summari[sz]e|"
    r"explain|describe|calculate|compute|give me)\s+\S",
    re.IGNORECASE,
)
_DAY = timedelta(days=1)


def parts(goal: str) -> list[str]:
    """The things that a goal wants to be told, if there are several. A small model drops some."""
    clauses = (clause.strip(" .;") for clause in _SPLIT.split(goal) if len(clause) < 160)
    found = list(dict.fromkeys(clause for clause in clauses if _TELLS.match(clause)))
    return found if 2 <= len(found) <= _MOST_PARTS else []


def joined(answers: dict[str, str]) -> str:
    """One text from the answers to a goal's parts."""
    return "\n".join(
        f"{part[0].upper()}{part[1:]}{'' if part.endswith('?') else ':'} {text}"
        for part, text in answers.items()
    )


def periods(goal: str, today: date) -> Iterator[tuple[str, date, date]]:
    """Each period that the goal names relative to today, with its first and last day."""
    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    quarter = first.replace(month=(today.month - 1) // 3 * 3 + 1)
    before, new_year = quarter - _DAY, first.replace(month=1)
    known = {
        "yesterday|昨天": (today - _DAY, today - _DAY),
        "(?:last|previous) week|上周": (monday - 7 * _DAY, monday - _DAY),
        "this week|本周": (monday, monday + 6 * _DAY),
        "(?:last|previous) month|上个?月": ((first - _DAY).replace(day=1), first - _DAY),
        "this month|本月|这个月": (first, (first + 31 * _DAY).replace(day=1) - _DAY),
        "(?:last|previous) quarter|上个?季度": (date(before.year, before.month - 2, 1), before),
        "(?:last|previous) year|去年": (date(today.year - 1, 1, 1), new_year - _DAY),
    }
    for pattern, (start, end) in known.items():
        # "The last month of 2024" is not relative to today.
        if match := re.search(rf"(?:{pattern})(?! (?:of|in)\b)", goal, re.IGNORECASE):
            yield match[0], start, end
