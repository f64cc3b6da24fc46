"""Which files a goal speaks of without naming them: "the jpg files", "last year's invoices"."""

import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from onbelay.tools.text import stems, words
from onbelay.tools.wording import clauses

_MEDIA = {
    "image": r"photo|picture|image|screenshot|照片|图片",
    "audio": r"audio|music|song|recording|音[乐频]",
    "video": r"video|movie|film|视频",
}
_FAMILIES = {
    r"\btext|文本": (".txt", ".md"),
    r"spreadsheet|excel|workbook|表格": (".xlsx", ".xls", ".ods", ".csv"),
    r"document|文档": (".pdf", ".doc", ".docx", ".odt", ".txt", ".md"),
    r"\bjpe?gs?\b": (".jpg", ".jpeg"),
    "markdown": (".md",),
    "python": (".py",),
}
# The names alone do not tell which files these mean.
_OPEN = re.compile(
    r"\b(?:except|but|not|others?|rest|remaining|everything|keep|by|than|before|after|that|which|"
    r"whose|about|mention\w*|contain\w*|listed)\b|除|其[他余]|按|包含|提到"
)
_REST_STAYS = re.compile(
    r"(?:\b(?:but|and) )?\b(?:leave|keep|(?:do not|don't) (?:touch|move)) "
    r"(?:(?:all )?the (?:rest|others|other files)|(?:every|any)thing else)\b[^.,;!]*"
)
_WHERE_TO = re.compile(
    r"\b(?:to|into|in|under|as) (?:(?:an?|the|new|folder|called) )*\S+|[到至进].*"
)
_FILLER = {"file", "folder", "move", "put", "delet", "remov", "sort", "archiv", "renam", "文件"}


@dataclass(frozen=True)
class Group:
    """Files of one of these types, with one of these words in their path. Empty means any."""

    suffixes: frozenset[str]
    marks: frozenset[str]

    def holds(self, path: str) -> bool:
        file = PurePosixPath(path.lower())
        named = not self.marks or not self.marks.isdisjoint(stems(str(file.with_suffix(""))))
        return named and (not self.suffixes or file.suffix in self.suffixes)


def groups(goal: str, files: Sequence[str]) -> tuple[Group, ...]:
    """One for each clause whose words fit some of the files. None if the goal leaves it open."""
    goal = _REST_STAYS.sub("", goal.lower())
    if _OPEN.search(goal):
        return ()
    present = {PurePosixPath(name).suffix.lower() for name in files} - {""}
    known = set(stems(" ".join(str(PurePosixPath(name).with_suffix("")) for name in files)))
    found, orders = [], [s for s in re.split(r"[.!?] ", goal) if any(c.kinds for c in clauses(s))]
    for clause in re.split(r"[,;，；]|\b(?:and|or|then)\b|和", ",".join(orders)):
        clause = _WHERE_TO.sub("", clause)
        suffixes = frozenset(suffix for suffix in present if _is_meant(suffix, clause))
        plain = " ".join(w for w in words(clause) if not any(_is_meant(s, w) for s in suffixes))
        marks = frozenset(stems(plain)) & known - _FILLER
        both = Group(suffixes, marks)
        if suffixes and marks and not any(map(both.holds, files)):
            found += [Group(suffixes, frozenset()), Group(frozenset(), marks)]
        elif suffixes or marks:
            found.append(both)
    folders = {name.lower().partition("/")[0] for name in files if "/" in name}
    origins = frozenset(stems(" ".join(folders & set(words(_WHERE_TO.sub("", goal))))))
    return tuple(
        replace(group, marks=group.marks or _if_any(origins, group, files)) for group in found
    )


def _if_any(marks: frozenset[str], group: Group, files: Sequence[str]) -> frozenset[str]:
    """A folder that the goal speaks of, if such files are in it."""
    return marks if any(map(replace(group, marks=marks).holds, files)) else frozenset()


def _is_meant(suffix: str, text: str) -> bool:
    medium = (mimetypes.types_map.get(suffix) or "").partition("/")[0]
    names = [rf"(?<![a-z0-9']){re.escape(suffix[1:])}s?(?![a-z0-9])", _MEDIA.get(medium)]
    names += [name for name, family in _FAMILIES.items() if suffix in family]
    return any(re.search(name, text) for name in names if name)
