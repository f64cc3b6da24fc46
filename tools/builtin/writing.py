"""Writing, editing, moving and deleting. All of it is only staged here."""

import difflib
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from onbelay.tools.builtin.reading import match_files
from onbelay.tools.builtin.word_scan import scan_for_words
from onbelay.tools.documents.reading import OFFICE
from onbelay.tools.errors import ToolError
from onbelay.tools.text.decoding import encoding_note
from onbelay.tools.text.display import plural, some
from onbelay.tools.text.file_form import TextForm
from onbelay.tools.text.words import bound_to_words, normalise
from onbelay.tools.tool import tool
from onbelay.tools.workspace import Workspace

NOT_TEXT = {
    *(".pdf", ".doc", ".odt", ".odp", ".epub", ".png", ".jpg", ".jpeg", ".zip"),
    *(*OFFICE, ".xls", ".ods", ".parquet", ".sqlite", ".sqlite3", ".db"),
}


@tool(risk="write", needs=("file",))
def write_file(path: str, content: str, *, workspace: Workspace) -> str:
    """Write a text file, a new docx from Markdown, or a new xlsx from CSV.

    Folders are made as needed. Example: {"path": "out/notes.md", "content": "# Notes\\n"}

    Args:
        path: The file. If it exists, all of it is replaced.
        content: The whole text. In an xlsx, a line `[Sheet NAME]` starts a sheet.

    Raises:
        would_lose_content: Only part of the existing file was seen. Use edit_file.
    """
    name = workspace.paths.resolve(path)
    if path.endswith("/"):
        raise ToolError("not_a_file", f"{path} is a folder.", "Give a file's path.")
    # One that the run itself has made may be made again.
    is_new = not ((workspace.paths.root / name).exists() and workspace.paths.at(name).exists())
    if name.lower().endswith((".docx", ".xlsx")) and is_new:
        from onbelay.tools.office.new_document import new_document
        from onbelay.tools.tables.saving.new_workbook import build_workbook

        # The executor checks plain text, and cannot see into a package.
        workspace.redaction.check_placeholder(name, "", content)
        make = new_document if name.lower().endswith(".docx") else build_workbook
        workspace.write_bytes(name, make(content))
    else:
        _check_is_text(name)
        workspace.write_text(name, content)
    if not workspace.change_set().changes:
        return f"Nothing changed: {name} has this text, and keeps its encoding and line ends."
    return f"Wrote {name} ({plural(len(content.splitlines()), 'line')})."


@tool(risk="write", needs=("edit",), timeout=600)
def edit_file(
    path: str,
    old: str,
    new: str,
    every: bool = False,
    whole_words: Annotated[bool, Field(json_schema_extra={"x-unlisted": True})] = False,
    *,
    workspace: Workspace,
) -> str:
    """Replace exact text in a file. An empty `old` appends.

    Example: {"path": "app.ini", "old": "port = 80", "new": "port = 8080"}

    Args:
        path: The file.
        old: Text that stands in the file exactly once.
        new: What to put in its place.
        every: Replace it wherever it stands.

    Raises:
        no_match: `old` is not in the file. The closest line is given.
        ambiguous: `old` stands more than once. Give more of its line, or set `every`.
    """
    result = replace_in_file(workspace, path, old, new, every, whole_words)
    is_a_name = old.isidentifier() and old != new and not path.lower().endswith(OFFICE)
    others = _find_other_uses(workspace, path, old) if is_a_name else []
    return f"{result} {old} is still in: {some(others)}." if others else result


def replace_in_file(
    workspace: Workspace, path: str, old: str, new: str, every: bool, whole_words: bool
) -> str:
    if path.lower().endswith(OFFICE):
        return _edit_office_file(workspace, path, old, new, every, whole_words)
    _check_is_text(path)
    form = TextForm.of(path, data := workspace.read_bytes(path))
    text = form.text_to_edit(data)
    edited, count = _replace(text, old, new, every, whole_words)
    _check_count(count, old, every, lambda: workspace.redaction.source(path, text))
    if edited == text:
        return f"Nothing changed in {path}."
    workspace.write_bytes(path, form.encode(edited))
    if not new.isascii() and (note := encoding_note(data)):
        workspace.notes.append(f"{path}: {note}")
    return f"Made {plural(count, 'replacement')} in {path}." if old else f"Appended to {path}."


def _edit_office_file(
    workspace: Workspace, path: str, old: str, new: str, every: bool, whole_words: bool
) -> str:
    from onbelay.tools.office.replacing import replace_text

    workspace.redaction.check_placeholder(path, old, new)
    data = workspace.read_bytes(path)
    made = replace_text(path, data, old, new, every, whole_words)
    _check_count(
        made.count, old, every, lambda: workspace.redaction.source(path, made.text), made.notes
    )
    if made.data == data:
        return f"Nothing changed in {path}."
    workspace.write_bytes(path, made.data)
    workspace.notes += [note for note in dict.fromkeys(made.notes) if note not in workspace.notes]
    workspace.concerns += dict.fromkeys(made.concerns)
    return f"Made {plural(made.count, 'replacement')} in {path}." if old else f"Appended to {path}."


def _check_count(
    count: int, old: str, every: bool, shown: Callable[[], str], notes: Sequence[str] = ()
) -> None:
    """Hints quote only `shown`."""
    if count == 0:
        lines = [line[:200] for line in shown().splitlines()[:5000]]
        text, wanted = "\n".join(lines), [line[:200] for line in old.strip().splitlines()] or [old]
        wrong = next((line for line in wanted if line not in text), wanted[0])
        close = difflib.get_close_matches(wrong, lines, 1, 0.4)
        hint = f"The closest line is: {close[0]}" if close else "Read the file and copy the text."
        raise ToolError("no_match", " ".join(["`old` is not in the file.", *notes]), hint)
    if count > 1 and not every:
        raise ToolError(
            "ambiguous", f"`old` stands {count} times.", "Give more of its line, or set every=true."
        )


def _find_other_uses(workspace: Workspace, path: str, name: str) -> list[str]:
    """Other files of the same kind that use a name which is being replaced."""
    edited, pattern = workspace.paths.resolve(path), rb"\b%s\b" % re.escape(name.encode())
    suffix, found = PurePosixPath(edited).suffix, []
    alike = workspace.files_by_suffix[suffix]
    held, _ = scan_for_words(alike, [normalise(name)], workspace, lambda: None)
    for other in (one for one, words in held.items() if words and one != edited):
        with suppress(ToolError):
            found += [other] if re.search(pattern, workspace.read_bytes(other)) else []
    return found


def _replace(text: str, old: str, new: str, every: bool, whole_words: bool) -> tuple[str, int]:
    """Line breaks match in any style, and new ones follow the file's."""
    if every and {old, new} <= {"\r\n", "\n", "\r"}:  # a conversion of the line ends
        edited, count = re.subn(r"\r?\n" if old == "\n" else old, new, text)
        return edited, count or 1
    ending = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
    new = re.sub(r"\r?\n", ending, new)
    if not old:
        gap = "" if not text or text.endswith(("\n", "\r")) or new.startswith(ending) else ending
        end = ending if text.endswith(ending) and not new.endswith(ending) else ""
        return text + gap + new + end, 1
    pattern = r"(?:\r\n|\r|(?<!\r)\n)".join(map(re.escape, re.split(r"\r?\n", old)))
    pattern = bound_to_words(pattern, old) if whole_words else pattern
    if not new and "\n" not in old:  # a line that is taken out leaves no blank one
        pattern = rf"(?<![^\r\n]){pattern}(?:\r\n?|\n)|{pattern}"
    edited, count = re.subn(pattern, lambda found: _keep_line_ends(found[0], new), text)
    if count == 0 and (placed := _replace_in_section(text, old, new)):
        return placed, 1
    return edited, count


def _keep_line_ends(old: str, new: str) -> str:
    """In a file with mixed line ends, a line that stays or is only changed keeps its own."""
    before, after = (re.split(r"(\r\n?|\n)", text) for text in (old, new))
    if len({*before[1::2], *after[1::2]}) > 1:
        matcher = difflib.SequenceMatcher(None, before[:-1:2], after[:-1:2])
        for _, start, end, first, last in matcher.get_opcodes():
            for was, now in zip(range(start, end), range(first, last), strict=False):
                after[2 * now + 1] = before[2 * was + 1]
    return "".join(after)


def _replace_in_section(text: str, old: str, new: str) -> str | None:
    """A weak caller writes `[section] key = 1`, though other lines stand between the two."""
    wanted, given = (re.fullmatch(r"(\[[^\]\n]+\])\s+(.+?)\s*", part) for part in (old, new))
    if not (wanted and given and wanted[1] == given[1]):
        return None
    head, line = map(re.escape, wanted.groups())
    found = list(re.finditer(rf"(?m)^{head}[^\[]*?^[ \t]*({line})(?=\s*?$)", text))
    return (
        text[: found[0].start(1)] + given[2] + text[found[0].end(1) :] if len(found) == 1 else None
    )


def _check_is_text(name: str) -> None:
    if (suffix := PurePosixPath(name).suffix.lower()) in NOT_TEXT:
        hint = "Change it with edit_file or code, or write" if suffix in OFFICE else "Write"
        why = f"A {suffix} file is not plain text."
        raise ToolError("not_text", why, f"{hint} a .md or .csv file.")


@tool(risk="write", needs=("file",))
def move_files(pattern: str, to: str, *, workspace: Workspace) -> str:
    """Move all files that match a pattern like *.log into a folder, or rename one file.

    Example: {"pattern": "*.jpg", "to": "photos/"}

    Args:
        pattern: A file, a folder, or a pattern such as "*.jpg".
        to: A folder, which is made if needed. For one file, it may be the new name.

    Raises:
        exists: A file would be overwritten. Nothing is moved.
    """
    source, target = (workspace.paths.resolve(p, follow=False) for p in (pattern, to))
    into = to.endswith("/") or workspace.paths.at(target).is_dir()
    if _is_folder(workspace, source):
        target = f"{target}/{PurePosixPath(source).name}" if into else target
        if f"{target}/".startswith(f"{source}/"):
            raise ToolError("bad_path", "A folder cannot go into itself.", "Use another folder.")
        inside = _list_contents(workspace, source)
        names = [name for name, is_folder in inside.items() if not is_folder]
        pairs = {name: target + name.removeprefix(source) for name in inside}
    else:
        names = _match_files_or_link(workspace, pattern)
        bare = not PurePosixPath(target).suffix and PurePosixPath(source).suffix
        alike = PurePosixPath(names[0]).suffix == PurePosixPath(target).suffix != ""
        if alike and names[1:] and not into:
            raise ToolError(
                "ambiguous",
                f"{pattern} matches {plural(len(names), 'file')}, and {to} is the name of one.",
                "Find out which file is meant, or give a folder.",
            )
        renaming = not into and (alike or (names == [source] and not bare))
        pairs = {n: target if renaming else f"{target}/{PurePosixPath(n).name}" for n in names}
    if names and not (pairs := {old: new for old, new in pairs.items() if old != new}):
        return f"Nothing to move: {some(names)} already in {target}."
    workspace.move_all({o: workspace.paths.resolve(n, follow=False) for o, n in pairs.items()})
    moved = [name for name in names if name in pairs]
    left = _describe_unmatched(workspace, names, f"{target}/")
    return f"Moved {plural(len(moved), 'file')} to {target}: {some(moved)}.{left}"


def _describe_unmatched(workspace: Workspace, taken: list[str], beside: str) -> str:
    """Files of the same kind that a pattern missed, which a weak caller would forget."""
    kinds, gone = {PurePosixPath(name).suffix for name in taken}, set(taken)
    within = os.path.commonprefix(taken).rpartition("/")[0]  # noqa: RUF071
    rest = [
        name
        for kind in sorted(kinds)
        for name in workspace.files_by_suffix[kind]
        if name.startswith(within) and name not in gone and not name.startswith(beside)
    ]
    return f" Not matched: {some(rest)}." if rest else ""


@tool(risk="write", needs=("file",))
def copy_file(path: str, to: str, *, workspace: Workspace) -> str:
    """Copy a file.

    Args:
        path: The file.
        to: The copy's path, or a folder.

    Raises:
        exists: A file would be overwritten. Nothing is copied.
    """
    source, target = workspace.existing_file(path), workspace.paths.resolve(to, follow=False)
    bare = PurePosixPath(source).suffix and not PurePosixPath(target).suffix
    if to.endswith("/") or workspace.paths.at(target).is_dir() or bare:
        target = workspace.paths.resolve(f"{target}/{PurePosixPath(source).name}", follow=False)
    workspace.copy(source, target)
    return f"Copied {source} to {target}."


@tool(risk="write", needs=("file",))
def delete_files(pattern: str, *, workspace: Workspace) -> str:
    """Delete all files that match a pattern like *.bak, or **/*.bak for subfolders too.

    Args:
        pattern: A file, a folder, or a pattern such as "tmp/*.bak".
    """
    name = workspace.paths.resolve(pattern, follow=False)
    if _is_folder(workspace, name):
        inside = _list_contents(workspace, name)
        names = [name for name, is_folder in inside.items() if not is_folder]
        for folder in inside.keys() - names:
            workspace.stage(folder, workspace.paths.draft.entry(folder), None)
    else:
        names = _match_files_or_link(workspace, pattern)
    for file in names:
        workspace.delete(file)
    left = _describe_unmatched(workspace, names, "/")
    return f"Deleted {plural(len(names), 'file')}: {some(names)}.{left}"


def _match_files_or_link(workspace: Workspace, pattern: str) -> list[str]:
    """A link to a folder stands for itself, and not for the files behind it."""
    name = workspace.paths.resolve(pattern, follow=False)
    return [name] if workspace.paths.draft.is_link(name) else match_files(workspace, pattern)


def _is_folder(workspace: Workspace, name: str) -> bool:
    paths = workspace.paths
    return name != "." and paths.at(name).is_dir() and not paths.draft.is_link(name)


def _list_contents(workspace: Workspace, folder: str) -> dict[str, bool]:
    """A folder and all that is in it, each with whether it is a folder.

    One with protected parts cannot be taken whole.
    """
    hidden: list[str] = []
    listed = workspace.paths.entries(folder, lambda name, why: hidden.append(name), everything=True)
    found = {name: entry.is_dir(follow_symlinks=False) for name, entry in listed}
    if any(map(workspace.paths.is_beyond_reach, [folder, *hidden])):
        raise ToolError("not_allowed", f"{folder} holds files that were not given to this run.")
    if hidden:
        raise ToolError(
            "protected",
            f"{folder} holds {some(hidden, 3)}, which must stay where it is.",
            f"Use a pattern such as {folder}/*.",
        )
    return {folder: True} | found
