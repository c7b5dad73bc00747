"""A conversation written out by name, as the modes chat and chat-instruct give it to a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.characters.scene import Scene, paragraphs
from plimsoll.prompts.chat import ChatMessage

# The transcript comes last, so that each turn's prompt begins as the one before did.
COMMAND = (
    "Here is a conversation. Write the next thing that <|character|> says in it, and nothing else.\n\n"
    "<|prompt|>"
)


@dataclass(frozen=True)
class Transcript:
    setting: str
    lines: str
    speaker: str  # whose turn it is
    stop: tuple[str, ...]

    @classmethod
    def of(cls, messages: Sequence[ChatMessage], scene: Scene, next_role: str = "assistant") -> "Transcript":
        names = {"user": scene.user_name, "assistant": scene.character_name}
        return cls(
            paragraphs(*(each["content"] for each in messages if each["role"] == "system")),
            "\n".join(
                f"{names[each['role']]}: {each['content']}" for each in messages if each["role"] in names
            ),
            names[next_role],
            tuple(dict.fromkeys(f"\n{name}:" for name in names.values())),
        )

    def opening(self, begun: str = "") -> str:
        """With nothing begun, the space belongs to the model's first token."""
        return f"{self.speaker}: {begun}" if begun else f"{self.speaker}:"

    def as_text(self, begun: str = "") -> str:
        setting = f"{self.setting}\n" if self.setting else ""
        return "\n".join(filter(None, [setting, self.lines, self.opening(begun)]))

    def as_task(self, command: str = COMMAND) -> list[ChatMessage]:
        slots = {"<|character|>": self.speaker, "<|prompt|>": self.lines}
        task = re.sub("|".join(map(re.escape, slots)), lambda found: slots[found[0]], command)
        system = [{"role": "system", "content": self.setting}] if self.setting else []
        return [*system, {"role": "user", "content": task}]
