import shutil

import pytest

from install.plan import Unsupported, plan_mlx, plan_torch
from install.probe import read_computer
from tests.install.clone import Clone


@pytest.fixture(scope="package")
def original(tmp_path_factory):
    """A clone after its first start."""
    clone = Clone(tmp_path_factory.mktemp("original"))
    clone.create()
    computer = read_computer(clone.home)
    if not computer.has_compiler or plan_mlx(computer) or isinstance(plan_torch(computer), Unsupported):
        pytest.skip("needs a computer on which every loader is supported")
    clone.first_start = clone.run("doctor")
    assert clone.first_start.returncode == 0, clone.first_start.stderr
    return clone


@pytest.fixture
def clone(original, tmp_path):
    shutil.copytree(original.home, tmp_path, symlinks=True, dirs_exist_ok=True)
    return Clone(tmp_path)
