"""How much longer `./start.sh` takes than running the app directly, once everything is installed.

The app is left out of the measurement, as its own start-up varies by more than start.sh costs: Python is
made to exit as soon as it is asked to run server.py.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 30
TARGET_SECONDS = 0.3


def seconds(command: list[Path], environment: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> int:
    through_start = [ROOT / "start.sh"]
    directly = [ROOT / ".venv/bin/python", ROOT / "server.py"]
    with tempfile.TemporaryDirectory() as folder:
        # Set-up runs Python isolated (-I), so only the app sees this.
        Path(folder, "sitecustomize.py").write_text("import os\nos._exit(0)\n")
        environment = {**os.environ, "PYTHONPATH": folder}
        seconds(through_start, environment)  # installs whatever is missing
        added = [seconds(through_start, environment) - seconds(directly, environment) for _ in range(ROUNDS)]
    median = statistics.median(added)
    print(f"start.sh adds {median:.3f} s (median of {ROUNDS}; {min(added):.3f} to {max(added):.3f})")
    return 0 if median < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
