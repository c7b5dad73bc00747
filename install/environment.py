"""Makes and mends .venv, and installs the app's own packages into it."""

import os
import re
import shlex
import shutil
from pathlib import Path

from install.checkout import APP, Checkout, digest
from install.commands import Task
from install.packages import Packages
from install.record import Record

LOCK_NAME = "plimsoll-setup.lock"
_INTERPRETER = "interpreter"
# pip starts a script in the first way, or in the second when Python's path is long or has a space.
_SCRIPT_HEADER = re.compile(rb"#!/\S*/bin/python[\d.]*\n|#!/bin/sh\n'''exec' .*\n' '''\n")


def app_key(checkout: Checkout) -> str:
    return digest(checkout.pins_digest, _interpreter(checkout), checkout.root)


def _interpreter(checkout: Checkout) -> str:
    return f"{checkout.site_packages.parent.name} {os.uname().sysname} {os.uname().machine}"


def is_usable(checkout: Checkout, record: Record) -> bool:
    """An environment that the user made has no record yet, and is taken as it is."""
    made_for = record.step_key(_INTERPRETER) or _interpreter(checkout)
    return checkout.python.exists() and checkout.site_packages.is_dir() and made_for == _interpreter(checkout)


def create(checkout: Checkout, record: Record) -> None:
    import venv  # slow to import, and rarely needed

    for entry in checkout.venv.iterdir():
        if entry.name != LOCK_NAME:
            _remove(entry)
    venv.create(checkout.venv, symlinks=True)
    record.reload()


def install_app(checkout: Checkout, record: Record, packages: Packages, task: Task) -> None:
    record.set_step(APP, "")
    record.set_step(_INTERPRETER, _interpreter(checkout))
    _forget_unfinished_packages(checkout.site_packages)
    _repoint_scripts(checkout)
    if not packages.has("pip"):
        task.run("Installing pip", checkout.python, "-I", "-m", "ensurepip")
    if not packages.has_pinned("pip"):
        packages.install_list(task, "Installing pip", "installer")
    packages.install_list(task, "Installing the app's packages", APP)
    _add_command(checkout)
    record.set_step(APP, app_key(checkout))


def _forget_unfinished_packages(site_packages: Path) -> None:
    """A killed pip can leave half a package that looks installed. It writes INSTALLER after the files."""
    for metadata in list(site_packages.glob("*.dist-info")):
        if not (metadata / "INSTALLER").exists():
            _remove(metadata)
    for set_aside in list(site_packages.glob("~*")):
        _remove(set_aside)


def _repoint_scripts(checkout: Checkout) -> None:
    """Scripts name their Python by its full path, which is wrong in a moved or copied checkout."""
    header = os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(str(checkout.python))} \"$0\" \"$@\"\n' '''\n")
    for script in checkout.python.parent.iterdir():
        if script.is_symlink() or not script.is_file():
            continue
        with script.open("rb") as file:
            old = _SCRIPT_HEADER.match(file.read(4096))
        if old and os.fsencode(checkout.python) not in old[0]:
            script.write_bytes(header + script.read_bytes()[old.end() :])


def _add_command(checkout: Checkout) -> None:
    """What an editable install would give, without needing a build back end or the network."""
    (checkout.site_packages / "plimsoll.pth").write_bytes(os.fsencode(checkout.root / "modules") + b"\n")
    command = checkout.python.with_name("plimsoll")
    program = shlex.join([str(checkout.python), str(checkout.root / "server.py")])
    command.write_bytes(os.fsencode(f'#!/bin/sh\nexec {program} "$@"\n'))
    command.chmod(0o755)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
