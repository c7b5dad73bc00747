import pytest

from install.checks import anchor_paths
from install.output import ProgressReader, explain_failure

OFFLINE = """WARNING: Retrying after connection broken by 'NewConnectionError(...)': /simple/gradio/
ERROR: No matching distribution found for gradio==6.34.0
"""
COMPILER = """  [7/102] /usr/bin/c++ -O3 -c ggml.cpp
  ggml.cpp:3:10: fatal error: filesystem: No such file or directory
  ninja: build stopped: subcommand failed.
ERROR: Failed to build one or more wheels
"""
NO_WHEEL = """Collecting llguidance==1.9.1
  Downloading llguidance-1.9.1.tar.gz (1.2 MB)
  Preparing metadata (pyproject.toml): finished with status 'error'
      Cargo, the Rust package manager, is not installed or is not on PATH.
error: metadata-generation-failed
"""
IMPORT = """Traceback (most recent call last):
  File "<string>", line 1, in <module>
RuntimeError: Failed to load shared library: libgomp.so.1
"""


def test_progress_of_downloads_and_compiles():
    reader = ProgressReader()
    lines = [
        "Collecting torch===2.13.0",
        "  Downloading https://example.org/whl/torch-2.13.0-cp312-cp312-manylinux_2_28_x86_64.whl (200 MB)",
        "Progress 50000000 of 200000000",
        "Progress 0 of 0",
        "  [42/102] /usr/bin/c++ -O3 -c ggml.cpp",
    ]
    progress = [reader.read(line) for line in lines]
    assert progress == ["fetching torch", None, "fetching torch, 25% of 200 MB", None, "41%"]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (OFFLINE, "Check the network"),
        (COMPILER, "fatal error: filesystem"),
        (NO_WHEEL, "glibc 2.31"),
        (IMPORT, "libgomp.so.1"),
        ("c++: fatal error: Killed signal terminated program cc1plus", "memory ran out"),
        ("ERROR: OSError: [Errno 28] No space left on device", "disk is full"),
        ("", "no reason"),
    ],
)
def test_a_failure_is_explained_in_a_line(output, words):
    assert words in explain_failure(output)
    assert "\n" not in explain_failure(output)


def test_paths_for_pytest_keep_their_meaning_from_another_folder(tmp_path):
    (tmp_path / "web").mkdir()
    arguments = ["web::test_send", "-k", "web", "-x"]
    assert anchor_paths(arguments, tmp_path, tmp_path.parent) == [
        f"{tmp_path}/web::test_send",
        *arguments[1:],
    ]
