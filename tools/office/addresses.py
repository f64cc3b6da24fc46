"""Where a link should lead, once the text that spelled its address has changed."""

import re
from urllib.parse import unquote

_SCHEME = re.compile(r"(?i)[a-z][a-z+.-]+:/{2,3}|mailto:|tel:")
_ADDRESS = re.compile(r"\S*\w[.@/\\:]\S+|\+?\d[\d ()-]+")


def update_address(address: str, old: str, new: str) -> str:
    """A link's new address, if its old text spelled the old one and its new text another."""
    old, new = old.strip(), new.strip()
    told, whole = _normalise(old), _normalise(address)
    is_told = told == whole or (
        _ADDRESS.fullmatch(old) and re.match(rf"{re.escape(told)}[/?#]", whole)
    )
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    is_file = scheme.lower() in ("", "file://", "file:///")  # whose name may have spaces
    is_address = _ADDRESS.fullmatch(new.replace(" ", "") if is_file else new)
    if not (whole and is_told and is_address) or _normalise(new) in (told, whole):
        return ""
    is_mail = bool(re.fullmatch(r"(?i)(mailto:)?[^/]+@[^/]+", new))
    was_mail = scheme.lower() == "mailto:"
    start = "mailto:" if is_mail else "https://" if was_mail else scheme
    moved = ("" if _SCHEME.match(new) else start) + (new if is_file else new.replace(" ", ""))
    # What the text left out, such as the subject of a mail, still holds.
    steps = len(re.findall("[/?#]", told))
    rest = re.match(rf"(?:[^/?#]*[/?#]){{{steps}}}[^/?#]*(.*)", address[len(scheme) :])
    return moved.rstrip("/") + rest[1] if rest and told != whole and is_mail == was_mail else moved


def _normalise(address: str) -> str:
    """An address as people write it: no scheme, no `www.`, in lower case."""
    rest = address[found.end() :] if (found := _SCHEME.match(address)) else address
    return unquote(rest).lower().replace(" ", "").removeprefix("www.").rstrip("/")
