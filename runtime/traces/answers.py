"""A run's answer, cut into its text and its tables, for a display that can draw those."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from onbelay.runtime.journal.state import RunState
from onbelay.runtime.traces.narrate import describe_verdict
from onbelay.tools.tables.cells import read_result
from onbelay.tools.text.display import as_clause

Table = list[list[str]]
"""Its header, and then its rows."""
# An answer is seldom careful Markdown. With these rules, a path or a name would lose characters.
MARKDOWN = MarkdownIt("commonmark", {"html": False, "maxNesting": 12})
MARKDOWN.enable("table").disable(["escape", "entity", "code", "lheading", "reference"])


def without_verdict(answer: str, run: RunState) -> str:
    """For a display with the verdict below. An answer that stands alone keeps its doubt."""
    verdict = describe_verdict(run.end) if run.end and run.changed() else ""
    lines = (line for line in answer.split("\n") if not verdict.endswith(f": {as_clause(line)}."))
    return "\n".join(lines)


def split_answer(answer: str, run: RunState) -> Iterator[str | Table]:
    """A table is one in Markdown, or the rows of one of the run's own queries."""
    results = (
        a.text for a in run.attempts() if a.call.tool_name == "query_database" and a.succeeded
    )
    starts = {tuple(text.split("\n", 2)[:2]) for text in results}
    lines, done, place = answer.split("\n"), 0, 0
    while place < len(lines):
        table, length = (
            read_result(lines[place:]) if (*lines[place : place + 2],) in starts else ([], 0)
        )
        if table[1:]:
            yield from split_markdown("\n".join(lines[done:place]))
            yield table
            done = place = place + length
        else:
            place += 1
    yield from split_markdown("\n".join(lines[done:]))


def split_markdown(text: str) -> Iterator[str | Table]:
    lines, done = text.split("\n"), 0
    for node in SyntaxTreeNode(MARKDOWN.parse(text)).children:
        if node.type == "table" and node.map:
            yield from filter(None, ["\n".join(lines[done : node.map[0]]).strip("\n")])
            rows = (row for part in node.children for row in part.children)
            yield [[_plain_text(cell) for cell in row.children] for row in rows]
            done = node.map[1]
    yield from filter(None, ["\n".join(lines[done:]).strip("\n")])


def _plain_text(cell: SyntaxTreeNode) -> str:
    """Without the marks for bold or code around the whole of it."""
    text = cell.children[0].content
    return next(
        (
            text[len(m) : -len(m)]
            for m in ("**", "`")
            if text[2:] and text.split(m)[::2] == ["", ""]
        ),
        text,
    )
