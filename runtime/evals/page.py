"""A report as one HTML page, with no script and nothing fetched."""

from onbelay.runtime.evals.results import Report
from onbelay.runtime.traces.html import render

_BODY = """
{% macro bar(rate, interval=none, colour="#3a7bd5") %}
<svg width="200" height="14" role="img" aria-label="{{ rate | percent }}">
<rect width="200" height="14" fill="#8883"/>
<rect width="{{ 200 * rate }}" height="14" fill="{{ colour }}"/>
{% if interval %}<path d="M{{ 200 * interval[0] }} 2v10v-5H{{ 200 * interval[1] }}v-5v10"
 fill="none" stroke="currentColor" stroke-width="1.5"/>{% endif %}</svg>
{% endmacro %}
<h1>Evaluation</h1>
<p><strong>{{ report.verdict }}</strong>
<table><tr><th>Model<th>Group<th colspan="2">Finished, with its 95% interval
<th>Steps<th>Tokens<th>Seconds<th>For each right answer<th>Peak memory
<th>Needed a person<th>Fields right<th>Checked
{% for s in summaries %}<tr><td>{{ s.model }}<td>{{ s.group }}
<td>{{ bar(s.passed / s.cases, s.interval) }}
<td>{{ s.passed }}/{{ s.cases }}, {{ (s.passed / s.cases) | percent }}
({{ s.interval | map("percent") | join(" to ") }})
<td>{{ s.steps | round(1) }}<td>{{ s.tokens | int }}<td>{{ s.seconds | round(1) }}
<td>{{ s.costs[0] }}<td>{{ s.costs[1] }}<td>{{ s.intervention | percent }}
<td>{{ s.fields_right }}<td>{{ s.trust }}{% endfor %}</table>
{% for pair in pairs %}<p>{{ pair }}{% endfor %}
<h2>Tasks</h2>
<table><tr><th>Task{% for model in report.models %}<th>{{ model }}{% endfor %}
{% for row in report.grid %}<tr><td>{{ row[0].task }}<br><small>{{ row[0].goal | truncate }}</small>
{% for c in row %}<td style="background: {{ '#d5573a22' if c.failure else '#3ad57b22' }}">
{{ c.failure or "right" }}, {{ c.seconds | round(1) }} s<br><small>{{ c.answer | truncate }}
{% if c.fields and c.failure %}<br>{{ c.detail }}{% endif %}</small>{% endfor %}{% endfor %}</table>
{% for s in summaries %}<h2>{{ s.model }}: {{ s.group }}</h2>
<table><tr><th>Kind of task<th colspan="2">Finished
{% for kind, (passed, all) in s.by_kind.items() %}
<tr><td>{{ kind }}<td>{{ bar(passed / all) }}<td>{{ passed }}/{{ all }}{% endfor %}
{% if s.failures %}<tr><th>Kind of failure<th colspan="2">Cases{% endif %}
{% for kind, count in s.failures.items() %}
<tr><td>{{ kind }}<td>{{ bar(count / s.cases, colour="#d5573a") }}<td>{{ count }}{% endfor %}
</table>
{% for c in cases if c.failure and (c.setup.model, c.group) == (s.model, s.group) %}
<details><summary>{{ c.task }}, seed {{ c.seed }}: {{ c.failure }}</summary>
<p>{{ c.detail }}<pre>{{ c.trace }}</pre></details>{% endfor %}{% endfor %}
<h2>Setup</h2>
{% for setup in cases | map(attribute="setup") | unique %}<p>{{ setup.model }}
{% if setup.escalate_to %}, escalating to {{ setup.escalate_to }}{% endif %}<br>
<small>{% if setup.sha256 %}SHA-256 {{ setup.sha256 }}; {% endif %}
{{ setup.engine }}; onbelay {{ setup.runtime }};
aids: {{ setup.aids | join(", ") or "none" }}; effort: {{ setup.effort }}</small>{% endfor %}
"""


def render_report(report: Report) -> str:
    return render(_BODY, "onbelay evaluation", report=report, **dict(report))
