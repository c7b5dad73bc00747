import subprocess
import sys

PROGRAM = """
import contextlib, resource, socket
from plimsoll.cli import main
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
with contextlib.suppress(SystemExit):
    main(["--version"])
print(len([socket.socket() for _ in range(900)]))
"""


def test_a_mac_s_limit_on_open_files_is_raised_as_far_as_allowed(request):
    modules = request.config.rootpath / "modules"
    result = subprocess.run([sys.executable, "-c", PROGRAM], cwd=modules, capture_output=True, text=True)
    assert result.stdout.endswith("900\n"), result.stderr
