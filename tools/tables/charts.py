"""A query's rows as a picture."""

import io
import warnings
from collections import defaultdict
from datetime import date
from typing import Any

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.digest import amounts, cell_text
from onbelay.tools.tables.query import Answer

_MOST_BARS = 60
_MOST_SERIES = 6


def needs_other_fonts(answer: Answer) -> bool:
    """The bundled font ends after Cyrillic. In an SVG, the viewer's fonts are used."""
    return any(character > "\u2e7f" for character in str([answer.names, answer.rows[:200]]))


def chart(answer: Answer, form: str) -> tuple[bytes, str]:
    """The picture, and its title. Dates give a line, and anything else bars."""
    import matplotlib
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure

    label, series, title = _series(answer)
    points = list(dict.fromkeys(point for values in series.values() for point in values))
    over_time = all(isinstance(point, date) for point in points) and len(points) > 2
    if not over_time and len(points) > _MOST_BARS:
        raise ToolError("too_large", f"That is {len(points)} bars.", "Use GROUP BY or LIMIT.")
    style = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "onbelay"}
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        width = 0.8 / len(series)
        for place, (name, values) in enumerate(series.items()):
            if over_time:
                axes.plot(*zip(*sorted(values.items()), strict=True), marker=".", label=name)
            else:
                lefts = [index - 0.4 + (place + 0.5) * width for index in range(len(points))]
                axes.bar(lefts, [values.get(point, 0) for point in points], width, label=name)
        if over_time:
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
        else:
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(points) > 6 else {}
            axes.set_xticks(range(len(points)), [cell_text(p)[:24] for p in points], **slant)
        axes.set(title=title, xlabel=label)
        axes.spines[["top", "right"]].set_visible(False)
        if len(series) > 1:
            axes.legend()
        picture = io.BytesIO()
        figure.savefig(picture, format=form, dpi=110)
    return picture.getvalue(), title


def _series(answer: Answer) -> tuple[str, dict[str, dict[Any, float]], str]:
    """The label's name, each series' values by label, and a title. Repeated labels are added."""
    names, numeric = answer.names, amounts(answer)
    labels = [index for index in range(len(names)) if index not in numeric] or numeric[:1]
    numeric = [index for index in numeric if index != labels[0]] if labels else []
    if not answer.rows or not numeric:
        raise ToolError(
            "bad_sql",
            "A chart needs rows with a label and a number.",
            "Use SELECT label, sum(number) FROM table GROUP BY label.",
        )
    dated = [index for index in labels if isinstance(answer.rows[0][index], date)]
    label = (dated or labels)[0]
    split = labels[1 - labels.index(label)] if len(labels) == 2 and len(numeric) == 1 else None
    if split is not None and len({str(row[split]) for row in answer.rows}) > _MOST_SERIES:
        split = None
    numeric = numeric[:_MOST_SERIES] if len(labels) == 1 else numeric[-1:]
    # Beside a far larger series, one would be a flat line.
    peaks = {index: max(abs(float(row[index] or 0)) for row in answer.rows) for index in numeric}
    numeric = [index for index in numeric if not peaks[index] * 30 < max(peaks.values())]
    series: dict[str, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    for row in answer.rows:
        for index in numeric:
            name = names[index] if split is None else cell_text(row[split])
            if isinstance(row[label], date):
                series[name][row[label]] += float(row[index] or 0)
            elif not dated:
                series[name][cell_text(row[label])] += float(row[index] or 0)
    added = sum(map(len, series.values())) < len(answer.rows) * len(numeric)
    title = f"{'Sum of ' * added}{', '.join(names[index] for index in numeric)} by {names[label]}"
    return names[label], series, title
