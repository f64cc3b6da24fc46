"""The files that a run is restricted to: those in `files=`, or marked with @ in its goal."""

import os
import re
from collections.abc import Collection
from difflib import get_close_matches
from itertools import islice

from onbelay.runtime.intent.names import QUOTED, is_a_file_type, named_files
from onbelay.runtime.journal.settings import Settings
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.paths import Paths, expanded
from onbelay.tools.text.display import writable

Files = Collection[str | os.PathLike[str]]
_CODE = r"```.*?```|`[^`@\n][^`\n]*`"
_MARK = re.compile(rf"{_CODE}|(?<![^\W\u3040-\u9fff])(?<![/\\@])(?P<at>@)(?=\S)", re.DOTALL)
_END = re.compile(r"(?<=\S)(?![^\W\u3040-\u9fff]|[/\\*@]|[.-]\w|(?<=/)\w)")
_MOST_ENDS, _LONGEST_PATH, _MOST_NAMED = 40, 1000, 20
_LEAST_LIKENESS = 0.85


def with_files(settings: Settings, files: Files | None, paths: Paths) -> Settings:
    """The run's settings with its files, and with a goal that has them as ordinary names.

    Raises:
        SetupError: One of them does not exist, or may not be used.
    """
    paths = paths.for_run()
    if files is None:
        goal, marked = _read_marks(settings.goal, paths, settings.relayed)
        chosen = tuple(dict.fromkeys([*marked, *_named(goal, paths)])) if marked else None
        return settings.model_copy(update={"goal": goal, "files": chosen})
    if isinstance(files, str | os.PathLike):
        raise SetupError("files must be a list of paths, not one path.")
    given = [_existing(os.fspath(file), paths) for file in files]
    restrict(paths, chosen := tuple(name for names in given for name in names))
    goal = _read_marks(settings.goal, paths, settings.relayed)[0]
    unnamed = {names[0] for names in given} - {".", *_named(goal, paths)}
    if goal.strip() and 0 < len(unnamed) <= _MOST_NAMED:
        spelled = (f'"{n}/"' if paths.at(n).is_dir() else f'"{n}"' for n in sorted(unnamed))
        goal = f"{goal.rstrip()} (Files: {', '.join(spelled)})"
    return settings.model_copy(update={"goal": goal, "files": chosen, "files_are_fixed": True})


def files_after(settings: Settings, answer: str | None, paths: Paths) -> tuple[str, ...] | None:
    """An answer may name more files, unless a program chose them."""
    if settings.files is None or settings.files_are_fixed or not answer:
        return settings.files
    answer, marked = _read_marks(answer, paths := paths.for_run(), is_lenient=True)
    return (*settings.files, *marked, *_named(answer, paths))


def restrict(paths: Paths, files: tuple[str, ...] | None, made: Collection[str] = ()) -> None:
    """What a resumed run has `made` stays in its reach."""
    if files is not None:
        paths.restrict(files)
        for name in made:
            paths.expect_change(name)
        paths.take_goal("\n".join(f"./{name}" for name in files))  # hidden ones count as named


def _named(text: str, paths: Paths) -> list[str]:
    paths.take_goal(text)
    found = named_files(text, paths, list(paths.files()))
    return [path for places in found.values() for path in places]


def _read_marks(text: str, paths: Paths, is_lenient: bool) -> tuple[str, list[str]]:
    """The text without the @ before each path, and those paths. Code in backticks has none."""
    marked: list[str] = []

    def unmark(match: re.Match[str]) -> str:
        if not match["at"]:
            return match[0]
        rest = text[match.end() : match.end() + _LONGEST_PATH].partition("\n")[0]
        rest = rest.replace("\\ ", " ")
        # A name may have spaces and punctuation, so only the disk can tell where it ends.
        starts = [rest[: end.start()] for end in islice(_END.finditer(rest), _MOST_ENDS)]
        if quoted := re.match(QUOTED, rest):
            starts = [quoted["quoted"][1:-1]]
        starts = [start for start in starts if re.search(r"\w", start) and start[-1] != "."]
        name = next((start for start in reversed(starts) if _is_there(start, paths)), None)
        in_quotes = text.endswith(tuple("`\"'"), 0, match.start())  # as in from "@/app.js"
        if not (name or is_lenient or in_quotes) and starts:
            is_a_call = rest.startswith(f"{starts[0]}(")
            if quoted or (not is_a_call and _looks_like_a_path(starts[0], paths)):
                name = starts[0]
            elif not is_a_call:
                name = next((start for start in starts if _is_mistyped(start, paths)), None)
        marked.extend(_existing(name, paths) if name else ())
        return "" if name else "@"

    return _MARK.sub(unmark, text), marked


def _is_there(name: str, paths: Paths) -> bool:
    # Resolving is slow, and needed only if the name exists or may be stored with other accents.
    whole = os.path.join(paths.root, os.path.expanduser(name))  # noqa: PTH111, PTH118
    if name.isascii() and not os.path.lexists(whole.replace("\\", "/")):
        return False
    try:
        return paths.exists(paths.resolve(expanded(name)))
    except ToolError as error:
        return error.code in ("protected", "not_allowed") and os.path.lexists(whole)


def _looks_like_a_path(name: str, paths: Paths) -> bool:
    """Unlike `@ann`, `@app.route` or `@types/node`."""
    top, slash, _ = name.partition("/")
    is_in_a_folder = slash and (top in ("..", "~", name[:-1]) or (top and _is_there(top, paths)))
    return bool(is_in_a_folder) or is_a_file_type(name)


def _is_mistyped(name: str, paths: Paths) -> bool:
    """It starts nearly like a folder's name, or like a name that has as many spaces."""
    top = name.partition("/")[0].casefold()
    names = (
        base.casefold()
        for base, entry in paths.draft.listing(".").items()
        if base.count(" ") == top.count(" ") and (" " in base or entry.is_dir())
    )
    return bool(get_close_matches(top, [n for n in names if n[0] != "."], 1, _LEAST_LIKENESS))


def _existing(given: str, paths: Paths) -> list[str]:
    """Its path from the root, and for a link also that of its target."""
    try:
        names = [paths.resolve(expanded(given), follow=follow) for follow in (False, True)]
    except ToolError as error:
        raise SetupError(f"{error.message} Name another file.") from None
    if not (given and paths.at(names[1]).exists()):
        raise SetupError(f"There is no {given!r} in the workspace. {paths.closest(given)}")
    if writable(given) != given:  # the journal could not record it
        raise SetupError(f"The name {given!a} is not valid text. Rename the file.")
    return list(dict.fromkeys(names))
