"""The rule behind a few new paths, so that code can give the other files theirs."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from difflib import SequenceMatcher
from functools import partial
from itertools import product
from pathlib import PurePosixPath

from onbelay.tools.text.alignment import shared_ends

Rule = Callable[[str], str]
_DATED = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-_.]?(0[1-9]|1[0-2])(?:[-_.]?([0-3]\d))?)?(?!\d)")


def rules_behind(
    examples: Mapping[str, str], day_of: Callable[[str], date] | None
) -> Iterator[tuple[Rule, str]]:
    """Each that gives all the examples, with the text that it writes as it is.

    A path may hold the date in the file's name or, with `day_of`, that day. Four digits in a
    name may be a serial number, so they stand for the year only if the examples need that.
    """
    source, target = next(iter(examples.items()))
    renamings = _renamings(PurePosixPath(source).name, PurePosixPath(target).name)
    for (rename, literal), day in product(renamings, dict.fromkeys([day_of, None])):
        fields = partial(_fields, rename=rename, day_of=day)
        template = _template(target, fields(source))

        def rule(
            path: str, template: str = template, fields: Callable[[str], dict[str, str]] = fields
        ) -> str:
            return template.format_map(fields(path))

        try:
            if all(rule(old) == new for old, new in examples.items()):
                yield rule, f"{literal} {re.sub(r'{[^}]*}', ' ', template)}"
        except KeyError:
            continue


def date_in(path: str) -> str | None:
    """As much of one as the file's name has, such as 2026-03."""
    found = _DATED.search(path.rpartition("/")[2])
    return found and "-".join(filter(None, found.groups()))


def _fields(path: str, rename: Rule, day_of: Callable[[str], date] | None) -> dict[str, str]:
    folder, _, old = path.rpartition("/")
    name = PurePosixPath(rename(old))
    fields = {"name": name.name, "stem": name.stem, "folder": f"{folder}/" if folder else ""}
    fields |= {"type": name.suffix[1:].lower(), "TYPE": name.suffix[1:].upper()}
    dated = date_in(path) or ""
    if day_of and "-" not in dated:
        dated = str(day_of(path))
    if dated:
        year, month, day = [*dated.split("-"), "", ""][:3]
        fields["year"] = year
        if month:
            fields |= {"month": month, "month_name": date(2000, int(month), 1).strftime("%B")}
        fields |= {"day": day} if day else {}
    return fields


def _template(target: str, fields: Mapping[str, str]) -> str:
    """Of two fields with one value, the first counts: the month before the day."""
    by_value = {value: field for field, value in [*fields.items()][::-1] if value}
    values = sorted(by_value, key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, values))})", target)
    return "".join(
        f"{{{by_value[part]}}}" if index % 2 else part.replace("{", "{{").replace("}", "}}")
        for index, part in enumerate(parts)
    )


def _renamings(old: str, new: str) -> Iterator[tuple[Rule, str]]:
    """The ways in which this name may have become that one, from the simplest."""
    yield from ((rename, "") for rename in (str, str.lower, str.upper))
    for width in range(2, 7):
        yield partial(re.sub, r"\d+(?=\D*\.\w+$)", partial(_padded, width)), ""
    head, tail = shared_ends(old, new)
    steps = SequenceMatcher(None, old, new).get_opcodes()
    pairs = [(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"][:1]
    for was, now in [*pairs, (old[head : len(old) - tail], new[head : len(new) - tail])]:
        if was:
            yield partial(_swapped, was, now, -1 if not was.isalnum() else 1), now


def _padded(width: int, number: re.Match[str]) -> str:
    return number[0].zfill(width)


def _swapped(was: str, now: str, count: int, name: str) -> str:
    return name.replace(was, now, count)
