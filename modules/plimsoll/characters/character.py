"""A character, its lorebook, and a persona. Each dumps to the YAML that its file holds."""

import pydantic


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)


class LoreEntry(_Record):
    keys: tuple[str, ...] = ()
    content: str = ""
    secondary_keys: tuple[str, ...] = ()  # if there are any, one of these must be mentioned as well
    enabled: bool = True
    constant: bool = False  # needs no mention
    case_sensitive: bool = False
    insertion_order: int = 0  # the lowest is written first
    priority: int = 0  # the lowest is left out first


class Lorebook(_Record):
    entries: tuple[LoreEntry, ...] = ()
    scan_depth: int | None = None  # how many of the newest messages are searched for keys
    token_budget: int | None = None
    recursive_scanning: bool = False  # an entry may mention another's key


class Character(_Record):
    name: str
    nickname: str = ""  # takes the name's place in prompts
    your_name: str = ""  # the user's, when there is no persona
    context: str = ""
    personality: str = ""
    scenario: str = ""
    example_dialogue: str = ""
    greeting: str = ""
    alternate_greetings: tuple[str, ...] = ()
    system_prompt: str = ""
    post_history_instructions: str = ""
    character_book: Lorebook | None = None
    # These never reach a prompt.
    creator: str = ""
    creator_notes: str = ""
    tags: tuple[str, ...] = ()


class Persona(_Record):
    name: str
    user_bio: str = ""
