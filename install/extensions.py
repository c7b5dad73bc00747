"""The packages that bundled extensions need. They are installed on request, and from then on kept current."""

from collections.abc import Collection

from install.checkout import EXTENSION_LIST, Checkout
from install.errors import SetupError
from install.installer import Installer
from install.record import Record


def with_needs(checkout: Checkout) -> list[str]:
    lists = checkout.requirements
    return [name.removeprefix(EXTENSION_LIST) for name in lists if name.startswith(EXTENSION_LIST)]


def ever_installed(checkout: Checkout, record: Record) -> list[str]:
    return [name for name in with_needs(checkout) if record.step_key(EXTENSION_LIST + name)]


def pending(checkout: Checkout, record: Record, named: Collection[str]) -> list[str]:
    """Of those that are named or were installed before, the ones that are not at today's pins."""
    wanted = {*named, *ever_installed(checkout, record)}
    return [
        name
        for name in with_needs(checkout)
        if name in wanted and record.step_key(EXTENSION_LIST + name) != checkout.pins_digest
    ]


def install(installer: Installer, names: list[str]) -> list[str]:
    """Gives those that failed. The app can do without them, so the run goes on."""
    failed = []
    for name in names:
        task, step = installer.task(name), EXTENSION_LIST + name
        try:
            installer.packages.install_list(task, f"Installing what the extension {name} needs", step)
        except SetupError as failure:
            # Forgotten, so that a plain start needs no network.
            installer.record.set_step(step, "")
            failed.append(name)
            again = f"To try again, run ./start.sh --extensions {name}. The log is {task.log}."
            installer.terminal.finish(name, f"{failure} {again}")
        else:
            installer.record.set_step(step, installer.checkout.pins_digest)
            installer.terminal.finish(name, f"The packages for {name} are ready.")
    return failed
