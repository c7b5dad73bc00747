import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(autouse=True)
def one_thread():
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def load(catalog, folder):
    from tests.support.in_process import load_model

    def load(**options):
        return load_model("transformers", catalog.find(str(folder)), **{"dtype": "float32"} | options)

    return load
