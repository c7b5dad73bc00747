"""`download REPO[:QUANT]`"""

import argparse
import sys
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from plimsoll.cli.flags.option import add_option_flags, read_load_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.units import format_bytes
from plimsoll.options.load import LoadOptions

if TYPE_CHECKING:
    from plimsoll.engine.hub import Hub, Offer

HELP = "Fetch a model from Hugging Face and print its path."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repository",
        metavar="REPO[:QUANT]",
        help="owner/repo, or the address of its page. Of a GGUF repository one quant is fetched: "
        "the one named, or else Q4_K_M or the nearest to it.",
    )
    parser.add_argument(
        "--list", action="store_true", help="Only show each quant's size, and whether it will fit."
    )
    add_option_flags(parser, LoadOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime
    from plimsoll.cli.progress import terminal_work

    with closing(Runtime(folders, read_load_flags(arguments))) as runtime:
        runtime.loaders.checked_states()  # the plan depends on which devices a loader can reach
        if arguments.list:
            print(_as_table(runtime.hub.offers(arguments.repository)))
            return 0
        _warn_if_too_big(runtime.hub, arguments.repository)
        with terminal_work() as work:
            facts = runtime.catalog.download(arguments.repository, work)
    if facts.problem:
        print(f"Downloaded, but it cannot be loaded. {facts.problem}", file=sys.stderr)
    print(facts.path)
    return 0


def _warn_if_too_big(hub: "Hub", spec: str) -> None:
    with suppress(PlimsollError):  # the download meets the same fault, and says so
        offer = hub.offer(spec)
        if offer.verdict == "too_big":
            print(
                f"{offer.spec} will not fit: it needs {_memory(offer)}, and the budget is "
                f"{format_bytes(offer.budget_bytes)}. It is downloaded all the same; Ctrl-C stops that, "
                "and --list shows what fits.",
                file=sys.stderr,
                flush=True,
            )


def _as_table(offers: "list[Offer]") -> str:
    rows = [("Model", "Download", "Memory", "Context", "Verdict"), *map(_row, offers)]
    width = max(len(row[0]) for row in rows)
    lines = [f"{a:<{width}}{b:>11}{c:>17}{d:>9}  {e}" for a, b, c, d, e in rows]
    problems = dict.fromkeys(offer.problem for offer in offers if offer.problem)
    return "\n".join([*lines, *problems])


def _row(offer: "Offer") -> tuple[str, str, str, str, str]:
    notes = [(offer.verdict or "cannot be loaded").replace("_", " ")]
    notes += ["recommended"] * offer.recommended + ["downloaded"] * offer.downloaded
    plan = (_memory(offer), f"{offer.n_ctx or 0:,}") if offer.verdict else ("", "")
    return offer.spec, format_bytes(offer.size_bytes), *plan, ", ".join(notes)


def _memory(offer: "Offer") -> str:
    return f"{'about ' if offer.rough else ''}{format_bytes(offer.total_bytes)}"
