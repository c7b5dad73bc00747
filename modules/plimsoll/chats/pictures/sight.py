"""Which of a chat's pictures a model is shown, and what the user is told of the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from plimsoll.characters.scene import paragraphs
from plimsoll.chats.generation import Plan
from plimsoll.chats.message import Message
from plimsoll.chats.pictures.stored import pictures_of
from plimsoll.chats.planning import Turn
from plimsoll.core.picture import Picture
from plimsoll.engine.backend import BLIND, BackendStatus

# Without it, a model that is asked about a picture makes one up.
_STAND_IN = "(A picture, which cannot be shown here.)"


def known_blindness(status: BackendStatus) -> str | None:
    """Why the model cannot see, as far as that is known while it may still be loading."""
    if status.model:
        return status.model.blindness
    is_local = not status.remote_warning  # a server has yet to be asked
    return BLIND if is_local and status.facts and not status.facts.sees else None


def pictures_to_show(turn: Turn) -> dict[str, Picture]:
    """By key."""
    if turn.model.blindness:
        return {}
    return {key: picture for key in _keys(turn.branch) if (picture := turn.read_picture(key))}


def with_stand_ins(message: Message, shown: Collection[str] = ()) -> Message:
    """With words in the place of each picture whose key is not among the `shown`."""
    missing = [_STAND_IN for each in pictures_of(message) if each.key not in shown]
    return replace(message, content=paragraphs(*missing, message.content)) if missing else message


def by_message(branch: Sequence[Message], shown: Mapping[str, Picture]) -> dict[int, tuple[Picture, ...]]:
    found = {each.id: tuple(shown[key] for key in _keys([each]) if key in shown) for each in branch}
    return {message_id: pictures for message_id, pictures in found.items() if pictures}


def with_word_of_unseen_pictures(plan: Plan, turn: Turn) -> Plan:
    """Those that have left the context with their messages are told of with them."""
    left_out = set(plan.unseen)
    keys = _keys([each for each in turn.branch if each.id not in left_out])
    if not (unseen := [key for key in keys if key not in plan.pictures]):
        return plan
    if turn.model.blindness:
        why = turn.model.blindness
    elif not all(map(turn.read_picture, unseen)):
        why = "This chat was imported without some of its pictures. Attach them again."
    else:
        why = "A reply gets none when it reads a document in parts, or if an extension drops their message."
    which = "the picture" if len(keys) == 1 else f"the {len(keys):,} pictures"
    which = which if len(unseen) == len(keys) else f"{len(unseen):,} of {which}"
    return replace(plan, notes=(*plan.notes, f"The model did not see {which} in this chat. {why}"))


def _keys(branch: Sequence[Message]) -> list[str]:
    """Templates have a place for pictures only in the user's turns."""
    return [each.key for message in branch if message.role == "user" for each in pictures_of(message)]
