"""A transcript as SubRip or WebVTT."""

import html
from collections.abc import Sequence

from .listening import Segment


def as_srt(segments: Sequence[Segment]) -> str:
    return "".join(
        f"{number}\n{_span(each, ',')}\n{_line(each)}\n\n" for number, each in enumerate(segments, 1)
    )


def as_vtt(segments: Sequence[Segment]) -> str:
    cues = (f"{_span(each, '.')}\n{html.escape(_line(each), quote=False)}\n\n" for each in segments)
    return f"WEBVTT\n\n{''.join(cues)}"


def _line(segment: Segment) -> str:
    return " ".join(segment.text.split())


def _span(segment: Segment, point: str) -> str:
    def clock(time: float) -> str:
        seconds, thousandths = divmod(round(time * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{thousandths:03}"

    return f"{clock(segment.start)} --> {clock(segment.end)}"
