"""What a model is told for one turn, before any template: who is there, what was said, and the late notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from plimsoll.characters.lore import DEFAULT_SCAN_DEPTH, Lore, choose_lore
from plimsoll.characters.scene import Scene, paragraphs
from plimsoll.chats.functions.record import divide, rounds_in
from plimsoll.chats.functions.replay import folded
from plimsoll.chats.message import Message
from plimsoll.chats.setup import ChatSetup
from plimsoll.core.picture import Picture
from plimsoll.prompts.chat import ChatMessage

_LORE_SHARE = 4  # lore may take this part of the context
_PLAY_THE_PART = "You are {{char}}, in a conversation with {{user}}. Speak as {{char}}, and only as {{char}}."


@dataclass(frozen=True)
class Script:
    messages: list[ChatMessage]
    ids: list[int | None]  # of the chat's message at each place
    pinned: frozenset[int]  # places
    notes: tuple[str, ...]


def write_script(
    branch: Sequence[Message],
    setup: ChatSetup,
    scene: Scene,
    n_ctx: int,
    system: str | None = None,
    with_calls: bool = False,
    pictures: Mapping[int, tuple[Picture, ...]] | None = None,  # by message id
) -> Script:
    """What changes from turn to turn follows the user's newest message, so all before it stays cached."""
    replies = (each for each in branch if each.extras and each.role == "assistant") if with_calls else ()
    called = {each.id: rounds for each in replies if (rounds := rounds_in(each.extras))}
    pictures = pictures or {}
    wordless = called.keys() | pictures.keys()
    # An empty reply would teach the model to say nothing, and some templates refuse one.
    spoken = [each for each in branch if (each.content and not each.content.isspace()) or each.id in wordless]
    lore = _lore(scene, spoken, n_ctx)
    messages = [
        folded(divide(each.content, each.reasoning, called[each.id]), place)
        if each.id in called
        else _as_template_knows_it(each)
        for place, each in enumerate(spoken)
    ]
    ids: list[int | None] = [message.id for message in spoken]
    system = _system_prompt(setup, scene, lore) if system is None else system
    late = [*map(scene.fill, (*lore.mentioned, setup.authors_note.strip())), scene.reminder()]
    if asides := "\n".join(f"[{text}]" for text in late if text):
        newest = next((at for at in reversed(range(len(spoken))) if spoken[at].role == "user"), None)
        if newest is None:
            system = paragraphs(system, asides)
        else:
            messages[newest] = {"role": "user", "content": f"{spoken[newest].content}\n\n{asides}"}
    for place, each in enumerate(spoken):
        if each.id in pictures:
            messages[place] = {**messages[place], "pictures": pictures[each.id]}
    if system:
        messages.insert(0, {"role": "system", "content": system})
        ids.insert(0, None)
    pinned = frozenset(at for at, message in enumerate(spoken, bool(system)) if message.pinned)
    return Script(messages, ids, pinned, _notes(lore))


def _as_template_knows_it(message: Message) -> ChatMessage:
    if message.reasoning:
        return {"role": message.role, "content": message.content, "reasoning_content": message.reasoning}
    return {"role": message.role, "content": message.content}


def _system_prompt(setup: ChatSetup, scene: Scene, lore: Lore) -> str:
    # The other modes say whose turn it is by name.
    needs_telling = setup.mode == "instruct" and scene.character and not scene.character.system_prompt
    return paragraphs(
        scene.instructions(setup.system_prompt),
        scene.fill(_PLAY_THE_PART) if needs_telling else "",
        scene.description(),
        *map(scene.fill, lore.constant),
        setup.story.strip() and f"The story so far:\n{scene.fill(setup.story.strip())}",
    )


def _lore(scene: Scene, spoken: Sequence[Message], n_ctx: int) -> Lore:
    if not (scene.character and (book := scene.character.character_book)):
        return Lore()
    newest = spoken[-(book.scan_depth or DEFAULT_SCAN_DEPTH) :]
    return choose_lore(book, [message.content for message in newest], n_ctx // _LORE_SHARE)


def _notes(lore: Lore) -> tuple[str, ...]:
    if not lore.left_out:
        return ()
    which = "One lorebook entry" if lore.left_out == 1 else f"{lore.left_out:,} lorebook entries"
    return (f"{which} had no room: lore may take the book's token budget, up to a quarter of the context.",)
