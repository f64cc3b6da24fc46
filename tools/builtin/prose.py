"""Counting a document's words, and summarising it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from onbelay.tools.calling.budget import Budget
from onbelay.tools.errors import ToolError
from onbelay.tools.services import Services, Writer
from onbelay.tools.text.words import COMMON_WORDS, normalise, words
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

LONGEST_TO_SUMMARISE = 400_000  # characters: about an hour of reading on two cores
SUMMARY_PROMPT = "{text}\n\nSummarise the text above in at most {length} words, in its language."
_SENTENCES = re.compile(r".*(?:[.!?](?=\s|$)|[。！？])", re.DOTALL)


@tool(risk="read", pure=True, needs=("file",))
def count_word_frequency(
    path: str, top: Annotated[int, Field(ge=1, le=100)] = 5, *, workspace: Workspace
) -> str:
    """Find the most frequent words in a file.

    Case is ignored, and Chinese is split into words. Example: {"path": "essay.txt", "top": 3}

    Args:
        path: The file.
        top: How many words to list.

    Returns:
        The number of words, and the most frequent ones with their counts.
    """
    document = workspace.document(path)
    counts: Counter[str] = Counter()
    for line in document.text.split("\n"):
        counts.update(words(line))
    if not counts:
        return f"{path} has no words."
    ranked = counts.most_common()
    lines = [f"{counts.total()} words. Most frequent: {_format_counts(ranked, top)}"]
    telling = [(word, count) for word, count in ranked if word not in COMMON_WORDS]
    if telling and ranked[0][0] in COMMON_WORDS:
        lines.append(f"Without common words: {_format_counts(telling, top)}")
    return "\n".join(lines + document.notes)


def _format_counts(ranked: list[tuple[str, int]], top: int) -> str:
    shown = ", ".join(f"{word} ({count})" for word, count in ranked[:top])
    tied = sum(count == ranked[0][1] for _, count in ranked[top:])
    return f"{shown}, and {tied} more as frequent" if tied else shown


@tool(risk="read", pure=True, needs=("file",), timeout=None)
def generate_summary(
    path: str,
    length: Annotated[int, Field(ge=5, le=500)] = 60,
    *,
    workspace: Workspace,
    services: Services,
) -> str:
    """Summarise a file.

    A file longer than the model's window is summarised in parts, and then the parts are.

    Args:
        path: The file.
        length: The most words in the summary.

    Raises:
        too_large: The file has over 400,000 characters.
    """
    writer = services.writer
    document = workspace.document(path)
    text = document.text.strip()
    if not text:
        return f"{path} is empty."
    if len(text) > LONGEST_TO_SUMMARISE:
        raise ToolError(
            "too_large", f"{path} has over {LONGEST_TO_SUMMARISE} characters.", "Use search_files."
        )
    text = services.filtered(text)
    # A part's summary is at most a quarter of a part, so every round shrinks the text.
    part = Budget(writer.profile.piece, services.budget.count)
    if part.tokens < 100:
        raise ToolError("too_small", "The model's window is too small to summarise in.")
    while not part.fits(text):
        notes = [
            part.scaled(0.25).head(_summarise(writer, piece, min(part.tokens // 12, 100))[0])
            for piece in _split_to_fit(text, part)
        ]
        text = "\n".join(notes)
    summary, shortened = _summarise(writer, text, length)
    gap = [f"[{note}]" for note in document.notes]
    return "\n".join([summary, *(["[Cut to length.]"] if shortened else []), *gap])


def _split_to_fit(text: str, budget: Budget) -> Iterator[str]:
    while text:
        yield (piece := budget.head(text))
        text = text[len(piece) :]


def _summarise(writer: Writer, text: str, length: int) -> tuple[str, bool]:
    """A summary of at most `length` words, and whether it had to be shortened for that."""
    prompt = SUMMARY_PROMPT.format(text=text, length=length)
    written, cut = writer.write(prompt, "summary", 2 * length + 20)
    summary = written = written.strip()
    while _count_words(summary) > length:
        summary = summary[:-1] if " " not in summary else summary.rpartition(" ")[0]
    if (cut or summary != written) and (whole := _SENTENCES.match(summary)):
        summary = whole[0]
    return summary, cut or summary != written


def _count_words(text: str) -> int:
    return len(text.split()) if normalise(text).isascii() else len(words(text))
