"""start.sh from end to end, with the real pip on tiny local packages."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from install.probe import read_computer
from plimsoll.core.setup_status import PartStatus
from tests.install.tiny_packages import write_prebuilt_for_cuda
from tests.support.waiting import wait_for

COMPILING = PartStatus("installing", "Compiling llama.cpp for this computer (41%)")
OTHER_FLAGS = {"CMAKE_ARGS": "-DOTHER=ON"}


def states(clone):
    return {name: part.state for name, part in clone.status().items()}


def wait_until_compiling(clone):
    wait_for(lambda: clone.status()["llama.cpp"] == COMPILING, "the compile")


def test_a_first_start_installs_everything_and_keeps_standard_output_for_the_app(original):
    assert json.loads(original.first_start.stdout)["arguments"] == ["doctor"]
    assert "Compiling llama.cpp" in original.first_start.stderr
    assert states(original) == {"llama.cpp": "ready", "transformers": "ready", "mlx": "ready"}
    assert original.installed("cuda*") == original.installed("voice*") == []


def test_a_second_start_runs_nothing_but_the_app(original):
    result = original.run("doctor", PLIMSOLL_PYTHON="")
    assert (result.returncode, result.stderr) == (0, "")


def test_arguments_and_working_folder_survive_a_relative_link(original):
    (original.home / "bin").mkdir()
    link = original.home / "bin" / "plimsoll"
    link.symlink_to("../my clone/start.sh")
    arguments = ["convert", "../a b.gguf", "", "*"]
    app = original.app_says(*arguments, program=link)
    assert (app["arguments"], app["folder"]) == (arguments, str(original.home))


def test_the_app_takes_over_the_process(original):
    with original.started() as process:
        assert json.loads(process.stdout.readline())["pid"] == process.pid


def test_a_moved_checkout_mends_its_commands_without_the_network(clone):
    shutil.rmtree(clone.packages)
    clone.app_says("doctor")
    assert clone.app_says("doctor", program=clone.venv / "bin/plimsoll")["arguments"] == ["doctor"]
    assert subprocess.check_output(clone.venv / "bin/page", text=True) == f"{clone.venv}\n"


def test_changed_pins_are_installed_and_the_compiled_wheel_is_reused(clone):
    pins = clone.root / "install/pins.txt"
    pins.write_text(pins.read_text().replace("page==1.0", "page==2.0"))
    assert clone.app_says("doctor")["page"] == "2.0"
    assert set(states(clone).values()) == {"ready"}
    assert clone.compiles() == ["began"]


def test_a_bundled_extensions_packages_come_at_their_pins_when_it_is_named(clone):
    out_of_reach = clone.packages.rename(clone.home / "elsewhere")
    failed = clone.run("doctor", "--extensions", "example", "Speech")
    assert failed.returncode == 0 and "run ./start.sh --extensions speech" in failed.stderr
    assert clone.run("doctor").stderr == ""
    out_of_reach.rename(clone.packages)
    clone.app_says("doctor", "--extensions=speech")
    assert clone.installed("voice*") == ["voice-1.0.dist-info"]
    assert clone.run("doctor", "--extensions", "speech").stderr == ""


def test_help_waits_for_no_loader(clone):
    clone.app_says("--help", **OTHER_FLAGS)
    assert clone.compiles() == ["began"]


def test_half_a_package_is_installed_again(clone):
    site_packages = next(clone.venv.glob("lib/*/site-packages"))
    (site_packages / "page.py").unlink()
    (site_packages / "page-1.0.dist-info/INSTALLER").unlink()
    assert clone.app_says("--version")["page"] == "1.0"


def test_a_missing_app_package_is_a_plain_error(clone):
    (clone.root / "pyproject.toml").write_text(
        (clone.root / "pyproject.toml").read_text().replace('["page"]', '["page", "absent"]')
    )
    result = clone.run("doctor")
    assert (result.returncode, result.stdout) == (1, "")
    assert "absent" in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr


@pytest.mark.parametrize(("stop", "ignored"), [(signal.SIGINT, "HUP"), (signal.SIGTERM, "INT TERM")])
def test_a_signal_stops_the_compiler_too(clone, stop, ignored):
    with clone.started("doctor", STALL=ignored, **OTHER_FLAGS) as process:
        wait_until_compiling(clone)
        process.send_signal(stop)
        output, errors = process.communicate()
    assert output == "" and "Traceback" not in errors
    assert (process.returncode, clone.processes()) == (128 + stop, [])


def test_loaders_install_behind_the_page_and_end_with_it(clone):
    with clone.started(STALL="HUP", **OTHER_FLAGS) as process:
        assert json.loads(process.stdout.readline())["pid"] == process.pid
        wait_until_compiling(clone)
        process.kill()
    wait_for(lambda: not clone.processes(), "the installer to end")
    assert "interrupted" in clone.status()["llama.cpp"].message


def test_other_starts_wait_their_turn_and_one_resumes_the_compile_of_a_killed_one(clone):
    with clone.started("doctor", STALL="HUP", **OTHER_FLAGS) as first:
        wait_until_compiling(clone)
        with clone.started(**OTHER_FLAGS) as page, clone.started("doctor", **OTHER_FLAGS) as command:
            assert json.loads(page.stdout.readline())["pid"] == page.pid
            assert "Waiting" in command.stderr.readline()
            command.terminate()
            assert command.wait() == 128 + signal.SIGTERM
            first.kill()
            wait_for(lambda: states(clone)["llama.cpp"] == "ready", "the resumed compile")
            assert page.poll() is None
    assert clone.compiles() == ["began", "began", "resumed"]


def test_a_failed_loader_spares_the_app_and_is_tried_again_only_on_request(clone):
    if read_computer(clone.home).system != "linux":
        pytest.skip("needs a platform with a separate CPU build of PyTorch")
    cpu_build = next(clone.packages.glob("torch-*+cpu*"))
    out_of_reach = cpu_build.rename(clone.home / cpu_build.name)
    shutil.rmtree(next(clone.venv.glob("lib/*/site-packages/torch-*")))
    assert clone.run("setup").returncode == 1
    assert states(clone) == {"llama.cpp": "ready", "transformers": "failed", "mlx": "ready"}
    assert "./start.sh setup" in clone.status()["transformers"].message
    assert clone.installed("cuda*") == []

    out_of_reach.rename(cpu_build)
    start = clone.run("doctor")
    assert (start.returncode, start.stderr) == (0, "")
    checks = clone.run("test", PLIMSOLL_TEST_BROWSER="sh")
    assert checks.returncode == 1 and "Failed: installing transformers." in checks.stderr
    assert clone.run("setup").returncode == 0


def test_a_new_nvidia_card_without_a_toolkit_brings_the_prebuilt_cuda_builds(clone):
    if (os.uname().sysname, os.uname().machine) != ("Linux", "x86_64"):
        pytest.skip("the makers build CUDA wheels for x86-64 Linux only")
    write_prebuilt_for_cuda(clone.packages)
    smi = clone.home / "nvidia-smi"
    smi.write_text("#!/bin/sh\necho 580.65.06, 8.9\n")
    smi.chmod(0o755)
    (clone.venv / "plimsoll-nvidia.json").unlink(missing_ok=True)
    clone.app_says("doctor", PLIMSOLL_CPU_ONLY="0", CUDACXX="true", PATH=f"{clone.home}:{os.environ['PATH']}")
    assert clone.status()["llama.cpp"] == PartStatus("ready", "")
    assert clone.installed("torch-*") == ["torch-1.0.dist-info"]
    assert "cannot use the NVIDIA GPU" in clone.status()["transformers"].message
    assert clone.compiles() == ["began"]


def test_every_check_runs_and_one_failure_fails_them(clone):
    browser = shutil.which("sh")
    checks = ["ruff check", "ruff format --check", "mypy", "lint-imports", "pytest -k chat"]
    for failing, status in (("", 0), ("mypy", 1)):
        result = clone.run("test", "-k", "chat", PLIMSOLL_TEST_BROWSER="sh", FAILING_CHECK=failing)
        assert result.stdout.splitlines() == [f"ran {check} {browser}" for check in checks]
        assert result.returncode == status
    assert clone.installed("voice*") == ["voice-1.0.dist-info"]
