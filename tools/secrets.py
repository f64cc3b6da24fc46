"""Taking keys and passwords out of text before the model, the journal or a user sees it."""

import re
from typing import Any

REDACTED = "[REDACTED]"

_PLAIN_LABEL = (
    r"pass(?:word|wd|phrase)|(?:db|smtp|admin)_pass|(?:secret|api|access|private)[_ -]?key"
)
_LABEL = rf"(?:{_PLAIN_LABEL}|secret|token)"
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?!-----END)[\w+/=\s:,.\\-])*(?:-----END [A-Z ]{0,50}-----)?"
    r"|(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}"
    r"|xox[abprs]-[\w-]{10,}|AIza[\w-]{35}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
)
# What is kept, then the secret. A bare value that is code (`get()`, `self.x`, `$X`) is no secret.
_LABELLED = re.compile(
    rf"""({_LABEL}["']?[ \t]{{0,8}}[:=][ \t]{{0,8}}["'])[^"'\n]{{4,}}(?=["'])"""
    rf"|(?!(?:secret|token): [a-z]+[ ,.] ?[a-z])"  # prose
    rf"({_LABEL}[ \t]{{0,8}}[:=][ \t]{{0,8}})(?![$<{{\[=]|self\.|[\w.]+[(\[])[^\s\"',;]{{6,}}"
    r"|(://[^\s:/@]{1,100}:)[^\s/@]{1,200}(?=@)"
    r"|(bearer )[\w.~+/=-]{16,}",
    re.IGNORECASE,
)
_SECRET_FIELD = re.compile(rf"(?<!page_)(?<!next_){_LABEL}$", re.IGNORECASE)
_SECRET_COLUMN = re.compile(rf"(?:\w+_)?(?:{_PLAIN_LABEL})\r?", re.IGNORECASE)
_SIGNS = (
    *("pass", "secret", "key", "token", "://", "bearer ", "akia", "asia", "ghp_", "gho_", "ghu_"),
    *(
        "ghs_",
        "ghr_",
        "github_pat_",
        "glpat-",
        "hf_",
        "sk-",
        "k_live",
        "k_test",
        "xox",
        "aiza",
        "eyj",
    ),
)


def redact(text: str) -> str:
    lowered = text.lower()
    if not any(sign in lowered for sign in _SIGNS):  # a hundred times faster than the patterns
        return text
    text = _SHAPES.sub(REDACTED, _without_secret_columns(text))
    return _LABELLED.sub(lambda match: "".join(filter(None, match.groups())) + REDACTED, text)


def _without_secret_columns(text: str) -> str:
    """In CSV, as a query or a whole file gives it."""
    head, _, body = text.partition("\n")
    if not body or len(head) > 2000:
        return text
    hidden = {i for i, name in enumerate(head.split(",")) if _SECRET_COLUMN.fullmatch(name)}
    if not hidden or (" " in head and "," not in head):
        return text
    lines = [head]
    for line in body.split("\n"):
        cells = re.findall(r',("(?:[^"]|"")*"(?=,|$)|[^,]*)', f",{line}")
        note = line.startswith("[") and line.endswith("]")
        lines.append(
            ",".join(REDACTED if i in hidden and c and not note else c for i, c in enumerate(cells))
        )
    return "\n".join(lines)


def redact_value(value: Any) -> Any:
    """Redact every string in JSON data, and the values of fields that are named like secrets."""
    if isinstance(value, dict):
        return {
            key: REDACTED
            if isinstance(item, str) and len(item) > 4 and _SECRET_FIELD.search(key)
            else redact_value(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_value(item) for item in value]
    return redact(value) if isinstance(value, str) else value
