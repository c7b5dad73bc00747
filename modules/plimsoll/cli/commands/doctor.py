"""`doctor`: what a bug report needs."""

import argparse
import json
import platform
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from typing import Any

from plimsoll import __version__
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.core.folders import Folders
from plimsoll.core.units import format_bytes

HELP = "Print the hardware, each loader's state, and the versions in use."
_SHARED_LIBRARIES = ("gradio", "huggingface-hub", "jinja2", "numpy", "tokenizers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print it as JSON.")
    parser.add_argument(
        "--smoke-test",
        nargs="?",
        const="",
        metavar="LOADERS",
        help="Instead, run a small model (a 270 MB download) on each usable loader, or on these.",
    )
    add_extensions_flag(parser)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    if arguments.smoke_test is not None:
        from plimsoll.cli.smoke_test import smoke_test

        return smoke_test(arguments.smoke_test.replace(",", " ").split(), folders)
    report = _examine()
    if arguments.extensions:
        _add_extensions(report, arguments.extensions, folders)
    print(json.dumps(report, indent=2) if arguments.json else _as_text(report))
    return 0


def _examine() -> dict[str, Any]:
    from plimsoll.engine.loaders import Loaders
    from plimsoll.engine.probing import installed_versions
    from plimsoll.memory.hardware import read_hardware

    hardware = read_hardware()
    states = Loaders(hardware, cache=None).checked_states()
    return {
        "version": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "hardware": asdict(hardware) | {"cpu_features": sorted(hardware.cpu_features)},
        "loaders": [asdict(state) for state in states],
        "libraries": installed_versions(*_SHARED_LIBRARIES),
    }


def _add_extensions(report: dict[str, Any], names: Sequence[str], folders: Folders) -> None:
    from plimsoll.app import Runtime

    with closing(Runtime(folders)) as runtime:
        runtime.start_extensions(names)
        report["loaders"] += [asdict(loader.state) for loader in runtime.loaders.offered()]
        chosen = runtime.extensions.chosen()
        report["extensions"] = [{"name": each.name, "problem": each.problem} for each in chosen]


def _as_text(report: dict[str, Any]) -> str:
    hardware = report["hardware"]
    notable = [
        name for name in hardware["cpu_features"] if name in ("avx2", "avx512f", "avx512_bf16", "amx_bf16")
    ]
    memory = (
        format_bytes(hardware[f"{name}_bytes"]) for name in ("ram_total", "ram_available", "swap_total")
    )
    gpus = [
        f"{gpu['name']}, {format_bytes(gpu['total_bytes'])} ({format_bytes(gpu['free_bytes'])} free)"
        for gpu in hardware["gpus"]
    ]
    rows = [
        ("Plimsoll", report["version"]),
        ("Python", report["python"]),
        ("System", report["platform"]),
        ("CPU", ", ".join([hardware["cpu"], f"{hardware['usable_cores']} usable cores", *notable])),
        ("Memory", "{} ({} available), swap {}".format(*memory)),
        *(("GPU", gpu) for gpu in gpus or ["no Apple or NVIDIA GPU found"]),
        ("Libraries", _list_versions(report["libraries"])),
        *(
            ("Extension", each["problem"] or f"{each['name']} is on.")
            for each in report.get("extensions", ())
        ),
    ]
    for loader in report["loaders"]:
        rows += [
            ("", ""),
            (loader["name"], f"{'Usable' if loader['usable'] else 'Not usable'}. {loader['reason']}"),
        ]
        rows += [("", text) for text in (loader["notice"], _list_versions(loader["versions"])) if text]
    return "\n".join(f"{label:<13} {text}".rstrip() for label, text in rows)


def _list_versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
