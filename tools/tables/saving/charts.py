"""A query's rows as a picture: every row and every series, with a gap where a value is missing."""

import io
import math
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from onbelay.tools.errors import ToolError
from onbelay.tools.tables.cells import cell_text
from onbelay.tools.tables.description import NUMERIC
from onbelay.tools.tables.querying.answer import RESULT, Answer
from onbelay.tools.tables.querying.digest import choose_unit, find_amounts
from onbelay.tools.text.display import some

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 60
_MOST_SERIES = 20
_MOST_SPLIT = 6
_MOST_POINTS = 1_000_000
_DWARFED = 30  # beside a series this many times larger, one would be a flat line


@dataclass(eq=False)
class Series:
    name: str
    unit: str
    values: dict[Any, float] = field(default_factory=dict)

    @property
    def peak(self) -> float:
        return max(map(abs, filter(math.isfinite, self.values.values())), default=0)


@dataclass(frozen=True)
class Chart:
    title: str
    label: str
    points: list[Any]
    series: list[Series]
    is_line: bool

    @property
    def needs_other_fonts(self) -> bool:
        """The bundled font ends after Cyrillic. In an SVG, the viewer's fonts are used."""
        texts = [self.title, self.points[:_MOST_BARS], [series.name for series in self.series]]
        return any(character > "\u2e7f" for character in str(texts))


def plan_chart(answer: Answer) -> Chart:
    """Dates give a line, and anything else bars. Rows with one label are added up."""
    names, numeric = answer.names, find_amounts(answer)
    labels = [index for index in range(len(names)) if index not in numeric] or numeric[:1]
    numeric = [index for index in numeric if index != labels[0]]
    if not answer.count or not numeric:
        raise ToolError(
            "bad_sql",
            "A chart needs rows with a label and a number.",
            "Use SELECT label, sum(number) FROM table GROUP BY label.",
        )
    dated = [index for index in labels if answer.types[index].startswith(("DATE", "TIMESTAMP"))]
    label, split = (dated or labels)[0], "NULL"
    if len(labels) == 2 and len(numeric) == 1:
        other = f"value{labels[1 - labels.index(label)]}"
        if answer.fetch(f"SELECT count(DISTINCT {other}) FROM {RESULT}")[0][0] <= _MOST_SPLIT:
            split = f"coalesce({other}::VARCHAR, '(empty)')"
    rows = f"FROM {RESULT} WHERE {f'value{label} IS NOT NULL' if dated else 'true'}"
    query = f"SELECT value{label} {rows} GROUP BY 1 ORDER BY min(rowid) LIMIT {_MOST_POINTS + 1}"
    points = [point for (point,) in answer.fetch(query)]
    along_numbers = bool(NUMERIC.fullmatch(answer.types[label])) and len(points) > _MOST_BARS
    is_line = (bool(dated) and len(points) > 2) or (along_numbers and None not in points)
    if len(points) > (_MOST_POINTS if is_line else _MOST_BARS):
        what = f"over {_MOST_POINTS} points" if points[_MOST_POINTS:] else f"{len(points)} bars"
        raise ToolError("too_large", f"That is {what}.", "Use GROUP BY or LIMIT.")
    series: dict[tuple[str, str], Series] = {}
    added = False
    for index in numeric:
        units = choose_unit(answer, index)
        for part, unit, point, total, count in answer.fetch(
            f"""SELECT {split}, {units}, value{label}, fsum(value{index}::DOUBLE),
            count(*) {rows} AND value{index} IS NOT NULL GROUP BY 1, 2, 3 ORDER BY min(rowid)"""
        ):
            name = names[index] if part is None else part
            series.setdefault((name, unit), Series(name, unit)).values[point] = total
            added |= count > 1
    if len(series) > _MOST_SERIES:
        raise ToolError("too_large", f"That is {len(series)} series.", "Select fewer columns.")
    if not series:
        raise ToolError("bad_sql", "The rows have no number to draw.", "Select another column.")
    drawn = some([names[index] for index in numeric], 6)
    title = f"{'Sum of ' if added else ''}{drawn} by {names[label]}"
    points = sorted(points) if is_line else points
    return Chart(title, names[label], points, [*series.values()], is_line)


def render_chart(chart: Chart, form: str) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    panels = _group_panels(chart.series)
    style = {
        **{"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "onbelay"},
        **{"date.converter": "concise", "agg.path.chunksize": 10_000},
    }
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 2.5 + 2 * len(panels)), layout="constrained")
        stack = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, panel in zip(stack, panels, strict=True):
            _draw(axes, chart, panel)
        stack[0].set(title=chart.title)
        stack[-1].set(xlabel=chart.label)
        drawn = io.BytesIO()
        figure.savefig(drawn, format=form, dpi=110)
    return drawn.getvalue()


def _group_panels(every: list[Series]) -> list[list[Series]]:
    """Series share a scale only if they have one unit and a like size."""
    panels: list[list[Series]] = []
    for series in sorted(every, key=lambda series: -series.peak):
        alike = (
            p for p in panels if p[0].unit == series.unit and series.peak * _DWARFED >= p[0].peak
        )
        if panel := next(alike, None):
            panel.append(series)
        else:
            panels.append([series])
    return [[series for series in every if series in panel] for panel in panels]


def _draw(axes: "Axes", chart: Chart, panel: list[Series]) -> None:
    points, width = chart.points, 0.8 / len(panel)
    for place, series in enumerate(panel):
        values = [series.values.get(point, math.nan) for point in points]
        if chart.is_line:
            axes.plot(points, values, marker="." if len(points) < 2000 else "", label=series.name)
        else:
            lefts = [index - 0.4 + (place + 0.5) * width for index in range(len(points))]
            axes.bar(lefts, values, width, label=series.name)
    if not chart.is_line:
        slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(points) > 6 else {}
        axes.set_xticks(range(len(points)), [cell_text(point)[:24] for point in points], **slant)
    axes.set(ylabel=panel[0].unit)
    axes.spines[["top", "right"]].set_visible(False)
    if len(chart.series) > 1:
        axes.legend(axes.lines or axes.containers, [series.name for series in panel])
