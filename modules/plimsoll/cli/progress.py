"""Progress on standard error: a bar on a terminal, and a few plain lines in a log."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from plimsoll.core.work import Stage, Work

_PATIENCE_SECONDS = 15


@contextmanager
def terminal_work() -> Iterator[Work]:
    if not sys.stderr.isatty():
        yield Work(PlainProgress().show)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(stage: Stage) -> None:
            total = None if stage.fraction is None else 1
            if (
                not bars.tasks
                or bars.tasks[0].total != total
                or _topic(bars.tasks[0].description) != _topic(stage.label)
            ):
                for task in bars.task_ids:
                    bars.remove_task(task)
                bars.add_task(stage.label, total=total)
            bars.update(bars.task_ids[0], description=stage.label, completed=stage.fraction or 0)

        yield Work(show)


class PlainProgress:
    """A line for each quarter of a stage. A brief wait gets none, so that an error stands alone in a log."""

    def __init__(self) -> None:
        self._shown: tuple[str, int] | None = None
        self._started = time.monotonic()

    def show(self, stage: Stage) -> None:
        position = (_topic(stage.label), int((stage.fraction or 0) * 4))
        is_worth_a_line = stage.fraction is not None or time.monotonic() - self._started > _PATIENCE_SECONDS
        if position != self._shown and is_worth_a_line:
            self._shown = position
            line = f"{stage.label}: {stage.fraction:.0%}" if stage.fraction else stage.label
            print(line, file=sys.stderr, flush=True)


def _topic(label: str) -> str:
    """A label may hold running figures."""
    return re.sub(r"[\d.,]+( [KMG]iB)?", "", label)
