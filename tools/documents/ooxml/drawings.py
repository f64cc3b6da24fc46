"""The figures of a chart and the words of a diagram, as Word and PowerPoint store them."""

from contextlib import suppress
from typing import Any

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.ooxml.elements import local_name


def read_drawing(root: Any, conversion: Conversion) -> str:
    """The text of a chart, a diagram or the comments on a slide."""
    match local_name(root):
        case "chartSpace":
            return _read_chart(root, conversion)
        case "dataModel":
            paragraphs = ("".join(p.itertext()).strip() for p in root.iter("{*}p"))
            return f"[Diagram: {'; '.join(filter(None, paragraphs))}]"
        case _:
            return f"[Comment: {' '.join(filter(str.strip, root.itertext()))}]"


def _read_chart(root: Any, conversion: Conversion) -> str:
    title = "".join(text.text or "" for text in root.iterfind("{*}chart/{*}title//{*}t"))
    series = list(root.iter("{*}ser"))
    labels = {key: text for one in series for key, text in _read_points(one, "cat", "xVal").items()}
    values = [_read_points(one, "val", "yVal") for one in series]
    rows = [["", *(one.findtext("{*}tx//{*}v", "") for one in series)]]
    keys = dict.fromkeys(key for one in (labels, *values) for key in one)
    conversion.spend(len(keys) * len(series))
    for key in keys:
        rows.append([labels.get(key, ""), *(one.get(key, "") for one in values)])
    return f"[Chart: {title}]\n{conversion.add_table(rows)}"


def _read_points(series: Any, *tags: str) -> dict[str, str]:
    points = (point for tag in tags for point in series.iterfind(f"{{*}}{tag}//{{*}}pt"))
    return {point.get("idx"): _format_point(point) for point in points}


def _format_point(point: Any) -> str:
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    text, code = point.findtext("{*}v", ""), point.getparent().findtext("{*}formatCode", "")
    with suppress(ValueError, OverflowError):
        if is_date_format(code):
            return str(from_excel(float(text))).removesuffix(" 00:00:00")
        if code.endswith("%"):
            return f"{float(text) * 100:.10g}%"
    return str(text)
