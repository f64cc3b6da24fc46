"""The lines that show a definition and its uses, where a file is too long to show whole."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from onbelay.tools.code.mentions import find_mentions
from onbelay.tools.code.outline import Definition, Outline, outline_of

_MOST_DEFINITIONS, _MOST_USES, _MOST_IMPORTS = 3, 4, 6
_OPENINGS, _NEAR = (6, 20, 40), 12  # lines
_CLOSING = re.compile(r"\s*(?:[)\]}]|(?:end|fi|done|esac)\b)")


def lines_to_edit(
    outline: Outline, definitions: Sequence[Definition], room: int, given: Iterable[int] = ()
) -> set[int]:
    """The given lines, and what else fits in so many characters: definitions, imports and uses.

    Of a definition that is too long, it has the first lines.
    """
    shown = set(given)

    def add(lines: range) -> bool:
        more = shown | _frame(outline, lines)
        if fits := sum(len(outline.lines[index]) + 1 for index in more) <= room:
            shown.update(more)
        return fits

    definitions = definitions[:_MOST_DEFINITIONS]
    for one in definitions:
        if not add(one.lines):
            add(range(one.lines.start, one.line + 1))
    for one, count in product(definitions, _OPENINGS):
        add(one.lines[:count])
    definitions = [one for one in definitions if one.line in shown]
    for lines in outline.imports[:_MOST_IMPORTS]:
        add(lines)
    for one in definitions:
        add(range(one.comment.start, one.line + 1))
    for use in islice(_uses(outline, definitions), _MOST_USES):
        add(use)
    return shown


def ranges_to_read(
    name: str, text: str, question: str, size: int, most: int
) -> tuple[list[range], bool]:
    """What a question names, in pieces of `size` characters. Then each use, under its function.

    Also whether these are surely meant, and none is left out.
    """
    outline, ranges = outline_of(name, text), list[range]()
    mentions = find_mentions(question, outline)
    definitions = [mention.definition for mention in mentions[:_MOST_DEFINITIONS]]
    for one in definitions:
        start, length = one.comment.start, 0
        for index in range(start, one.lines.stop):
            length += len(outline.lines[index]) + 1
            if length > size and index > start:
                ranges.append(range(start, index))
                start, length = index, len(outline.lines[index]) + 1
        ranges.append(range(start, one.lines.stop))
    uses = _uses(outline, definitions)
    for use in islice(uses, most):
        heads = [one.line for one in outline.enclosing(use.start)[-1:] if one.line < use.start]
        if heads and use.start - heads[0] <= _NEAR:
            use, heads = range(heads[0], use.stop), []
        for lines in [*(range(head, head + 1) for head in heads), use]:
            if ranges[-1].start <= lines.start <= ranges[-1].stop:
                ranges[-1] = range(ranges[-1].start, max(ranges[-1].stop, lines.stop))
            elif lines not in ranges:
                ranges.append(lines)
    is_cut = ranges[most:] or mentions[_MOST_DEFINITIONS:] or next(uses, None)
    return ranges[:most], bool(mentions) and mentions[0].is_sure and not is_cut


def _uses(outline: Outline, definitions: Sequence[Definition]) -> Iterator[range]:
    for name in dict.fromkeys(one.name for one in definitions):
        uses = outline.uses(name)
        yield from (use for use in uses if not any(use.start in one.lines for one in definitions))


def _frame(outline: Outline, part: range) -> set[int]:
    """With the lines that open and close the blocks around it.

    A model that writes an excerpt again would close any block that is left open.
    """
    lines = outline.lines
    around = [one for one in outline.enclosing(part.start) if one.line < part.start]
    shown = {*part, *(one.line for one in around), *_openings(lines, part.start)}
    for index in sorted(shown):
        while (index := _closing(lines, index)) not in shown:
            shown.add(index)  # which may open another, as `} else {` does
    # Without the blank lines above it, what is put before a definition would land further up.
    for index in [part.start, *(one.line for one in around)]:
        while index > 0 and not lines[index - 1].strip():
            shown.add(index := index - 1)
    return shown


def _openings(lines: Sequence[str], start: int) -> Iterable[int]:
    depth, is_continued = indent(lines[start]), bool(_CLOSING.match(lines[start]))
    for index in range(start - 1, -1, -1):
        if not (depth or is_continued):
            return
        if lines[index].strip() and indent(lines[index]) < depth + is_continued:
            yield index
            depth, is_continued = indent(lines[index]), bool(_CLOSING.match(lines[index]))


def _closing(lines: Sequence[str], start: int) -> int:
    """The line that closes what this one opens. If there is none, this one."""
    depth = indent(lines[start])
    for index in range(start + 1, len(lines)) if lines[start].strip() else ():
        if lines[index].strip() and indent(lines[index]) <= depth:
            return (
                index if indent(lines[index]) == depth and _CLOSING.match(lines[index]) else start
            )
    return start


def indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
