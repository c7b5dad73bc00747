"""`./start.sh update`: a newer checkout or newer loader libraries, kept only if the loaders still answer."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from install.checkout import Checkout
from install.errors import SetupError
from install.installer import Installer
from install.newest import LIBRARIES, find_newest
from install.record import Record

USAGE = f"""\
./start.sh update                     brings the checkout and its pinned libraries up to date
./start.sh update --newer [LOADER]    tries the newest libraries of {", ".join(LIBRARIES)}, or of one
./start.sh update --pinned            goes back to the pinned libraries"""

Installing = Callable[[], AbstractContextManager[Installer]]


def update(checkout: Checkout, arguments: Sequence[str], installing: Installing) -> int:
    match arguments:
        case []:
            _update_checkout(checkout)
        case ["--newer", *loaders] if set(loaders) <= set(LIBRARIES):
            _try_newer(checkout, loaders or list(LIBRARIES), installing)
        case ["--pinned"]:
            checkout.trial.begin({}, "")
            return _start(checkout, "setup")
        case ["--help" | "-h"]:
            print(USAGE)
        case _:
            raise SetupError(f"That is no form of update. These are:\n{USAGE}")
    return 0


def _update_checkout(checkout: Checkout) -> None:
    if not ((checkout.root / ".git").exists() and shutil.which("git")):
        raise SetupError(
            "Updating needs git, and a folder that came from `git clone`. Download Plimsoll again instead: "
            "your chats and settings are kept elsewhere, but copy over what you put in models/."
        )
    before = _git(checkout, "rev-parse", "HEAD")
    _git(checkout, "pull", "--ff-only", "--no-rebase")
    if (after := _git(checkout, "rev-parse", "HEAD")) == before:
        return _say("Plimsoll is up to date. For newer loader libraries, run ./start.sh update --newer.")
    _keep_if_it_works(checkout, f"Plimsoll {after[:10]}", lambda: _git(checkout, "reset", "--keep", before))


def _try_newer(checkout: Checkout, loaders: Sequence[str], installing: Installing) -> None:
    trial = checkout.trial
    earlier = (trial.versions(), trial.llama_source())
    with installing() as installer:
        installer.wait_for_turn()
        working = [loader for loader in loaders if loader in installer.record.ready()]
        if not working:
            raise SetupError(f"{' and '.join(loaders)} must be installed first. Run ./start.sh setup.")
        newer, llama_source = find_newest(installer, installer.task("update"), working)
    if not newer:
        return _say(f"There is nothing newer for {', '.join(working)}.")
    trial.begin(earlier[0] | newer, llama_source)
    what = ", ".join(f"{name} {version}" for name, version in newer.items())
    _keep_if_it_works(checkout, what, lambda: trial.begin(*earlier))
    _say("./start.sh update --pinned goes back to the libraries that Plimsoll was tested with.")


def _keep_if_it_works(checkout: Checkout, what: str, undo: Callable[[], object]) -> None:
    """Only what worked before must work now."""
    working = Record(checkout.venv).ready()
    _say(f"Trying {what}.")
    try:
        status = _start(checkout, "setup")
        may_work = not status or bool(Record(checkout.venv).failures().keys() - working)
        works = may_work and not (working and _start(checkout, "doctor", "--smoke-test", ",".join(working)))
    except BaseException:
        undo()  # the next start installs what was there before
        raise
    if works:
        return _say(f"Updated to {what}. Restart Plimsoll if it is running.")
    _say("Going back.")
    undo()
    _start(checkout, "setup")
    raise SetupError(f"{what} did not work here, for the reason above. The earlier version is back.")


def _start(checkout: Checkout, *arguments: str) -> int:
    """In a new process, since the set-up program may itself be newer by now."""
    return subprocess.run([checkout.root / "start.sh", *arguments], check=False).returncode


def _git(checkout: Checkout, *arguments: str) -> str:
    result = subprocess.run(
        ["git", *arguments], cwd=checkout.root, capture_output=True, text=True, check=False
    )
    if result.returncode:
        lines = [line.strip() for line in result.stderr.splitlines() if not line.startswith("hint:")]
        raise SetupError(f"`git {arguments[0]}` failed. Mend this, and try again: {' '.join(lines)}")
    return result.stdout.strip()


def _say(text: str) -> None:
    print(text, file=sys.stderr)
