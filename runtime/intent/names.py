"""The names of files that stand literally in a text."""

import mimetypes
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from onbelay.runtime.jobs import Intent
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import Kind
from onbelay.tools.files.paths import Paths
from onbelay.tools.text.words import normalise

QUOTED = (
    r"""(?P<quoted>"[^"\n]{1,300}"|'[^'\n]{1,300}'|`[^`\n]{1,300}`"""
    r"|[“‘„«][^”’“»\n]{1,300}[”’“»])(?![a-z])"
)
_UNSPACED = r"\u3040-\u9fff"  # scripts that have no spaces between their words
_PART = rf"(?:[^\W{_UNSPACED}]|[.-]){{1,200}}"
_SHAPED = rf"{_PART}\.[a-z][a-z0-9]{{0,7}}"
_URL = r"(?:[a-z]{2,10}://|www\.)[!#-&(-_a-~]+"
_OPTION = r"(?<![^\s`\"'(])--?[a-z][\w-]*"
_UNLISTED_SUFFIXES = (
    ".md .toml .yaml .yml .ini .cfg .conf .log .jsonl .sql .docx .pptx .xlsx .ods .db .ts"
)
_SCRIPTS = (".py", ".sh", ".js", ".ts")
_LONGEST_SCANNED = 20_000
_FEW_FILES = 200


def named_files(text: str, paths: Paths, files: Sequence[str]) -> dict[str, list[str]]:
    """By name, in the order of the text: the paths that have it, or else the one it would have."""
    found = {}
    for name, is_argument in _names(text, paths, files):
        if places := _places(name, paths, files, is_argument):
            found[name] = places
    return found


def _names(text: str, paths: Paths, files: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each whole name, and whether it is an argument in a command line."""
    text = unicodedata.normalize("NFC", text[:_LONGEST_SCANNED]).replace("\\ ", " ")
    plain = normalise(text)
    # A name with spaces, or with no suffix, has no shape to be known by.
    folders, bases = set[str](), set[str]()
    for file in files:
        *above, base = file.split("/")
        folders.update(above)
        if normalise(base) in plain and not re.fullmatch(_SHAPED, base, re.IGNORECASE):
            is_likely = not above or len(files) <= _FEW_FILES or _stands_out(base)
            bases.update([base] * is_likely)
    # A folder that matched in both ways would make the search take exponential time.
    odd_folders = _any_of(
        f for f in folders if normalise(f) in plain and not re.fullmatch(_PART, f)
    )
    dotted, bare = (_any_of(b for b in bases if ("." in b) == dot) for dot in (True, False))
    pattern = re.compile(
        rf"(?:(?=[{_UNSPACED}])|(?<![^\W{_UNSPACED}])(?<![./*-])(?<!\w@))(?:{_URL}|{QUOTED}|"
        rf"(?P<name>/?(?:(?:{odd_folders}|{_PART})/){{0,30}}(?:(?:{dotted}|{_SHAPED})"
        rf"(?![a-z0-9@]|\.[a-z0-9])|(?-i:{bare})(?![\w/@-]|\.\w))))",
        re.IGNORECASE,
    )

    def scan(text: str, is_command: bool) -> Iterator[tuple[str, bool]]:
        for index, match in enumerate(pattern.finditer(text)):
            name, before = match["name"], text[max(0, match.start() - 60) : match.start()]
            if (quoted := match["quoted"]) and not _is_one_name(name := quoted[1:-1], paths, bases):
                yield from scan(name, quoted[0] == "`" or bool(re.search(_OPTION, name)))
            elif name:
                is_operand = is_command and index > 0 and not before.rstrip().endswith(">")
                is_value = re.search(rf"{_OPTION}[ =]$", before, re.IGNORECASE)
                yield name.removeprefix("./"), is_operand or bool(is_value)

    return scan(text, False)


def _any_of(names: Iterable[str]) -> str:
    """A pattern that prefers the longest, so that no name is taken for the start of another."""
    composed = sorted((unicodedata.normalize("NFC", name) for name in names), key=len, reverse=True)
    return "|".join(re.sub("['’]", "['’]", re.escape(name)) for name in composed) or "(?!)"


def _is_one_name(quoted: str, paths: Paths, known: Collection[str]) -> bool:
    """Unlike a command line, a URL or a list of names."""
    if quoted.rpartition("/")[2] in known and "://" not in quoted:
        return True
    if not re.search(r"\.[a-z]\w{0,7}$", quoted, re.IGNORECASE):
        return False
    if re.search(rf"{_OPTION}|{_URL}|[|<>*=\"`]", quoted, re.IGNORECASE):
        return False
    if any(is_a_file_type(word.rstrip(",;")) for word in quoted.split()[:-1]):
        return False
    program, _, last = quoted.partition(" ")
    is_run = program in paths.permissions.commands and _places(last, paths, [], True)
    return not (is_run or last.endswith(_SCRIPTS))


def with_files_found(intent: Intent, paths: Paths) -> Intent:
    """A name that no listed file has may be that of a file which is left out of the listing.

    One to read may be hidden or in a cache. One to edit may only be in what `.gitignore` lists.
    The Grant is not made from this, so such an edit asks.
    """

    def found(names: Sequence[str], kinds: Sequence[Kind]) -> tuple[str, ...]:
        places = ([] if paths.exists(n) else paths.namesakes(n, kinds) for n in names)
        return tuple(path for name, at in zip(names, places, strict=True) for path in at or [name])

    to_change = found(intent.to_change, ()) if intent.jobs == ("edit",) else intent.to_change
    to_read = found(intent.to_read, ("hidden", "cache"))
    return intent.model_copy(update={"to_read": to_read, "to_change": to_change})


def _stands_out(name: str) -> bool:
    """Somewhere in a large folder, some file is called by a common word."""
    return not (name.isalpha() and name.islower()) and not name.isdigit()


def protected_files(text: str, paths: Paths) -> list[str]:
    """Those in the text that exist and may not be read."""
    found = []
    for name, _ in _names(text, paths, []):
        try:
            paths.resolve(name)
        except ToolError as error:
            if error.code == "protected" and paths.at(name).exists():
                found.append(name)
    return list(dict.fromkeys(found))


def _places(name: str, paths: Paths, files: Sequence[str], is_argument: bool) -> list[str]:
    """A command's argument is an exact path. If it is new, it is the command's to make."""
    with suppress(ToolError):
        exact = paths.resolve(name, follow=False)
        if paths.at(exact).is_file():
            return list(dict.fromkeys([paths.resolve(name), exact]))
        if is_argument:
            return []
        ending = normalise(f"/{name}")
        if elsewhere := [file for file in files if normalise(f"/{file}").endswith(ending)]:
            return elsewhere
        host = re.match(r"[\w.-]+\.[a-z]{2,}(?=/)", name)  # of a URL with no scheme
        if is_a_file_type(name) and (not host or paths.exists(host[0])):
            return [exact]
    return []


def is_a_file_type(name: str) -> bool:
    """Unlike `db.internal`, `e.g` or `Node.js`."""
    path = PurePosixPath(name)
    known = {*mimetypes.MimeTypes().types_map[True], *_UNLISTED_SUFFIXES.split()}
    if path.name.startswith(".") and path.suffix:  # such as .env.example
        return True
    if PurePosixPath(path.stem).suffix.lower() in {*known, ".env"}:  # such as site.conf.orig
        return True
    return path.suffix.lower() in known and not (path.suffix == ".js" and path.stem.istitle())
