"""Text made fit to show: short, quoted, and free of bad characters."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def is_writable(name: str) -> bool:
    """Whether a file's name has neither bad bytes nor control characters."""
    return not re.search(r"[\x00-\x1f\ud800-\udfff]", name)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: width * 4].split())
    return line[: width - 1] + "…" if line[width:] or text[width * 4 :] else line


def as_clause(sentence: str) -> str:
    """For the middle of another. A name such as README.md keeps its capitals."""
    is_a_word = re.match(r"[A-Z][a-z]* ", sentence)
    return (sentence[0].lower() + sentence[1:] if is_a_word else sentence).removesuffix(".")


def cut_to(line: str, longest: int) -> str:
    return f"{line[:longest]}…" if line[longest:] else line


def fence_for(text: str) -> str:
    """A Markdown fence that nothing in the text can close."""
    return "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def some(names: list[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def writable(text: str) -> str:
    """Without the lone surrogates that stand for bad bytes in names and arguments."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def spelled_out(text: str) -> str:
    """With control characters, and those that reorder text, made visible."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
