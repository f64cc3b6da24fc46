"""A run's events as OpenTelemetry spans and metrics, named by the GenAI conventions.

No prompt, argument, result or answer goes into them.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.trace import Span, StatusCode

from onbelay.runtime.journal import events
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.exchanges import Exchange
from onbelay.tools.access.loopback import is_on_this_machine

_PROVIDER = {"gen_ai.provider.name": "llama.cpp"}
_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]
_ERRORS = ("failed", "limit", "no_progress", "gave_up")


class Telemetry:
    """An observer for `Agent`. By default it uses the providers that the program has set up."""

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("onbelay", tracer_provider=tracer_provider)
        histogram = metrics.get_meter("onbelay", meter_provider=meter_provider).create_histogram
        self._tokens = histogram(
            "gen_ai.client.token.usage",
            "{token}",
            explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS,
        )
        self._seconds = histogram(
            "gen_ai.client.operation.duration",
            "s",
            explicit_bucket_boundaries_advisory=_SECOND_BUCKETS,
        )
        self._open: dict[str, dict[str | None, Span]] = {}
        """By run and call. The run's own is under None."""

    def __call__(self, event: Event) -> None:
        if isinstance(event, events.RunStarted | events.Resumed):
            about = {"gen_ai.agent.name": "onbelay", "gen_ai.request.model": event.model}
            span = self._start("invoke_agent", "onbelay", event, event.at, None, about | _PROVIDER)
            self._open[event.run_id] = {None: span}
        spans = self._open[event.run_id]
        caught = event.caught.items() if isinstance(event, events.Resumed) else ()
        begun = [(event.call_id, event.call.tool_name)] if event.type == "call_started" else caught
        for call_id, name in begun:
            about = {"gen_ai.tool.name": name[:128], "gen_ai.tool.type": "function"}
            about["gen_ai.tool.call.id"] = call_id or ""
            spans[call_id] = self._start(
                "execute_tool", name[:128], event, event.at, spans[None], about
            )
        for exchange in event.exchanges:
            self._chat(exchange, event, spans.get(event.call_id, spans[None]))
        if isinstance(event, events.CallFinished) and event.call_id in spans:
            result = event.outcome.result
            _end(spans.pop(event.call_id), event.at, getattr(result, "error_code", None))
        elif isinstance(event, events.RunFinished):
            spans[None].set_attribute("onbelay.status", event.status)
            _end(spans.pop(None), event.at, event.status if event.status in _ERRORS else None)
            for unfinished in self._open.pop(event.run_id).values():
                _end(unfinished, event.at, event.status)

    def _chat(self, exchange: Exchange, event: Event, parent: Span) -> None:
        usage, about = exchange.usage, _PROVIDER | {"gen_ai.request.model": exchange.model}
        span = self._start("chat", exchange.model, event, exchange.at, parent, about)
        about["gen_ai.operation.name"] = "chat"
        counts = {"input": usage.read + usage.cached, "output": usage.generated + usage.forced}
        for kind, count in counts.items():
            span.set_attribute(f"gen_ai.usage.{kind}_tokens", count)
            self._tokens.record(count, about | {"gen_ai.token.type": kind})
        span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached)
        span.set_attribute("gen_ai.request.max_tokens", exchange.max_tokens)
        span.set_attribute("gen_ai.request.temperature", exchange.temperature)
        self._seconds.record(usage.seconds, about)
        _end(span, exchange.at + usage.seconds, None)

    def _start(
        self,
        operation: str,
        name: str,
        event: Event,
        at: float,
        parent: Span | None,
        about: dict[str, str],
    ) -> Span:
        ids = {"gen_ai.conversation.id": event.run_id, "onbelay.step_id": event.step_id}
        return self._tracer.start_span(
            f"{operation} {name}",
            trace.set_span_in_context(parent) if parent else None,
            attributes={"gen_ai.operation.name": operation} | ids | about,
            start_time=int(at * 1e9),
        )


def _end(span: Span, at: float, error: str | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(int(at * 1e9))


@contextmanager
def export_to_endpoint() -> Iterator[Telemetry]:
    """To the OTLP/HTTP endpoint in the environment. Raises ImportError without the extra."""
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "onbelay")})
    tracers = TracerProvider(resource=resource)
    tracers.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(session=_session("TRACES"))))
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(session=_session("METRICS")))
    meters = MeterProvider([reader], resource)
    with ExitStack() as stack:
        stack.callback(tracers.shutdown)
        stack.callback(meters.shutdown)
        yield Telemetry(tracers, meters)


def _session(signal: str) -> Any:
    """One that uses no proxy, for a collector on this machine. None is the exporter's own."""
    import requests

    general = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "")
    if not is_on_this_machine(os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or general):
        return None
    session = requests.Session()
    session.trust_env = False
    return session
