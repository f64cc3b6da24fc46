"""What in the workspace a goal is about, judged by the words that they share."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from onbelay.runtime.prompt.overview import MOST_NAMES, Overview
from onbelay.tools.mandate import Mandate
from onbelay.tools.text import COMMON_WORDS, normalise, stems, words

Topic = Literal["tables", "documents", "general", "unknown"]
_SAMPLE = 100_000
_PERSONAL = re.compile(r"\b(?:we|our|us|my|i|here|files?|folder)\b|我|文件", re.IGNORECASE)
_SUM = re.compile(r"\d\s*(?:[*×÷^+]|/ |% of|times|divided by|plus|minus|乘以?|除以|加|减)\s*\d")
_MANY = re.compile(r"\b(?:all|every|each|everywhere|both|files)\b|所有|全部|每", re.IGNORECASE)
_LITERAL = re.compile(
    r"""(?<!\w)["'`“]([^"'`”\n]{2,60})["'`”](?!\w)|\b([A-Z]*-?\d{3,}|[A-Z]{4,}|\w+_\w+)\b""",
    re.ASCII,
)
TALLIES = re.compile(
    r"(?i)how (?:many|much|often)|\b(?:count|number|sum|total|average|mean|most|least|top|each|per|"
    r"\w+est)\b|\.csv|chart|report|多少|几|最|平均|总|每"
)
_NO_OBJECT = re.compile(r"\b(?:it|this|that|them|that one|the file|the thing)\W*$|它|那个|这个")


class Subject:
    def __init__(self, goal: str, mandate: Mandate, overview: Overview, root: Path) -> None:
        self._goal, self._mandate, self._overview, self._root = goal, mandate, overview, root
        self.query = goal
        """The goal without the names of files."""
        for name in mandate.existing | mandate.missing:
            self.query = self.query.replace(name, "")
        self._wanted = set(stems(self.query))
        self._joined = set(stems(self.query.replace("-", "")))  # a to-do list is todo.txt
        self.words = [
            word for word in self._wanted | set(words(self.query)) - COMMON_WORDS if word[2:]
        ]
        self.words.sort()
        marked = {"".join(parts) for parts in _LITERAL.findall(self.query)}
        self.literal = marked.pop() if len(marked) == 1 else ""
        """The one quotation, id or number that stands out in it."""
        self.named = [name for name in overview.files if mandate.names(name)]
        self.files = self.named or self._best_named()
        """The files that the goal names, or else those whose names fit it best."""
        self.vague = bool(mandate.kinds and _NO_OBJECT.search(goal) and len(self._wanted) <= 2)
        self.vague &= not self.files and not mandate.missing
        self.which = len(self.files) > 1 and self._means_one()
        """Whether it speaks of one file, and several fit."""
        self.doubtful = self.which or (
            not self.named and "edit" in mandate.kinds and len(self.files) > 1
        )

    def _best_named(self) -> list[str]:
        scores = {
            name: len((self._wanted | self._joined) & set(stems(name)))
            for name in self._overview.files[:MOST_NAMES]
        }
        best = max(scores.values(), default=0)
        return [name for name, score in scores.items() if score == best > 0]

    def _means_one(self) -> bool:
        if self.named or _MANY.search(self._goal):
            return False
        shared = set.intersection(*(set(words(name)) for name in self.files))
        phrases = re.findall(r"\b(?:the|my|that) ((?:\w+ ?){1,3})", self._goal.lower())
        nouns = [re.split(r" (?:to|in|into|as|from|and)\b", p)[0].split()[-1] for p in phrases]
        return any(
            n in shared | {"file"} and not n.endswith("s") and not n.isdigit() for n in nouns
        )

    def topic(self, is_general: Callable[[], bool], fits_tables: Callable[[], bool]) -> Topic:
        """The two callables ask the model, so they are left for last."""
        overview, mandate = self._overview, self._mandate
        tabled = {file for line in overview.tables for table in line.tables for file in table.files}
        if not TALLIES.search(self._goal):  # otherwise a log is text
            tabled = {file for file in tabled if not file.lower().endswith(".log")}
        lines = [line for line in overview.tables if line.tables[0].files[0] in tabled]
        if self.named:
            return (
                "tables"
                if tabled >= set(self.named) and not self._reads(self.named)
                else "documents"
            )
        if _SUM.search(self._goal) and not mandate.missing:
            return "general"
        if not overview.complete or not overview.files or mandate.kinds - {"create"}:
            return "unknown"
        if (
            self.files
            and tabled.isdisjoint(self.files)
            and re.search(r"(?i)summar|总结", self._goal)
        ):
            return "documents"
        in_tables = len(self._wanted & {stem for line in lines for stem in line.stems})
        prose = [name for name in overview.documents if name not in tabled]
        in_prose = max((self._shared_words(name, self._wanted) for name in prose), default=0)
        if in_tables and in_tables >= in_prose:
            return "tables"
        if self.literal and any(
            self._shared_words(n, {self.literal.lower()}) for n in overview.documents
        ):
            return "documents"
        if in_prose * 2 >= len(self._wanted) > 0:
            return "documents"
        if lines and not in_prose and fits_tables():
            return "tables"
        private = mandate.missing - mandate.destinations or _PERSONAL.search(self._goal)
        return "general" if not private and not in_tables and is_general() else "documents"

    def _reads(self, names: list[str]) -> bool:
        """Whether the goal treats as text what could also be a table."""
        as_text = re.search(r"(?i)summar|\bwords?\b|\bwhy\b|contain|mention|总结", self._goal)
        only_a_row = any(name.lower().endswith((".txt", ".md")) for name in names)
        return only_a_row or bool(as_text and set(names) <= set(self._overview.documents))

    def _shared_words(self, name: str, wanted: set[str]) -> int:
        text = name
        with suppress(OSError), (self._root / name).open("rb") as file:
            text += " " + file.read(_SAMPLE).decode(errors="replace")
        if name.lower().endswith((".pdf", ".docx")):
            return len(wanted) // 2  # too slow to look into here
        text = normalise(text)
        return sum(bool(re.search(r"(?<![a-z])" + re.escape(stem), text)) for stem in wanted)
