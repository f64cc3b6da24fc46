"""What stands on a PDF's page beside its text: the values of a form, comments and strike-outs."""

from collections.abc import Iterator
from typing import Any

from onbelay.tools.documents.formatting import mark_struck

_PUSH_BUTTON, _PASSWORD = 1 << 16, 1 << 13
_REACH = 200  # points
_MOST_PARENTS = 20


def read_annotations(page: Any, layer: Any) -> Iterator[str]:
    """`page` is pypdf's, and `layer` PDFium's text of it."""
    for reference in page.get("/Annots") or ():
        one = reference.get_object()
        if not isinstance(one, dict) or "/Rect" not in one:
            continue
        box = [float(edge) for edge in one["/Rect"]]
        if one.get("/Subtype") == "/Widget":
            yield _read_field(one, box, layer)
        elif one.get("/Subtype") == "/StrikeOut":
            yield mark_struck(layer.get_text_bounded(*box))
        elif one.get("/Subtype") not in ("/Popup", "/Link") and one.get("/Contents"):
            yield f"[Comment: {' '.join(str(one['/Contents']).split())}]"


def _read_field(widget: Any, box: list[float], layer: Any) -> str:
    """A field's value, labelled by the words beside it: its own name is often one like Text12."""
    kind, value, flags = (_get_inherited(widget, key) for key in ("/FT", "/V", "/Ff"))
    if int(flags or 0) & (_PUSH_BUTTON | _PASSWORD):
        return ""
    left, low, right, top = box
    sides = [(left - _REACH, low, left, top), (left, top, right, top + (top - low))]
    if kind == "/Btn":
        state = str(widget.get("/AS", value or "/Off"))
        value = "☐" if state == "/Off" else f"☒ {state.removeprefix('/')}"
        sides.insert(0, (right, low, right + _REACH / 2, top))
    elif kind == "/Sig":
        value = "signed" if value else ""
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    for option in _get_inherited(widget, "/Opt") or ():
        if isinstance(option, list) and option[0] == value:
            value = option[1]
    beside = (" ".join(layer.get_text_bounded(*side).split()).strip(":_ .") for side in sides)
    name = str(_get_inherited(widget, "/TU") or _get_inherited(widget, "/T") or "")
    label = next(filter(None, beside), name)
    label += f" ({name})" if name.casefold() not in label.casefold() else ""
    return f"{label}: {' '.join(str(value or '(not filled in)').split())}"


def _get_inherited(field: Any, key: str) -> Any:
    from pypdf.generic import is_null_or_none

    for _ in range(_MOST_PARENTS):
        if key in field or "/Parent" not in field:
            break
        field = field["/Parent"]
    return None if is_null_or_none(field.get(key)) else field[key]
