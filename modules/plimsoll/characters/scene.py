"""A character and a persona together, in the words that a prompt gives them."""

import re
from dataclasses import dataclass

from plimsoll.characters.character import Character, Persona

_PLACEHOLDER = re.compile(r"(\{\{user\}\}|<user>)|\{\{char\}\}|<bot>|<char>", re.IGNORECASE)
_ORIGINAL = re.compile(r"\{\{original\}\}", re.IGNORECASE)
_EXAMPLE_START = re.compile(r"\s*<start>\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Scene:
    character: Character | None = None
    persona: Persona | None = None

    @property
    def user_name(self) -> str:
        if self.persona:
            return self.persona.name
        return (self.character and self.character.your_name) or "User"

    @property
    def character_name(self) -> str:
        return (self.character.nickname or self.character.name) if self.character else "Assistant"

    def fill(self, text: str) -> str:
        if not self.character:  # then <user> is more likely a tag in a system prompt than a placeholder
            return _PLACEHOLDER.sub(lambda found: self._name(found) if "{" in found[0] else found[0], text)
        return _PLACEHOLDER.sub(self._name, text)

    def greetings(self) -> tuple[str, ...]:
        written = (self.character.greeting, *self.character.alternate_greetings) if self.character else ()
        return tuple(self.fill(greeting) for greeting in written if greeting)

    def instructions(self, system_prompt: str) -> str:
        """A card's own system prompt follows the chat's, unless it says where that goes."""
        own = self.character.system_prompt if self.character else ""
        if _ORIGINAL.search(own):
            return self.fill(_ORIGINAL.sub(lambda _: system_prompt, own)).strip()
        return self.fill(paragraphs(system_prompt, own))

    def description(self) -> str:
        """Who is there and where, the same at every turn."""
        bio = self.persona.user_bio if self.persona else ""
        about_user = _labelled("About {{user}}: ", bio)
        if not self.character:
            return self.fill(about_user)
        examples = paragraphs(*_EXAMPLE_START.split(self.character.example_dialogue))
        return self.fill(
            paragraphs(
                self.character.context,
                _labelled("{{char}}'s personality: ", self.character.personality),
                _labelled("Scenario: ", self.character.scenario),
                about_user,
                _labelled("Examples of how {{char}} speaks:\n", examples),
            )
        )

    def reminder(self) -> str:
        """What the card wants said after the conversation."""
        written = self.character.post_history_instructions if self.character else ""
        return self.fill(_ORIGINAL.sub("", written)).strip()

    def _name(self, placeholder: re.Match[str]) -> str:
        return self.user_name if placeholder[1] else self.character_name


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _labelled(label: str, text: str) -> str:
    return label + text if text else ""
