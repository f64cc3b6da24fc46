"""Tools that test whether what a saved skill relied on still holds. Each fails if it does not."""

import hashlib
import re
from collections.abc import Iterable
from difflib import get_close_matches

from onbelay.tools.errors import ToolError
from onbelay.tools.files.paths import matches
from onbelay.tools.services import Services
from onbelay.tools.tables.cells import as_csv
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.querying.query import run_query
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.tables.sheet_text import read_any_file
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.key_sentences import sentences
from onbelay.tools.text.words import has_digits, stems
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

ANY, FIGURE = "…", r"(?<![\d.,])\d++(?:[.,:/-]\d++)*+"
_NEEDS = ("strategy", "skill")
_LEAST_SHARED = 2  # words, for a sentence to be on the same subject


def digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def list_sentences(text: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in sentences(text)]


def find_related(passages: Iterable[str], text: str) -> list[str]:
    """The sentences with a figure that are about the same thing as one of the passages."""
    subjects = [{stem for stem in stems(one) if not has_digits(stem)} for one in passages]
    return [
        sentence
        for sentence in filter(has_digits, list_sentences(text))
        if any(len(words.intersection(stems(sentence))) >= _LEAST_SHARED for words in subjects)
    ]


@tool(risk="read", needs=_NEEDS, timeout=600)
def expect_columns(
    table: str, columns: dict[str, str], *, workspace: Workspace, services: Services
) -> dict[str, str]:
    """Test that a table has these columns, each a number, a date or text. It gives all of them."""
    with run_query(f"SELECT * FROM {table} LIMIT 0", "show", workspace, services) as answer:
        found = dict(zip(map(key, answer.names), map(_name_type, answer.types), strict=True))
    for name, kind in columns.items():
        if key(name) not in found:
            cause = f"{table} no longer has the column {name}. It has {some([*found], 30)}."
            raise ToolError("misfit", cause)
        if found[key(name)] != kind:
            cause = f"In {table}, the column {name} was {kind}, and is now {found[key(name)]}."
            raise ToolError("misfit", cause)
    return found


def _name_type(name: str) -> str:
    is_a_date = name.startswith(("DATE", "TIMESTAMP"))
    return "number" if NUMERIC.fullmatch(name) else "date" if is_a_date else "text"


@tool(risk="read", needs=_NEEDS, timeout=600)
def expect_text(
    path: str, passages: list[str], related: list[str] | None = None, *, workspace: Workspace
) -> str:
    """Test that a document still says this, and has no further figures on the same subject.

    `related` has the digests of the other sentences on it that there were.
    """
    text = read_any_file(workspace, path).text
    now, faults = list_sentences(text), []
    for passage in passages:
        if passage not in now:
            closest = get_close_matches(passage, now, 1, 0.5)
            instead = f" It now says “{closest[0]}”" if closest else ""
            faults.append(f"{path} no longer says “{passage}”{instead}")
    known = {*map(digest, passages), *(related or ())}
    news = [one for one in find_related(passages, text) if digest(one) not in known]
    if news and not faults:
        faults.append(f"{path} now also says “{one_line(' '.join(news), 400)}”")
    if faults:
        raise ToolError("misfit", "\n".join(faults[:5]))
    return "It still says that."


@tool(risk="read", needs=_NEEDS, timeout=600)
def expect_same(path: str, content: str, given: str = "", *, workspace: Workspace) -> str:
    """Test that a file's text, with the values that are `given`, still has the digest `content`."""
    if digest(read_any_file(workspace, path).text, given) != content:
        what = f"{path} or a value" if given else path
        raise ToolError("misfit", f"{what} has changed, and a step was written for what it held.")
    return "It is the same."


@tool(risk="read", needs=_NEEDS, timeout=600)
def expect_header(path: str, line: str, *, workspace: Workspace) -> str:
    """Test that a file starts with this line. A script depends on its order and its separator."""
    if (now := first_line(read_any_file(workspace, path).text)) != line:
        cause = f"A script reads {path}, whose first line was “{line}” and is now “{now}”."
        raise ToolError("misfit", cause)
    return "It is the same."


def first_line(text: str) -> str:
    return one_line(text.partition("\n")[0], 1000)


@tool(risk="read", needs=_NEEDS, timeout=600)
def expect_figures(path: str, text: str, *, workspace: Workspace) -> str:
    """Find a text in which each … is any figure. It gives those of the one place that has it."""
    pattern = f"({FIGURE})".join(map(re.escape, text.split(ANY)))
    found = list(re.finditer(pattern, workspace.document(path, source=True).text + "\n"))
    if len(found) != 1:
        raise ToolError("misfit", f"{path} has “{text.strip()}” {len(found)} times, and not once.")
    figures = found[0].groups()
    return as_csv([[f"figure{n + 1}" for n in range(len(figures))], figures])


@tool(risk="read", needs=_NEEDS)
def expect_files(folder: str, only: list[str], among: str = "", *, workspace: Workspace) -> str:
    """Test that a folder has no files like `among` but those with these names or patterns."""
    names, patterns = set(only), [one for one in only if "*" in one]
    inside = (
        n for n in workspace.walk(workspace.paths.resolve(folder)) if not among or matches(n, among)
    )
    if new := [n for n in inside if n not in names and not any(matches(n, p) for p in patterns)]:
        raise ToolError("misfit", f"The steps know nothing of {some(new)}.")
    return "It has no others."
