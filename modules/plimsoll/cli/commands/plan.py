"""`plan`: what a model would take, without loading it."""

import argparse
import json
from contextlib import closing
from typing import TYPE_CHECKING, Any

from plimsoll.catalog.hub.hub_id import parse_hub_id
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import add_option_flags, read_load_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

if TYPE_CHECKING:
    from plimsoll.app import Runtime
    from plimsoll.loaders.cost import Cost
    from plimsoll.memory.advice import Advice
    from plimsoll.memory.plan import Plan

HELP = "Show what a model would take, whether it fits, and what would."
_PARTS = ("weights", "cache", "compute", "runtime", "total")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, help="A name, a path, or a hub id, which is not downloaded."
    )
    parser.add_argument("--json", action="store_true", help="Print it as JSON.")
    add_extensions_flag(parser)
    add_option_flags(parser, LoadOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime

    with closing(Runtime(folders, read_load_flags(arguments))) as runtime:
        runtime.start_extensions(arguments.extensions)
        advice = _advise(runtime, arguments.model)
    print(json.dumps(_as_data(advice), indent=2) if arguments.json else _as_text(advice))
    return 0


def _advise(runtime: "Runtime", name: str) -> "Advice":
    try:
        facts = runtime.catalog.find(name)
    except PlimsollError:
        if not parse_hub_id(name) or name.endswith((".gguf", ".bin")):
            raise
        return runtime.hub.advise(name)
    options = runtime.models.options_for(facts)
    runtime.loaders.wait_for_choice(facts, options.loader, Work())
    return runtime.planner.advise(facts, options)


def _as_data(advice: "Advice") -> dict[str, Any]:
    from plimsoll.memory.advice import flags_for

    alternatives: list[dict[str, Any]] = [
        {"label": way.label, "drawback": way.drawback, "flags": flags_for(way), "quant": way.quant}
        | _plan_data(advice, way.plan)
        | {"alternatives": []}
        for way in advice.alternatives
    ]
    about = {"model": advice.subject.facts.name, "summary": advice.summary, "warnings": advice.warnings}
    return about | _plan_data(advice, advice.plan) | {"alternatives": alternatives}


def _plan_data(advice: "Advice", plan: "Plan") -> dict[str, Any]:
    names = ("loader", *advice.subject.loader.option_names, "cache_type")
    return {
        "verdict": plan.verdict,
        "rough": advice.subject.shape.rough,
        "budget_bytes": plan.budget_bytes,
        **_sizes(plan.cost),
        "options": {name: getattr(plan.options, name) for name in names} | {"n_gpu_layers": plan.gpu_layers},
        "devices": [
            {"kind": pool.kind, "name": pool.name, "budget_bytes": pool.budget_bytes, **_sizes(pool.cost)}
            for pool in plan.pools
        ],
    }


def _sizes(cost: "Cost") -> dict[str, int]:
    return {f"{part}_bytes": getattr(cost, part) for part in _PARTS}


def _as_text(advice: "Advice") -> str:
    from plimsoll.loaders.extension import ExtensionLoader
    from plimsoll.memory.advice import flags_for

    plan, options = advice.plan, advice.plan.options
    place = f"{plan.gpu_layers} of {plan.layers} layers on the GPU" if plan.gpu_layers else "on the CPU"
    width = max(len(pool.name) for pool in plan.pools)
    lines = [advice.summary, *advice.warnings, ""]
    cache = "" if isinstance(advice.subject.loader, ExtensionLoader) else f"{options.cache_type} cache, "
    lines += [f"{options.loader}, {place}, context {options.n_ctx:,}, {cache}batch {options.n_batch}", ""]
    lines.append(" " * width + "".join(f"{title:>11}" for title in (*_PARTS, "budget")))
    for pool in plan.pools:
        sizes = [*_sizes(pool.cost).values(), pool.budget_bytes]
        lines.append(pool.name.ljust(width) + "".join(f"{format_bytes(size):>11}" for size in sizes))
    if advice.alternatives:
        lines += ["", "Instead:"]
    for way in advice.alternatives:
        lines += [
            f"  {way.label}: {format_bytes(way.plan.cost.total)}; {way.drawback}",
            f"    {flags_for(way)}",
        ]
    return "\n".join(lines)
