"""A cure names a command that this user has."""

import sys
import tomllib
from pathlib import Path

import pytest

from plimsoll.cli.parsing import parse
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.loaders.registry import all_loaders
from tests.support.server import SERVER

PIP = "/own/bin/python -m pip install"


@pytest.mark.parametrize(
    ("checkout", "environment", "cures"),
    [
        (Path("/clone"), "/clone/.venv", ["./start.sh plan 'a b'", "./start.sh setup", "./start.sh update"]),
        (
            Path("/clone"),
            "/own",
            [
                "python server.py plan 'a b'",
                f"{PIP} --editable '/clone[llama-cpp,mlx]'",
                f"{PIP} --upgrade mlx-lm",
            ],
        ),
        (
            None,
            "/own",
            ["plimsoll plan 'a b'", f"{PIP} 'plimsoll-webui[llama-cpp,mlx]'", f"{PIP} --upgrade mlx-lm"],
        ),
    ],
    ids=["start.sh", "a checkout in the user's environment", "a wheel"],
)
def test_each_way_to_install_has_its_commands(checkout, environment, cures):
    it = Installation(checkout, Path(environment))
    assert [it.command("plan", "a b"), it.installing("llama.cpp", "mlx"), it.upgrading("mlx-lm")] == cures


def test_each_loader_has_the_extra_that_is_named_for_it():
    extras = tomllib.loads((SERVER.parent / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for name in all_loaders():
        command = Installation(None, Path("/own")).installing(name)
        assert command.partition("[")[2].removesuffix("]'") in extras


def test_a_cure_follows_the_environment_that_runs(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/own")
    with pytest.raises(PlimsollError, match=r"See `python server\.py plan --help`"):
        parse(["plan", "--model"])


def test_no_cure_spells_a_command_out_for_itself():
    package = SERVER.parent / "modules" / "plimsoll"
    files = [path for ending in ("py", "js", "html") for path in package.rglob(f"*.{ending}")]
    marks = ("./start.sh", "`plimsoll ", "“plimsoll ")
    texts = {str(path.relative_to(package)): path.read_text() for path in files}
    spelling = {name for name, text in texts.items() if any(mark in text for mark in marks)}
    # Beside the one place: a comment, the manual, and the record that only start.sh writes.
    assert spelling == {"core/installation.py", "cli/__init__.py", "cli/reference.py", "core/setup_status.py"}
