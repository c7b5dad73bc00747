"""The loaders' libraries: which parts there are, and the order in which they are installed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from install.checkout import Checkout, digest
from install.computer import Computer
from install.errors import SetupError, Stopped
from install.installer import Installer
from install.llama_part import install_llama
from install.parts import Workshop
from install.plan import Unsupported, plan_llama, plan_mlx, plan_torch
from install.record import State
from install.transformers_part import install_transformers

_LLAMA = "llama.cpp"


@dataclass(frozen=True)
class Part:
    name: str
    # A part, even a failed one, is tried again only when this changes, so that a start needs no network.
    key: str
    install: Callable[[Workshop], str] | Unsupported  # returns what to announce, if anything


def list_parts(checkout: Checkout, computer: Computer) -> list[Part]:
    llama, torch, mlx = plan_llama(computer), plan_torch(computer), plan_mlx(computer)
    pins = checkout.pins_digest
    cards = computer.nvidia and computer.nvidia.capabilities
    compiled_for = (computer.cpu, computer.cmake_args, cards, computer.cuda_toolkit)
    return [
        Part(_LLAMA, digest(pins, llama, compiled_for), partial(install_llama, llama)),
        Part(
            "transformers",
            digest(pins, torch),
            torch if isinstance(torch, Unsupported) else partial(install_transformers, torch),
        ),
        Part("mlx", digest(pins, mlx), mlx or _install_mlx),
    ]


def _install_mlx(shop: Workshop) -> str:
    shop.packages.install_list(shop.task, "Installing MLX", "mlx")
    shop.check("Checking MLX", "import mlx.core")
    return ""


def mark_waiting(installer: Installer, parts: list[Part]) -> None:
    for part in parts:
        if isinstance(part.install, Unsupported):
            installer.record.set_part(part.name, "unsupported", part.install.reason, part.key)
        else:
            installer.record.set_part(part.name, "installing", "Waiting to be installed")


def install_parts(installer: Installer, computer: Computer, parts: list[Part]) -> None:
    """llama.cpp goes first, as the starter model needs it. The others download while it compiles."""
    mark_waiting(installer, parts)
    others_may_start = threading.Event()

    def install(part: Part) -> None:
        if not isinstance(part.install, Unsupported):
            task = installer.task(part.name, also=partial(installer.record.set_part, part.name, "installing"))
            shop = Workshop(installer.checkout, computer, installer.packages, task, others_may_start)
            _install_and_record(installer, part, part.install, shop)

    def install_llama_first() -> None:
        try:
            for part in parts:
                if part.name == _LLAMA:
                    install(part)
        except Stopped:
            pass  # the main thread is stopping too
        finally:
            others_may_start.set()

    llama = threading.Thread(target=install_llama_first, daemon=True)
    llama.start()
    others_may_start.wait()
    for part in parts:
        if part.name != _LLAMA:
            install(part)
    llama.join()


def _install_and_record(
    installer: Installer, part: Part, install: Callable[[Workshop], str], shop: Workshop
) -> None:
    state: State
    try:
        state, message = "ready", install(shop)
    except SetupError as failure:
        state, message = "failed", f"{failure} {shop.retry_hint()}"
    except OSError as error:
        cause = f"Could not write {error.filename or 'a file'}: {error.strerror}."
        state, message = "failed", f"{cause} Check the folder and the free space. {shop.retry_hint()}"
    installer.record.set_part(part.name, state, message, part.key)
    outcome = "is ready" if state == "ready" else "could not be installed"
    installer.terminal.finish(part.name, f"{part.name} {outcome}. {message}".strip())
