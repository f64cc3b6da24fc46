"""A run as one HTML page."""

from collections import defaultdict
from collections.abc import Sequence

from onbelay.runtime.actions import calls_of
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.steps import PHASES, StepTrace, trace_steps
from onbelay.runtime.traces.html import render
from onbelay.runtime.traces.narrate import describe_evidence, format_time, format_usage, narrate
from onbelay.runtime.traces.output import format_cost

_COLOURS = dict(zip(PHASES, ("#3a7bd5", "#9b59b6", "#2a9d6f", "#e0a030", "#888"), strict=True))
_BODY = """
<style>
h1, p, td { overflow-wrap: anywhere }
h1 { font-size: 1.4rem } h3 { margin-bottom: 0 }
.steps { width: 100% } .steps td:first-child { white-space: nowrap }
.bar { display: flex; height: 14px; background: #8882 } .bar div { flex: none; min-width: 1px }
</style>
<h1>{{ run.start.goal }}</h1>
<p><b>{{ run.end.status if run.end else "unfinished" }}</b>
after {{ run.count }} step{{ "s" * (run.count != 1) }} and {{ run.seconds | round(1) }} s<br>
<small>Run {{ run.start.run_id }}, {{ format_time(run.start.at) }},
{{ (run.resumed or run.start).model }}, in {{ run.start.workspace }}.
{{ format_usage(run.usage) }}.</small>
{% for text in ([run.end.reason, run.end.answer] if run.end else []) if text %}<pre>{{ text }}</pre>
{% endfor %}
{% if support %}<pre>{{ support | join("\\n") }}</pre>{% endif %}
{% if run.plan %}<h2>Plan</h2><table>{% for part in run.plan %}<tr><td>{{ part }}<td>
{% if part.number in run.ended %}{{ "done" if run.ended[part.number].done else "failed" }}
{% else %}not finished{% endif %}{% endfor %}</table>{% endif %}
<h2>Timeline</h2>
<p>{% for phase, colour in colours.items() %}<span style="color: {{ colour }}">■</span> {{ phase }}
{% endfor %}
<table class="steps"><tr><th>Step<th>Action<th style="width: 45%">Time
<th style="width: 22%">Use of the window
{% for step, offset in timeline %}<tr><td><a href="#step-{{ step.step }}">{{ step.step }}</a>
<td>{{ label(step) }}
<td><div class="bar" title="{{ format_cost(step) }}"><span
 style="width: {{ 100 * offset / total }}%">
</span>{% for phase, seconds in step.seconds.items() if seconds %}<div
 style="width: {{ 100 * seconds / total }}%; background: {{ colours[phase] }}"></div>{% endfor %}
</div>
<td>{% if step.context.size %}<div class="bar"><div
 style="width: {{ 100 * step.context.used / step.context.size }}%; background: #3a7bd5"></div></div>
<small>{{ step.context.used }} of {{ step.context.size }}{% if step.context.summarised %},
steps to {{ step.context.summarised }} summarised{% endif %}</small>{% endif %}{% endfor %}</table>
<h2>Steps</h2>
{% for step, _ in timeline %}<h3 id="step-{{ step.step }}">{{ step.step }}. {{ label(step) }}</h3>
<small>{{ step.step_id }}: {{ format_cost(step) }}</small>
<pre>{{ lines[step.step] | join("\\n") }}</pre>
{% for call in step.model_calls %}<details>
<summary>{{ "Side prompt" if call.side_call else "Prompt" }} and raw output</summary>
<pre>{{ call.prompt }}</pre><pre>{{ call.output }}</pre></details>{% endfor %}{% endfor %}
"""


def render_trace(history: Sequence[Event]) -> str:
    run, lines = RunState.of(history), defaultdict[int, list[str]](list)
    for event in history:
        lines[event.step] += narrate(event, whole=True)
    timeline, total = [], 0.0
    for step in trace_steps(history):
        timeline.append((step, total))
        total += sum(step.seconds.values())
    return render(
        _BODY,
        f"onbelay run {run.start.run_id}",
        run=run,
        lines=lines,
        support=[*describe_evidence(run.end)] if run.end else [],
        timeline=timeline,
        total=total or 1,
        colours=_COLOURS,
        label=_label,
        format_cost=format_cost,
        format_usage=format_usage,
        format_time=format_time,
    )


def _label(step: StepTrace) -> str:
    if step.action is None:
        return "no action"
    return ", ".join(call.tool_name for call in calls_of(step.action)) or step.action.action
