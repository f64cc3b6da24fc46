"""Search that ranks lines by their words, and counts a literal exactly."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from onbelay.tools.builtin.reading import around, matching_files, skipped_note
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services
from onbelay.tools.text import COMMON_WORDS, normalise, plural, some, words
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

MOST_FILES = 20_000
MOST_LINES = 8
_MOST_TERMS = 16


@dataclass
class _Findings:
    """Lines are grouped by the terms that they hold, so memory does not grow with the matches."""

    literal: str
    terms: list[str]
    exact: Counter[str] = field(default_factory=Counter)
    exact_lines: int = 0
    same_case: int = 0
    exact_samples: list[str] = field(default_factory=list)
    lines_with: Counter[str] = field(default_factory=Counter)
    samples: defaultdict[frozenset[str], list[str]] = field(
        default_factory=lambda: defaultdict(list)
    )
    lines: int = 0

    def scan(self, name: str, text: str) -> bool:
        """Take in one file, and say whether any of it may be shown."""
        plain, literal = normalise(text), normalise(self.literal)
        self.lines += plain.count("\n") + 1
        present = [term for term in self.terms if term in plain]
        if not present and literal not in plain:
            return False
        self.same_case += text.count(self.literal)
        # Chinese has no spaces, so there a term may start anywhere.
        patterns = {t: re.compile(r"(?<![a-z0-9])" * t.isascii() + re.escape(t)) for t in present}
        in_name = {term for term in self.terms if term in normalise(name)}
        for number, (line, shown) in enumerate(
            zip(plain.split("\n"), text.split("\n"), strict=True), 1
        ):
            if count := line.count(literal):
                self.exact[name] += count
                self.exact_lines += 1
                if len(self.exact_samples) < MOST_LINES:
                    self.exact_samples.append(
                        f"{name}:{number}: {around(shown, line.find(literal))}"
                    )
            elif held := [t for t in present if t in line and patterns[t].search(line)]:
                self.lines_with.update(held)
                group = self.samples[frozenset(in_name.union(held))]
                if len(group) < MOST_LINES:
                    group.append(f"{name}:{number}: {around(shown, line.find(max(held, key=len)))}")
        return True

    def best_lines(self) -> list[str]:
        """Rare terms weigh more. Lines with under half of the best weight are left out."""
        weights = {
            held: sum(math.log(1 + self.lines / (1 + self.lines_with[term])) for term in held)
            for held in self.samples
        }
        good = [held for held in weights if weights[held] >= max(weights.values()) / 2]
        good.sort(key=weights.__getitem__, reverse=True)
        return [line for held in good for line in self.samples[held]][:MOST_LINES]


@tool(pure=True, needs=("file",), timeout=120)
def search_files(query: str, path: str = ".", *, workspace: Workspace, services: Services) -> str:
    """Search inside files for words or exact text, and count the matches.

    Example: {"query": "connection refused", "path": "logs"}

    Args:
        query: Exact text, some words, or a whole question. Case is ignored.
        path: A file, folder or pattern to search in.

    Returns:
        How often the exact text occurs, then the best lines as file:line: text.
    """
    literal = query.strip()
    if not literal:
        raise ToolError("invalid_input", "The query is empty.", "Give words to look for.")
    names = matching_files(workspace, path)
    if len(names) > MOST_FILES:
        raise ToolError(
            "too_large", f"There are over {MOST_FILES} files to search.", "Give a narrower path."
        )
    found, skipped = _Findings(literal, _terms(literal)), workspace.skipped
    for name in names:
        services.check()
        try:
            document = workspace.document(name)
        except ToolError as error:
            skipped.append(error.message)
            continue
        if document.gap:
            skipped.append(f"{name}: {document.gap}.")
        if found.scan(name, document.text):
            workspace.shown.append((workspace.paths.resolve(name), None, 1))
    return "\n".join(_report(found, len(names)) + skipped_note(skipped))


def _terms(query: str) -> list[str]:
    """The query's telling words, cut to the start that they share with their other forms."""
    import snowballstemmer

    stemmer = snowballstemmer.stemmer("english")
    telling = [word for word in words(query) if word not in COMMON_WORDS] or words(query)
    stems = (stemmer.stemWord(word) for word in telling)
    starts = (s if w.startswith(s) else s[:-1] for w, s in zip(telling, stems, strict=True))
    return list(dict.fromkeys(filter(None, starts)))[:_MOST_TERMS]


def _report(found: _Findings, searched: int) -> list[str]:
    total = found.exact.total()
    if not total:
        if best := found.best_lines():
            return ["The exact text occurs 0 times. Closest lines:", *best]
        return [f"No match in {plural(searched, 'file')}. Try other words."]
    head = (
        f'"{found.literal}" occurs {plural(total, "time")} in {plural(found.exact_lines, "line")}'
    )
    if found.same_case != total:
        head += f", ignoring case ({found.same_case} in this exact case)"
    if len(found.exact) > 1:
        head += f". By file: {some([f'{name} {n}' for name, n in found.exact.most_common()], 12)}"
    first = f" The first {MOST_LINES}:" if found.exact_lines > MOST_LINES else ""
    return [f"{head}.{first}", *found.exact_samples]
