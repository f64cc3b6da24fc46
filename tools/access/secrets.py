"""Finding keys and passwords in a text: by their shape, their label or their column."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from pydantic_core import to_json

REDACTED = "[REDACTED]"
Span = tuple[int, int]

_PASSWORDS = (
    *("password", "passwd", "passphrase", "passcode", "passwort", "kennwort", "wachtwoord"),
    *("mot de passe", "contraseña", "пароль", "密码", "パスワード"),
)
_KINDS_OF_KEY = ("secret", "api", "access", "private", "auth", "signing", "encryption", "master")
_KEY = rf"(?:{'|'.join(_KINDS_OF_KEY)})[_ -]?key"
_AFTER_ITS_KIND = "|".join(f"(?<={kind}key)|(?<={kind}[_ -]key)" for kind in _KINDS_OF_KEY)
_TOKEN = r"(?:access|api|auth|refresh|bearer|session)[_ -]?token"
_SURE = rf"{'|'.join(_PASSWORDS)}|(?:db|smtp|admin|mail|user)_(?:pass|pwd)|{_KEY}|{_TOKEN}"
_SURE_LABEL = re.compile(rf"(?:{_SURE}|client[_ -]?secret|(?<![a-z])pwd)$")
_LOOSE_LABEL = re.compile(r"(?<!page_)(?<!next_)(?:secret|token)$")
_FIELD = re.compile(
    rf"(?!(?:has|is|needs|uses?|reset|forgot|change|require[sd]?)[_ -])(?:\w+[_ .-]?){{0,2}}?"
    rf"(?:{_SURE}|(?<![a-z])(?:secret|pwd))s?(?:[_ -]?(?:hash|\d)| ?\([\w ]+\))?:?"
)
_ENDINGS = (*_PASSWORDS, "_pass", "pwd", "key", "secret", "token")
"""Each label ends with one of these. Looking for them first is far quicker than any pattern."""
_STAGE = r"(?:_(?:prod|production|live|dev|test|staging|old|new)|_?\d)?"
_ASSIGNED = rf"""(?={_STAGE}\\?["'*]{{0,2}}\]?[ \t]{{0,40}}(?::[ \t]?str[ \t]?=|=>|:=|[:=：>]))"""
_VALUE = re.compile(
    rf"(?i:{_STAGE})"
    r"""\\?["'*]{0,2}\]?[ \t]*(?P<sign>:[ \t]?str[ \t]?=|=>|:=|[:=：])(?:\*\*)?[ \t]{0,40}"""
    r"""(?:\\"(?P<escaped>[^"\n]*?)\\"|"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>[^'\n]*)'"""
    r"""|`(?P<ticked>[^`\n]*)`|(?P<bare>[^\s"',;]+))|>(?P<element>[^<>\n]+)</"""
)
_EXPRESSION = re.compile(
    r"""[<{\[=(|]|\*+[a-z_]*$|\$[{(]|\$[A-Z_]+$|%\(|[A-Za-z_][\w.]*[(\[]|(?:self|os)\."""
)
_NO_VALUE = re.compile(
    r"(?i)(?:none|null|true|false|str|string|required|optional|undefined|read|write)\W*"
)
_SHAPES = {
    **dict.fromkeys(("akia", "asia"), r"A[KS]IA[0-9A-Z]{16}"),
    **{f"gh{letter}_": r"gh[pousr]_\w{30,}" for letter in "pousr"},
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{36}",
    "pypi-age": r"pypi-AgE[\w-]{40,}",
    # The name of a part has only short words.
    "sk-": r"sk-(?=[\w-]{20})(?=[\w-]{0,200}?[A-Za-z0-9]{16})[\w-]+",
    **dict.fromkeys(("sk_live", "sk_test", "rk_live"), r"[sr]k_(?:live|test)_\w{16,}"),
    "xox": r"xox[abprs]-[\w-]{10,}",
    "aiza": r"AIza[\w-]{35}",
    "eyj": r"eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}",
}
_AFTER_A_LEAD = {
    "://": r"://[^\s:/@]{0,100}:(?![$<{])([^\s/]{1,200})@",
    "define(": rf"""define\( ?["']\w*(?:{_SURE}|secret)["'], ?["']([^"'\n]+)""",
    "value:": rf"""name: ["']?\w*(?:{_SURE}|secret|token)["']?\s+value: ["']?([^\s"'${{]+)""",
    "e\t/": r"e\t/[^\t\n]*\t(?:true|false)\t\d+\t[^\t\n]*\t([^\t\r\n]+)",  # in a cookie jar
    "bearer ": r"bearer ([\w.~+/=-]{16,})",
    "authorization: basic ": r"authorization: basic ([\w+/=]{8,})",
}
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----).){0,20000}+-----END [A-Z ]{0,50}-----"
    r"|(?:(?:\s|\\n)+[\w+/=]{16,})+)",
    re.DOTALL,
)
SIGNS = (*_ENDINGS, *_SHAPES, *_AFTER_A_LEAD)
"""A text that has none of these, in any case, holds no secret."""
_ANY_SIGN = re.compile("|".join(map(re.escape, SIGNS)))
HINT = "(?i)" + "|".join(
    [
        rf"""(?:{"|".join(_ENDINGS)})s?(?:[_ -]?(?:hash|\d))?[\\"'* \t]*[:=：>]""",
        rf"\b(?:{'|'.join(_SHAPES)})[\w-]{{10}}",
        *("://[^/]*:[^/]*@", "bearer ", "authorization: basic ", "private key"),
    ]
)
"""A pattern that DuckDB can run too. A single cell that it does not match holds no secret."""
_LONGEST_HEADER = 5000  # characters, with any title above it
_SEPARATORS = ",;\t|"
_HEADING = re.compile(r"""(?:[^\W\d]|#|\d{4}$)[^=(){}\[\]"]{0,60}(?:\(.{0,30}\))?|""")
_CODE = {
    *(".py", ".pyi", ".js", ".jsx", ".ts", ".tsx", ".java", ".kt", ".go", ".rs", ".rb", ".php"),
    *(".c", ".h", ".cpp", ".cs", ".swift", ".scala", ".lua", ".r", ".sql"),
}
_SHELL = {".sh", ".bash", ".zsh", ".ps1"}
_SETTINGS = {".ini", ".cfg", ".conf", ".yaml", ".yml", ".toml", ".properties"}


def is_secret_field(name: str) -> bool:
    """Whether a column or a field of this name holds secrets."""
    words = re.sub(r"\s*[\n↵]", " ", name[:60].strip(" \t\r\"'*").lower())  # it may be wrapped
    return len(name) < 60 and bool(_FIELD.fullmatch(words))


def may_be_secret_field(name: str) -> bool:
    """Whether it does so where a value looks random, as one called `token` does."""
    return bool(_LOOSE_LABEL.search(name.lower()))


def lower_case(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter whose lower case is longer


def find_secrets(text: str, name: str = "") -> list[Span]:
    """Where they stand, in order. `name` is the file's: in code, a bare word is a variable."""
    lowered = lower_case(text)
    if len(text) < 1000 and not _ANY_SIGN.search(lowered):
        return []
    signs = [sign for sign in SIGNS if sign in lowered]
    suffix = PurePosixPath(name).suffix.lower()
    found = [*_find_by_shape(text, lowered, signs), *_find_by_label(text, lowered, signs, suffix)]
    if suffix not in _CODE:
        found += _find_by_column(text, lowered, signs, suffix in (".csv", ".tsv"))
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif text[start:end] != REDACTED:
            spans.append((start, end))
    return spans


def hide_spans(text: str, spans: list[Span]) -> str:
    """With a placeholder for each span. Line breaks stay, so that lines keep their numbers."""
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], REDACTED, "\n" * text.count("\n", start, end)]
        position = end
    return "".join([*parts, text[position:]]) if spans else text


def redact(text: str, name: str = "") -> str:
    return hide_spans(text, find_secrets(text, name))


def redact_value(value: Any) -> Any:
    """Redact every string in JSON data, and the values of fields that are named like secrets."""
    if isinstance(value, dict | list):
        with suppress(ValueError):  # half a character, which only the walk below can take
            whole = to_json(value, fallback=str).decode().lower()
            if not any(sign in whole for sign in SIGNS):
                return value
    return _redact_nested(value)


def _redact_nested(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _redact_nested(item, str(key)) for key, item in value.items()}
    if isinstance(value, list) and _has_secret_heading(value):
        heading, *rows = value
        return [heading, *([*map(_redact_nested, row, heading)] for row in rows)]
    if isinstance(value, list):
        return [_redact_nested(item, field) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        return value
    if _ANY_SIGN.search(label := field.lower()):
        loose = isinstance(value, str) and _LOOSE_LABEL.search(label) and _looks_random(value)
        if loose or is_secret_field(field):
            return REDACTED
    return redact(value) if isinstance(value, str) else value


def _has_secret_heading(rows: list[Any]) -> bool:
    first = rows[0] if rows else None
    if not (isinstance(first, list) and all(isinstance(name, str) for name in first)):
        return False
    is_even = (isinstance(row, list) and len(row) == len(first) for row in rows)
    return any(map(is_secret_field, first)) and all(is_even)


def _find_by_shape(text: str, lowered: str, signs: list[str]) -> Iterator[Span]:
    for pattern in {_SHAPES[sign] for sign in signs if sign in _SHAPES}:
        for found in re.finditer(pattern, text):
            if not re.match(r"[\w-]", text[found.start() - 1 : found.start()]):
                yield found.span()
    for sign in _AFTER_A_LEAD.keys() & signs:
        yield from (found.span(1) for found in re.finditer(_AFTER_A_LEAD[sign], lowered))
    if "key" in signs:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(text))


def _find_by_label(text: str, lowered: str, signs: list[str], suffix: str) -> Iterator[Span]:
    for ending in (sign for sign in signs if sign in _ENDINGS):
        pattern = f"key(?:{_AFTER_ITS_KIND})" if ending == "key" else re.escape(ending)
        for found in re.finditer(pattern + _ASSIGNED, lowered):
            end = found.end()
            label = lowered[max(end - 24, 0) : end]
            sure = bool(_SURE_LABEL.search(label))
            if (sure or _LOOSE_LABEL.search(label)) and (value := _VALUE.match(text, end)):
                # A name in capitals is a variable of the environment, which is a setting too.
                setting = suffix in _SETTINGS or text[found.start() : end].isupper()
                lead = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
                start, stop = _find_value_span(lead, value, suffix)
                if _is_value(lead + text[found.start() : start], text[start:stop], suffix) and (
                    _is_secret(value, text[start:stop], ending, sure, setting, suffix in _CODE)
                ):
                    yield start, stop


def _is_value(lead: str, said: str, suffix: str) -> bool:
    """It is none if it is a shell's variable, or the words of a prompt or a sentence."""
    closes_a_string = lead[-1] in "\"'" and lead.count(lead[-1]) % 2 == 0 and suffix in _CODE
    variable = re.match(r"\$\d$", said) or (suffix in _SHELL and re.match(r"\$\w", said))
    caption = re.fullmatch(r"[^\W\d]+(?: [^\W\d]+)*[.:]?", said) and any(
        word in said.lower().split() for word in _PASSWORDS
    )
    return not (closes_a_string or variable or caption)


def _is_secret(
    value: re.Match[str], said: str, label: str, sure: bool, setting: bool, code: bool
) -> bool:
    if value.lastgroup != "bare":
        fixed = bool(said.strip()) and not re.fullmatch(r"\$?\{.*\}|<.*>|\$[A-Z_]+", said)
        return fixed and (sure or _looks_random(said) or (label == "secret" and len(said) > 3))
    if code or len(said) < 3 or _EXPRESSION.match(said) or _NO_VALUE.fullmatch(said):
        return False
    word = said.split()[0].rstrip(".)!?:")
    if not re.fullmatch(r"[^\W\d]+(?:\.[^\W\d]+)*", word):
        return sure or (len(word) > 5 and not word.isdigit())
    if {label, f"{label}s"} & set(re.split(r"[_.]", word.lower())):  # token = tokens
        return False
    before, after = (
        value.string[max(value.start() - 40, 0) : value.start()],
        value.string[value.end() : value.end() + 3],
    )
    in_sentence = re.search(r"(?i)(?:[a-z]+ ){3}\S+$", before) and re.match(r" [A-Z]", after)
    prose = value["sign"] in ":：" and (in_sentence or re.match(r"[ ,] ?[a-z]", after))
    return setting or (sure and not prose) or _looks_random(word)


def _looks_random(text: str) -> bool:
    digits_and_letters = re.search(r"\d", text) and re.search(r"[^\W\d]", text)
    return (
        " " not in text
        and len(text) > 5
        and bool(digits_and_letters or re.search(r"[^\W_]{20}", text))
    )


def _find_value_span(lead: str, value: re.Match[str], suffix: str) -> Span:
    """On a line of its own, a setting's value may hold spaces and commas."""
    start, end = value.span(value.lastgroup or 0)
    assigns = value["sign"] == "=" or suffix in _SETTINGS
    if value.lastgroup == "bare" and assigns and re.fullmatch(r"[ \t]*[\w.-]*", lead):
        following = value.string[end : end + 200]
        rest = re.match(r"(?:(?![ ;]\w+ ?=| +[#;]|[,;]\s*$)[^\n\r])*", following, re.M)
        end += len(rest[0].rstrip()) if rest else 0
    return start, end


def _find_by_column(text: str, lowered: str, signs: list[str], is_table: bool) -> Iterator[Span]:
    """The cells under a heading such as `password`, or beside it in a list of names and values."""
    endings = [sign for sign in signs if sign in _ENDINGS]
    cell_ends = r"""(?=s?(?:[_ -]?(?:hash|\d)| ?\([\w ]+\))?:?["'*]{0,2} *(?:[,;\t|\r\n]|$))"""
    places = (m.end() for e in endings for m in re.finditer(re.escape(e) + cell_ends, lowered))
    done = -1
    for place in sorted(places):
        if place <= done or not is_secret_field(_cell_around(text, place)):
            continue
        start = line = text.rfind("\n", 0, place) + 1
        while is_table and 0 < start < _LONGEST_HEADER and text.count('"', 0, start) % 2:
            start = text.rfind("\n", 0, start - 1) + 1  # a heading is wrapped in its cell
        separator = max(_SEPARATORS, key=(text[start:line] + _line_at(text, line)).count)
        cells, done = _split_row(text, start, separator)
        names = [text[a:b] for a, b in cells]
        secret = [index for index, name in enumerate(names) if is_secret_field(name)]
        filled = [index for index, name in enumerate(names) if name]
        is_prose = not is_table and separator == "," and ", " in _line_at(text, start)
        if not secret or is_prose:
            continue
        is_pair = len(filled) == 2 and secret == filled[:1]
        heading = not is_pair or all(_HEADING.fullmatch(name) for name in names)
        heading &= len(text) > done + 1 and (len(names) > 1 or is_table or not start)
        if heading and not _is_in_body(text, start, separator, len(filled)):
            done = yield from _scan_rows(text, done + 1, separator, secret, len(names), is_table)
        elif is_pair and (is_table or separator != ","):
            label, said = (names[index] for index in filled)
            is_type = _EXPRESSION.match(said) or _NO_VALUE.fullmatch(said)
            if not is_type and (_SURE_LABEL.search(label.lower()) or not said.isdigit()):
                yield cells[filled[1]]


def _is_in_body(text: str, start: int, separator: str, width: int) -> bool:
    """Whether rows or a header stand above this line. One line of other values is a title."""
    lines = text[max(start - 20_000, 0) : start].split("\n")[-3:-1]
    rows = [[cell.strip(' \r"') for cell in line.split(separator)] for line in lines]
    full = [sum(map(bool, row)) >= width for row in rows]
    if not full or not full[-1]:
        return False
    return full == [True, True] or all(map(_HEADING.fullmatch, rows[-1]))


def _scan_rows(
    text: str, position: int, separator: str, columns: list[int], width: int, is_table: bool
) -> Generator[Span, None, int]:
    """Returns where the table ends. One in a longer text ends at a line that is no row."""
    while position < len(text):
        cells, end = _split_row(text, position, separator)
        line = text[position:end].strip()
        if not is_table and (len(cells) == 1 < width if line else width == 1):
            break
        if not is_table and width == 1 and " " in line:  # a text under the heading Passwords
            break
        if line.strip("|-: ") and not (line.startswith("[") and line.endswith("]")):
            yield from (cells[i] for i in columns if i < len(cells) and cells[i][0] < cells[i][1])
        position = end + 1
    return position - 1


def _cell_around(text: str, place: int) -> str:
    before = re.split(r"[,;\t|\n]", text[max(place - 60, 0) : place])[-1]
    return before + re.split(r"[,;\t|\n]", text[place : place + 60])[0]


def _line_at(text: str, start: int) -> str:
    return text[start : start + 100_000].partition("\n")[0]


def _split_row(text: str, position: int, separator: str) -> tuple[list[Span], int]:
    """Each cell's place without its quotes and padding, which `csv` lacks, and the row's end."""
    cell, cells = _cell_pattern(separator), []
    while found := cell.match(text, position):
        start, end = found.span(found.lastindex or 0)
        cells.append((start, start + len(text[start:end].rstrip())))
        if not text.startswith(separator, position := found.end()):
            break
        position += 1
    return cells, position


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    return re.compile(rf' *(?:"((?:[^"]|"")*+)"[ \r]*(?={mark}|\n|\Z)|([^{mark}\n]*))')
