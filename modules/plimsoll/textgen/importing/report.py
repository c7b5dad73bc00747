"""What came over and what did not, and why."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.wording import some_of

_MOST_NAMES = 12  # of what came over; what did not is named in full
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


class Line(NamedTuple):
    subject: str
    text: str


class Section(NamedTuple):
    title: str
    lines: list[Line]


@dataclass
class Report:
    came: dict[str, list[str]] = field(default_factory=dict)  # names, by kind
    earlier: dict[str, int] = field(default_factory=dict)  # by kind
    remarks: dict[str, list[str]] = field(default_factory=dict)  # names, by what changed on the way
    left: dict[str, list[str]] = field(default_factory=dict)  # names, by why
    chat_ids: list[str] = field(default_factory=list)  # of those that were written

    def add(self, kind: str, name: str) -> None:
        self.came.setdefault(kind, []).append(name)

    def add_earlier(self, kind: str) -> None:
        self.earlier[kind] = self.earlier.get(kind, 0) + 1

    def remark(self, name: str, text: str) -> None:
        self.remarks.setdefault(text, []).append(name)

    def leave(self, name: str, why: str) -> None:
        self.left.setdefault(why, []).append(name)

    @contextlib.contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """One thing that fails does not stop the others."""
        try:
            yield
        except Cancelled:
            raise
        except PlimsollError as error:
            self.leave(name, str(error))

    def sections(self) -> list[Section]:
        came = [
            (f"{kind} ({len(names):,})", some_of(names, _MOST_NAMES)) for kind, names in self.came.items()
        ]
        earlier = ", ".join(f"{kind.lower()} ({count:,})" for kind, count in self.earlier.items())
        titled = {
            "Came over": came or [("Nothing new", "")],
            "Already imported, or already here": [("", earlier.capitalize())] if earlier else [],
            "Changed on the way": [
                (some_of(names, _MOST_NAMES), text) for text, names in self.remarks.items()
            ],
            "Did not come over": [(", ".join(names), why) for why, names in self.left.items()],
        }
        return [
            Section(title, [Line(*(_UNPRINTABLE.sub("\ufffd", part) for part in line)) for line in lines])
            for title, lines in titled.items()
            if lines
        ]

    def as_text(self) -> str:
        return "\n".join(
            "".join([f"{title}\n", *(f"  {': '.join(filter(None, line))}\n" for line in lines)])
            for title, lines in self.sections()
        )
