"""Rewrites pins.txt from pyproject.toml, and checks that every platform has wheels for it. Needs uv.

python -m install.repin                            keeps every version that still fits
python -m install.repin --upgrade-package NAME     further arguments go to `uv pip compile`
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from install.checkout import APP, Checkout

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_EVERYWHERE = (APP, "installer", "compile", "checks", "extensions/speech")
_RUNNING = (APP, "installer", "compile")
# By uv's name for the platform, and the version of macOS. The oldest are those that docs/install.md names.
_LISTS_BY_PLATFORM = {
    ("x86_64-manylinux_2_35", ""): (*_EVERYWHERE, "transformers", "mlx", "cuda12-runtime", "cuda13-runtime"),
    ("aarch64-manylinux_2_35", ""): (*_EVERYWHERE, "transformers", "mlx"),
    ("x86_64-manylinux_2_31", ""): (*_EVERYWHERE, "transformers"),
    ("aarch64-manylinux_2_31", ""): (*_RUNNING, "transformers"),
    ("aarch64-apple-darwin", "14.0"): (*_EVERYWHERE, "transformers", "mlx"),
    ("x86_64-apple-darwin", "14.0"): _EVERYWHERE,
    ("aarch64-apple-darwin", "13.0"): _RUNNING,
    ("x86_64-apple-darwin", "13.0"): _RUNNING,
}
_HEADER = "# Every package that start.sh may install. Written by `python -m install.repin`.\n"


def _compile(
    checkout: Checkout, requirements: list[str], *options: str, macos: str = ""
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *options],
        input="\n".join(requirements),
        capture_output=True,
        text=True,
        cwd=checkout.root,
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": macos or "14.0"},
    )


def _missing_wheels(checkout: Checkout) -> list[str]:
    problems = []
    for (platform, macos), lists in _LISTS_BY_PLATFORM.items():
        requirements = [line for name in lists for line in checkout.requirements[name]]
        for python in PYTHONS:
            target = (f"--python-platform={platform}", f"--python-version={python}")
            result = _compile(
                checkout, requirements, "-c", "install/pins.txt", "--only-binary=:all:", *target, macos=macos
            )
            if result.returncode:
                problems.append(f"{platform} {macos}".strip() + f", Python {python}:\n{result.stderr}")
    return problems


def main(uv_arguments: list[str]) -> str | None:
    if not shutil.which("uv"):
        return "Pinning needs uv, which is not on PATH. Install it with `pip install uv`."
    checkout = Checkout(Path(__file__).resolve().parent.parent)
    if checkout.trial.versions():
        return "Newer libraries are on trial. Run `./start.sh update --pinned` first."
    everything = [line for lines in checkout.requirements.values() for line in lines]
    options = ("--universal", f"--python-version={PYTHONS[0]}", "-o", "install/pins.txt", *uv_arguments)
    result = _compile(checkout, everything, *options)
    if result.returncode:
        return result.stderr
    checkout.pins.write_text(_HEADER + checkout.pins.read_text())
    return "\n".join(_missing_wheels(checkout)) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
