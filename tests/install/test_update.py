"""`./start.sh update`, with real git and the real pip on tiny local packages."""

import subprocess

from install.trial import with_versions
from tests.install.tiny_packages import write_llama_source, write_wheel


def git(folder, *arguments):
    identity = (
        "-c",
        "user.name=Tests",
        "-c",
        "user.email=tests@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def test_a_version_is_replaced_and_the_rest_of_its_line_stays():
    versions = {"mlx": "2", "mlx-lm": "3"}
    assert with_versions("mlx[cpu]==1.0; sys_platform == 'x'", versions) == "mlx[cpu]==2; sys_platform == 'x'"
    assert with_versions("MLX_lm==1.0 ; a == 'b'", versions) == "MLX_lm==3 ; a == 'b'"
    assert with_versions("mlx-cpu==1.0", versions) == "mlx-cpu==1.0"


def test_a_newer_checkout_is_kept_only_if_the_loaders_still_answer(clone):
    assert "git clone" in clone.run("update").stderr
    origin, pins = clone.home / "origin", "install/pins.txt"
    git(clone.root, "init")
    git(clone.root, "add", "install", "start.sh", "server.py")
    git(clone.root, "commit", "-m", "First")
    git(clone.home, "clone", clone.root, origin)
    git(clone.root, "remote", "add", "origin", origin)
    git(clone.root, "fetch")
    git(
        clone.root,
        "branch",
        "--set-upstream-to",
        "origin/" + git(origin, "branch", "--show-current").decode().strip(),
    )
    assert "up to date" in clone.run("update").stderr

    (origin / pins).write_text((origin / pins).read_text().replace("page==1.0", "page==2.0"))
    git(origin, "commit", "-am", "Second")
    (clone.root / "pyproject.toml").write_text(
        mine := (clone.root / "pyproject.toml").read_text() + "# mine\n"
    )
    failed = clone.run("update", SMOKE_TEST_FAILS="1")
    assert failed.returncode == 1 and "The earlier version is back" in failed.stderr
    assert (
        clone.installed("page-*") == ["page-1.0.dist-info"] and "page==1.0" in (clone.root / pins).read_text()
    )
    kept = clone.run("update")
    assert kept.returncode == 0 and '"--smoke-test", "llama.cpp,transformers,mlx"' in kept.stdout
    assert clone.installed("page-*") == ["page-2.0.dist-info"]
    assert (clone.root / "pyproject.toml").read_text() == mine


def test_newer_libraries_are_tried_with_what_they_need_and_can_be_given_up(clone):
    def installed():
        return [
            name.split("-")[1][:3]
            for each in ("llama", "page", "trans")
            for name in clone.installed(f"{each}*-info")
        ]

    assert "no form of update" in clone.run("update", "--newer", "rwkv").stderr
    write_wheel(clone.packages, "transformers", "2.0", {"transformers.py": ""}, ["torch", "page>=2"])
    failed = clone.run("update", "--newer", "transformers", SMOKE_TEST_FAILS="1")
    assert failed.returncode == 1 and "transformers 2.0" in failed.stderr and installed() == ["1.0"] * 3

    write_llama_source(clone.packages, "2.0")
    kept = clone.run("update", "--newer")
    assert kept.returncode == 0 and installed() == ["2.0"] * 3, kept.stderr
    assert clone.run("doctor").stderr == ""
    assert clone.run("update", "--pinned").returncode == 0 and installed() == ["1.0"] * 3
