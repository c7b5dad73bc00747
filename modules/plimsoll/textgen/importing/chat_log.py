"""One of textgen's chat logs, of any generation, as messages with their versions."""

import contextlib
import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from plimsoll.chats.attachments.stored import as_plain, attachments_of, pack
from plimsoll.chats.message import Message, Role
from plimsoll.chats.pictures.stored import NamedPicture, picture_extras
from plimsoll.core.errors import BadInput, PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.core.picture_files import read_data_url
from plimsoll.documents.document import Document
from plimsoll.documents.reading.cleaning import clean_name, clean_text
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.loose_json import as_mapping, as_mappings, as_text
from plimsoll.textgen.importing.replies import in_our_form

_MARKER = "<|BEGIN-VISIBLE-CHAT|>"
_ROLES: tuple[Role, Role] = ("user", "assistant")
_NO_PICTURE = "(A picture, which cannot be shown here.)"
_KEPT = "is kept in the chat's JSON export."
_SHOWN_OTHERWISE = "textgen showed some text otherwise, such as translated. The text that the model saw came."
_EXAMPLES = "Example dialogue that textgen hid before the greeting is now the chat's system prompt."


@dataclass(frozen=True)
class Turn:
    versions: tuple[tuple[Message, float | None], ...]  # each with its time
    selected: int

    @property
    def message(self) -> Message:
        return self.versions[self.selected][0]


@dataclass
class ChatLog:
    turns: list[Turn] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)
    examples: str = ""
    greets: bool = False
    remarks: dict[str, None] = field(default_factory=dict)  # in order, each once


def read_chat_log(content: bytes) -> ChatLog:
    fields = _fields(content)
    rows = _rows(fields["internal" if "internal" in fields else "data"])
    metadata = as_mapping(fields.get("metadata"))
    start = next((number for number, row in enumerate(rows) if row[0] == _MARKER), 0)
    log = ChatLog(greets=bool(rows) and rows[start][0] == _MARKER)
    if start:
        lines = (f"{{{{user}}}}: {user}\n{{{{char}}}}: {reply}" for user, reply in rows[:start])
        log.examples = "\n".join(["Examples of how {{char}} speaks:", *lines])
        log.remarks[_EXAMPLES] = None
    for number, row in enumerate(rows[start:], start):
        for role, text in zip(_ROLES, row, strict=True):
            facts = as_mapping(metadata.get(f"{role}_{number}"))
            if turn := _turn(role, "" if text == _MARKER else text, facts, log):
                log.turns.append(turn)
    if _was_shown_otherwise(rows, fields.get("visible", fields.get("data_visible"))):
        log.remarks[_SHOWN_OTHERWISE] = None
    return log


def documents_of(message: Message) -> list[Any] | None:
    """Without those that stand for a picture, as every picture once came."""
    pairs = zip(message.extras.get("attachments") or (), attachments_of(message), strict=False)
    return [plain for plain, each in pairs if not any(_KEPT in it for it in each.notices)] or None


def _fields(content: bytes) -> Mapping[str, Any]:
    try:
        fields = json.loads(content, parse_constant=lambda name: None, strict=False)
    except UnicodeDecodeError:
        raise PlimsollError("It is not text in UTF-8. Save it as UTF-8, and import again.") from None
    except (ValueError, RecursionError) as error:
        raise PlimsollError(f"It is not valid JSON ({error}). Mend that, and import again.") from None
    if not isinstance(fields, dict) or not {"internal", "data"} & fields.keys():
        raise PlimsollError("It is not a chat log: it has no `internal` or `data`.")
    return fields


def _rows(rows: object) -> list[tuple[str, str]]:
    if not isinstance(rows, list):
        raise PlimsollError("Its messages are not a list.")
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, list) and len(row) == 2 and all(isinstance(it, str | None) for it in row)):
            raise PlimsollError(f"Its row {number} is not a pair of texts. Mend that, and import again.")
    return [(as_text(user), as_text(reply)) for user, reply in rows]


def _turn(role: Role, text: str, facts: Mapping[str, Any], log: ChatLog) -> Turn | None:
    attached = [_attachment(each, log) for each in as_mappings(facts.get("attachments"))]
    documents = [each for each in attached if not isinstance(each, NamedPicture)]
    extras = {"attachments": documents} if documents else {}
    extras |= picture_extras([each for each in attached if isinstance(each, NamedPicture)])

    def version(content: str, own: Mapping[str, Any]) -> tuple[Message, float | None]:
        message = Message(0, role, content, model=as_text(facts.get("model_name")) or None, extras=extras)
        return message if role == "user" else in_our_form(message, own.get("tool_sequence")), _time(own)

    listed = as_mappings(facts.get("versions"))
    texts = [as_text(each.get("content")) for each in listed]
    versions = list(map(version, texts, listed))
    # The row is what the user last saw, also where the list or its index is out of step with it.
    selected = facts.get("current_version_index")
    if not (isinstance(selected, int) and 0 <= selected < len(texts) and texts[selected] == text):
        selected = texts.index(text) if text in texts else len(texts)
    versions[selected : selected + 1] = [version(text, facts)]
    says_anything = any(each.content.strip() or each.reasoning or each.extras for each, _ in versions)
    return Turn(tuple(versions), selected) if says_anything else None


def _attachment(fields: Mapping[str, Any], log: ChatLog) -> Any:
    """A NamedPicture, or what a message's extras keep of a document."""
    name, text = clean_name(as_text(fields.get("name"))), clean_text(as_text(fields.get("content")))
    notices = (f"From {url}",) if (url := as_text(fields.get("url"))) else ()
    if picture := as_text(fields.get("image_data")):
        try:
            named = NamedPicture(name, read_data_url(picture, name))
        except BadInput as error:
            log.files[f"picture/{digest(picture)}/{name}"] = picture
            log.remarks[f"{error} It {_KEPT}"] = None
            text, notices = _NO_PICTURE, (f"This picture could not be read. It {_KEPT}",)
        else:
            log.pictures[named.key] = named.picture
            return named
    attachment, file = pack(Document(name, text, notices=notices))
    log.files[attachment.key] = file
    return as_plain(attachment)


def _was_shown_otherwise(rows: list[tuple[str, str]], visible: object) -> bool:
    def bare(text: str) -> str:
        text = re.sub(r"(?s)<tool_call>(?:(?!<tool_call>).)*?</tool_call>|<br>", "", html.unescape(text))
        return "".join(text.replace(_MARKER, "").split())

    with contextlib.suppress(PlimsollError):  # a damaged copy of what is whole does no harm
        pairs = zip(reversed(rows), reversed(_rows(visible)), strict=False)  # they line up from the end
        halves = (half for row, shown in pairs for half in zip(row, shown, strict=True))
        return any(bare(shown) not in (bare(text), bare(html.escape(text))) for text, shown in halves)
    return False


def _time(facts: Mapping[str, Any]) -> float | None:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        return datetime.strptime(as_text(facts.get("timestamp")), "%b %d, %Y %H:%M").timestamp()
    return None
