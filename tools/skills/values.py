"""What may vary in a saved skill, and the spellings in which its steps may have it."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from pathlib import PurePosixPath

from onbelay.tools.errors import SetupError
from onbelay.tools.skills.recipe import Kind, Recipe
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.text.display import is_writable

NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.ASCII)
_DAY = timedelta(1)
_LONGEST = 1000  # characters


def settle_values(recipe: Recipe, given: Mapping[str, object], today: date) -> dict[str, str]:
    """All of them, with defaults for the others. Raises SetupError for one that cannot be used."""
    for name in given.keys() - recipe.values.keys():
        has = f"It has: {', '.join(recipe.values)}." if recipe.values else "It has none."
        raise SetupError(f"The skill has no value {name}. {has}")
    return {
        name: settle(name, value.kind, str(given.get(name, value.default)), today)
        for name, value in recipe.values.items()
    }


def settle(name: str, kind: Kind, given: str, today: date) -> str:
    text = given.strip()
    if not text or text[_LONGEST:] or not is_writable(text):
        raise SetupError(f"{name} must be one line of up to {_LONGEST} characters.")
    if kind == "number" and not NUMBER.fullmatch(text):
        raise SetupError(f"{name} must be a number such as 1250.5, not {text!r}.")
    if kind != "month":
        return text
    if found := re.fullmatch(r"([12][0-9]{3})-(0?[1-9]|1[0-2])", text):
        return f"{found[1]}-{found[2]:0>2}"
    if month := read_month(text, today):
        return month
    raise SetupError(f"{name} must be a month such as 2026-05, May or last month, not {text!r}.")


def read_month(text: str, today: date) -> str | None:
    """Without a year, the latest one that has begun."""
    if (back := {"this month": 0, "last month": 1}.get(text.casefold())) is not None:
        return f"{today.replace(day=1) - back * _DAY:%Y-%m}"
    if not re.search(r"[^\W\d]", text):  # 5/6 could be either
        return None
    import dateparser

    settings = {"RELATIVE_BASE": datetime.combine(today, time()), "PREFER_DATES_FROM": "past"}
    found = dateparser.parse(text, settings=settings | {"PREFER_DAY_OF_MONTH": "first"})
    return f"{found:%Y-%m}" if found and 1000 < found.year < 3000 else None


def spell(kind: Kind, value: str) -> dict[str, str]:
    """By the word that follows the dot in `{{month.last}}`. The value itself has none."""
    if kind == "month":
        first = date.fromisoformat(f"{value}-01")
        after, before = (first + 31 * _DAY).replace(day=1), first - _DAY
        days = {"first": first, "last": after - _DAY, "next": after, "previous_last": before}
        patterns = {
            "": "%Y-%m",
            "key": "%Y_%m",
            "name": "%B",
            "short": "%b",
            "year": "%Y",
            "mm": "%m",
        }
        return (
            {form: str(day) for form, day in days.items()}
            | {form: format(first, pattern) for form, pattern in patterns.items()}
            | {"previous": f"{before:%Y-%m}", "lower": f"{first:%B}".lower()}
            | {"number": str(first.month), "previous_name": f"{before:%B}"}
        )
    if kind == "file":
        path = PurePosixPath(value)
        return {"": value, "name": path.name, "stem": path.stem, "key": key(path.stem)}
    if kind == "number":
        is_a_year = re.fullmatch(r"(?:19|20)\d\d", value)
        near = {"next": str(int(value) + 1), "previous": str(int(value) - 1)} if is_a_year else {}
        return {"": value} | near
    return {"": value, "lower": value.lower(), "upper": value.upper(), "key": key(value)}


def spell_all(recipe: Recipe, values: Mapping[str, str]) -> dict[str, dict[str, str]]:
    return {name: spell(recipe.values[name].kind, value) for name, value in values.items()}
