import importlib.metadata
import json

from plimsoll import __version__
from tests.support.server import plimsoll


def test_the_report_has_hardware_loaders_and_versions(tmp_path):
    result = plimsoll("doctor", data_dir=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    binding = f"llama-cpp-python {importlib.metadata.version('llama-cpp-python')}"
    for words in (__version__, "usable cores", "swap", "llama.cpp     Usable.", binding, "torch 2."):
        assert words in result.stdout


def test_a_library_that_crashes_disables_its_own_loader_only(tmp_path):
    (tmp_path / "llama_cpp.py").write_text("import os\nprint('illegal instruction in libggml')\nos.abort()\n")
    result = plimsoll("doctor", "--json", data_dir=tmp_path, env={"PYTHONPATH": str(tmp_path)})
    loaders = {loader["name"]: loader for loader in json.loads(result.stdout)["loaders"]}
    assert (loaders["llama.cpp"]["usable"], loaders["transformers"]["usable"]) == (False, True)
    assert (
        "SIGABRT" in loaders["llama.cpp"]["reason"]
        and "illegal instruction" in loaders["llama.cpp"]["reason"]
    )
