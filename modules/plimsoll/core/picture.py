"""A picture as models get it: upright, opaque, of a sensible size, and named by its content."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

ANY_MARK = re.compile(r"\[picture:[0-9a-f]{32}\]")


@dataclass(frozen=True)
class Picture:
    data: bytes = field(repr=False)
    media_type: Literal["image/png", "image/jpeg"]
    width: int
    height: int

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def mark(self) -> str:
        """What stands in its place in the text of a message or a prompt."""
        return f"[picture:{self.digest[:32]}]"

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"
