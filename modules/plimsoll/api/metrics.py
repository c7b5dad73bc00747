"""Counts each request, for Prometheus and for the page's list."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plimsoll.access.gate import route_path
from plimsoll.app import App
from plimsoll.core.traffic import Visit

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_UNLISTED = ("/health", "/metrics", "/docs", "/openapi.json", "/favicon.ico", "/v1/internal/health")


class Metrics:
    def __init__(self, app: App) -> None:
        self.registry = registry = CollectorRegistry()
        registry.register(_Levels(app))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"plimsoll_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, label: str) -> Histogram:
            return Histogram(f"plimsoll_{name}", meaning, [label], buckets=_SECONDS, registry=registry)

        self._requests = counter("requests", "API requests that have ended.", "route", "status")
        self._duration = histogram("request_seconds", "From a request's start to its end.", "route")
        self._prompt = counter("prompt_tokens", "Prompt tokens, cached or not.", "model")
        self._cached = counter("cached_tokens", "Prompt tokens that were reused.", "model")
        self._reply = counter("reply_tokens", "Tokens written.", "model")
        self._writing = counter("reply_seconds", "Time spent on writing them.", "model")
        self._first_token = histogram("first_token_seconds", "Time spent on reading a prompt.", "model")

    def count(self, visit: Visit, route: str) -> None:
        self._requests.labels(route, str(visit.status)).inc()
        self._duration.labels(route).observe(visit.seconds)
        model = _label(visit.model)
        for usage in visit.usages:
            self._prompt.labels(model).inc(usage.prompt_tokens)
            self._cached.labels(model).inc(usage.cached_tokens)
            self._reply.labels(model).inc(usage.reply_tokens)
            self._writing.labels(model).inc(usage.reply_seconds)
            self._first_token.labels(model).observe(usage.prompt_seconds)


class _Levels(Collector):
    def __init__(self, app: App) -> None:
        self._app = app

    def collect(self) -> Iterator[GaugeMetricFamily]:
        queue = self._app.engine.queue()
        yield GaugeMetricFamily("plimsoll_replies_running", "Replies being written.", queue.running)
        yield GaugeMetricFamily("plimsoll_replies_waiting", "Replies in the queue.", queue.waiting)
        yield GaugeMetricFamily("plimsoll_queue_limit", "The most of both together.", queue.limit)
        contexts = GaugeMetricFamily(
            "plimsoll_context_tokens", "Each loaded model's context.", labels=["model"]
        )
        for status in self._app.engine.all_statuses():
            if status.state == "ready" and status.model:
                contexts.add_metric([_label(status.name)], status.model.n_ctx)
        yield contexts
        if sample := self._app.monitor.latest:
            yield GaugeMetricFamily("plimsoll_memory_available_bytes", "RAM to be had.", sample.ram_available)
            yield GaugeMetricFamily("plimsoll_swap_used_bytes", "Swap in use.", sample.swap_used)


class Counted:
    """Gives each request its Visit."""

    def __init__(self, app: ASGIApp, host: App, metrics: Metrics) -> None:
        self._app = app
        self._traffic = host.traffic
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, started, status = route_path(scope), time.monotonic(), 500
        client = scope["client"][0] if scope.get("client") else ""
        scope["visit"] = visit = Visit(scope["method"], path[:200], time.time(), client)
        if path != "/" and not path.startswith(_UNLISTED):
            self._traffic.add(visit)

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            visit.seconds = time.monotonic() - started
            visit.status = visit.status or status  # a stream that went wrong has set its own
            # By the route's pattern, so that strange paths cannot make labels without end.
            self._metrics.count(visit, getattr(scope.get("route"), "path", "other"))


def _label(name: str) -> str:
    return name.encode(errors="replace").decode()
