"""Merges notes, level by level, until one prompt holds them."""

from collections.abc import Callable

from plimsoll.documents.desk import Desk
from plimsoll.documents.noting import complete_notes
from plimsoll.documents.results import AnalysisEvent, Merged
from plimsoll.documents.splitting import split
from plimsoll.documents.timing import Meter
from plimsoll.documents.wording import Messages

# A level must shrink the notes to this share or it is the last, so the levels always end.
_SHRINKS_TO = 0.8


class Merging:
    def __init__(self, desk: Desk, meter: Meter, emit: Callable[[AnalysisEvent], None]) -> None:
        self.notices: list[str] = []
        self._desk = desk
        self._meter = meter
        self._emit = emit

    def last_prompts(self, notes: str) -> list[Messages]:
        """One prompt. Notes that will not shrink are not cut, but answered in several sections."""
        desk, level = self._desk, 1
        while len(sections := self._sections(notes)) > 1:
            merged = self._merge(notes, level)
            if not merged.strip() or len(merged) > _SHRINKS_TO * len(notes):
                self.notices.append(
                    f"The notes could not be made to fit one prompt, so the answer has {len(sections):,} "
                    "sections, each on a stretch of the text."
                )
                break
            notes, level = merged, level + 1
        return [desk.wording.from_notes(section, desk.earlier) for section in sections]

    def _sections(self, notes: str) -> list[str]:
        desk = self._desk
        return self._cut(
            notes,
            lambda text: desk.asker.count(desk.wording.from_notes(text, desk.earlier), is_answer=True),
            desk.n_ctx - desk.room.answer,
        )

    def _merge(self, notes: str, level: int) -> str:
        desk = self._desk
        groups = self._cut(notes, lambda text: desk.asker.count(desk.wording.merge(text)), desk.room.part)
        merged = []
        for number, group in enumerate(groups, 1):
            self._meter.begin(f"Merging the notes: level {level}, group {number:,} of {len(groups):,}")
            reply = desk.asker.notes(desk.wording.merge(group), desk.room.notes, _ignore)
            # However many notes hold the instruction's words, a merge keeps them all.
            taken = complete_notes(desk, group, reply, desk.wording.merge, _ignore, most_by_words=len(group))
            # A merge that was cut off, or is empty, would lose notes: they go on as they are.
            failed = taken.cut_off or not (taken.text.strip() or desk.wording.searches)
            merged.append(group.strip() if failed else taken.text)
            self._emit(Merged(level, merged[-1]))
            self._meter.advance("merge", 1 - (1 - 0.8 * number / len(groups)) / 5 ** (level - 1), taken.kept)
        return ("\n" if desk.wording.searches else "\n\n").join(filter(None, merged))

    @staticmethod
    def _cut(notes: str, count: Callable[[str], int], room: int) -> list[str]:
        overhead = count("")
        pieces = split(notes, lambda text: count(text) - overhead, room - overhead, overlap=0)
        return [notes[piece.start : piece.end] for piece in pieces]


def _ignore(event: object) -> None:
    pass
