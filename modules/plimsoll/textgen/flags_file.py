"""CMD_FLAGS.txt: flags for every start."""

import shlex
from pathlib import Path

from plimsoll.core.errors import PlimsollError

FLAGS_FILE = "CMD_FLAGS.txt"


def read_flags_file(path: Path) -> list[str]:
    """Empty if there is none. Words are split as by a shell, but nothing is expanded or run."""
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
        return shlex.split(" ".join(line.removesuffix("\\") for line in lines if not line.startswith("#")))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PlimsollError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
    except ValueError:
        raise PlimsollError(f"In {path}, a quotation mark is not closed. Mend that.") from None
