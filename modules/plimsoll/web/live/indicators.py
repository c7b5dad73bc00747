"""The monitor's samples and the watch's findings, in the words that the header shows."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from plimsoll.core.units import GIB, format_bytes
from plimsoll.engine.watch import WatchView
from plimsoll.memory.pressure import State
from plimsoll.memory.samples import GpuSample, MemorySample, ModelSample
from plimsoll.web.live.views import View, format_speed

_MEANINGS: dict[State, str] = {
    "Fine": "There is memory to spare.",
    "Tight": "Little memory is left.",
    "Paging": "The model's weights are being read from disk again and again, which is slow.",
    "Swapping": "Memory is being moved to and from the disk, which is slow.",
    "Critical": "Memory has all but run out.",
}


def indicators(sample: MemorySample, watch: WatchView) -> View:
    speed = sample.model.tokens_per_second if sample.model else None
    return {
        "state": watch.state,
        "level": watch.level,
        "meaning": _MEANINGS[watch.state],
        "gauges": list(_gauges(sample)),
        "speed": format_speed(speed) if speed else "",
        "details": list(_details(sample)),
    }


def diagnosis(watch: WatchView) -> View:
    return {
        "level": watch.level,
        "sentence": watch.diagnosis,
        "cure": watch.cure,
        "stage": asdict(watch.progress) if watch.progress else None,
        "outcome": str(watch.outcome or ""),
        "failed": bool(watch.outcome and watch.outcome.error),
    }


def _gauges(sample: MemorySample) -> Iterator[View]:
    yield _size_gauge("RAM", sample.ram_used, sample.ram_total)
    if sample.pressure:  # macOS adds swap as it needs it, so its total is no limit
        yield _size_gauge("Swap", sample.swap_used, sample.ram_total) | {"total": ""}
    elif sample.swap_total:
        yield _size_gauge("Swap", sample.swap_used, sample.swap_total)
    else:
        yield _gauge("Swap", "none", 0)
    if sample.model:
        label = "Models" if sample.model.other_pids else "Model"
        yield _size_gauge(label, sample.model.resident, sample.ram_total) | {"total": ""}
    if sample.gpus:
        yield _gpu_gauge(sample.gpus)
    if sample.pressure:
        yield _gauge("Pressure", sample.pressure)


def _gauge(label: str, value: str, fraction: float | None = None, **more: Any) -> View:
    rounded = None if fraction is None else round(fraction, 2)
    return {"label": label, "value": value, "total": "", "unit": "", "fraction": rounded} | more


def _size_gauge(label: str, used: int, total: int) -> View:
    return _gauge(label, f"{used / GIB:.1f}", used / total, total=f" / {total / GIB:.1f}", unit=" GiB")


def _gpu_gauge(gpus: tuple[GpuSample, ...]) -> View:
    """Several cards count as one here, and as busy as the busiest. The details name each."""
    used = [gpu.used for gpu in gpus if gpu.used is not None]
    busy = max((gpu.busy for gpu in gpus if gpu.busy is not None), default=None)
    total = sum(gpu.total or 0 for gpu in gpus)
    figures = [f"{sum(used) / GIB:.1f} GiB" if used else "", "" if busy is None else f"{busy:.0%}"]
    return _gauge(
        "GPU", " · ".join(filter(None, figures)) or "unknown", sum(used) / total if used and total else busy
    )


def _details(sample: MemorySample) -> Iterator[tuple[str, str]]:
    yield "RAM", f"{format_bytes(sample.ram_used)} of {format_bytes(sample.ram_total)} in use"
    if sample.pressure or sample.swap_total:
        limit = "" if sample.pressure else f" of {format_bytes(sample.swap_total)}"
        yield "Swap", f"{format_bytes(sample.swap_used)}{limit} in use"
    else:
        yield "Swap", "None"
    if sample.pressure:
        yield "Memory pressure", sample.pressure.capitalize()
    for gpu in sample.gpus:
        yield gpu.name, _gpu_details(gpu)
    if sample.model:
        yield from _model_details(sample.model)


def _gpu_details(gpu: GpuSample) -> str:
    limit = f" of {format_bytes(gpu.total)}" if gpu.total else ""
    figures = [
        "" if gpu.used is None else f"{format_bytes(gpu.used)}{limit} in use",
        "" if gpu.busy is None else f"{gpu.busy:.0%} busy",
    ]
    return ", ".join(filter(None, figures)) or "It gives no figures"


def _model_details(model: ModelSample) -> Iterator[tuple[str, str]]:
    swapped = f", {format_bytes(model.swapped)} in swap" if model.swapped else ""
    yield (
        f"{len(model.pids)} models" if model.other_pids else "Model",
        f"{format_bytes(model.resident)} in RAM{swapped}",
    )
    if model.mapped:
        yield "Mapped from files", f"{format_bytes(model.mapped)} of that, not counted as in use"
    if model.n_ctx:
        yield "Context", f"{model.context_tokens:,} of {model.n_ctx:,} tokens"
    if model.tokens_per_second:
        yield "Speed" if model.running else "Last speed", format_speed(model.tokens_per_second)
