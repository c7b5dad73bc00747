"""The `plimsoll` command."""

import contextlib
import errno
import io
import logging
import os
import resource
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace

from plimsoll.core.errors import PlimsollError

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
_OPEN_FILES = 4096


def main(argv: Sequence[str] | None = None) -> int:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop == signal.SIGINT or signal.getsignal(stop) != signal.SIG_IGN:  # nohup is heeded
            signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack a model's characters
    _allow_many_connections()
    try:
        from plimsoll.cli.parsing import parse
        from plimsoll.core.folders import Folders

        command, arguments = parse(sys.argv[1:] if argv is None else argv)
        _log_to_standard_error(arguments.verbose)
        for notice in arguments.notices:
            logging.getLogger(__name__).info("%s", notice)
        folders = Folders.locate(arguments.user_data_dir)
        status = command.run(arguments, replace(folders, more_adapters=getattr(arguments, "lora_dir", None)))
        sys.stdout.flush()
        return status
    except PlimsollError as error:
        print(error, file=sys.stderr)
        return 1
    except BrokenPipeError:  # as in `plimsoll plan ... | head`
        _drop_unwritten_output()
        return 141
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        _drop_unwritten_output()
        print(
            f"Could not write {error.filename or 'the output'}: {error.strerror}. "
            "Check the folder's permissions and the disk's room.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130


def _allow_many_connections() -> None:
    """macOS allows a program 256 open files at first, fewer than a full queue for a remote model takes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _drop_unwritten_output() -> None:
    """Python would try again on its way out, and report the same fault in its own words."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _CurrentStandardError(logging.Handler):
    """A progress bar replaces sys.stderr while it is drawn, so that lines appear above it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def _log_to_standard_error(verbose: bool) -> None:
    log = logging.getLogger("plimsoll")
    log.handlers = [_CurrentStandardError()]
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    log.propagate = False
