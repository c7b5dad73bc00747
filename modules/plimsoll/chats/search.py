"""Full-text search of titles and messages.

SQLite's index splits text at spaces, which Chinese, Japanese and Thai lack and Korean puts after its
particles. So each character of those scripts is indexed as a word, and a query's are sought as a phrase.
"""

import re
import sqlite3
import unicodedata
from dataclasses import dataclass

from plimsoll.chats.message import ChatSummary, Message

# Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af])"
)
_MOST_TERMS = 16
_LONGEST_QUERY = 500
_BEFORE, _AFTER = 24, 80  # characters of an excerpt


@dataclass(frozen=True)
class Hit:
    chat: ChatSummary
    message_id: int | None = None  # the newest that matches; none if the title does
    excerpt: tuple[str, str, str] = ("", "", "")  # before the match, the match, and after it


def index_message(connection: sqlite3.Connection, message: Message) -> None:
    if message.state != "streaming":
        _index(connection, "message_words", message.id, message.content)


def index_title(connection: sqlite3.Connection, chat_id: str, title: str) -> None:
    (number,) = connection.execute("SELECT number FROM chats WHERE id = ?", [chat_id]).fetchone()
    _index(connection, "title_words", number, title)


def search(connection: sqlite3.Connection, query: str, limit: int, temporary: bool) -> list[Hit]:
    """Chats whose title, or one of whose messages, has a word that begins with each of the query's."""
    # The full-width quote too, which `_spaced` would turn into one that ends the phrase.
    words = re.sub('["\uff02]', " ", query[:_LONGEST_QUERY]).split()
    terms = [term for term in words if any(map(str.isalnum, term))][:_MOST_TERMS]
    if not terms:
        return []
    expression = " ".join(f'"{_spaced(term)}"*' for term in terms)
    hits: dict[str, Hit] = {}
    titles = """SELECT chats.id, title, updated_at, chats.pinned, NULL FROM title_words
                CROSS JOIN chats ON number = title_words.rowid
                WHERE title_words MATCH ? AND deleted_at IS NULL ORDER BY title_words.rowid DESC"""
    messages = """SELECT chats.id, title, updated_at, chats.pinned, m.id FROM message_words
                  CROSS JOIN messages AS m ON m.id = message_words.rowid
                  CROSS JOIN chats ON chats.id = m.chat_id
                  WHERE message_words MATCH ? AND m.deleted_at IS NULL AND chats.deleted_at IS NULL
                  ORDER BY message_words.rowid DESC"""
    for statement in (titles, messages):
        # Rows come as they are asked for, so a common word costs little more than a rare one.
        for chat_id, title, updated_at, pinned, message_id in connection.execute(statement, [expression]):
            if len(hits) == limit:
                break
            if chat_id not in hits:
                chat = ChatSummary(chat_id, title, updated_at, bool(pinned), temporary)
                hits[chat_id] = Hit(chat, message_id, _excerpt(connection, message_id, terms))
    return list(hits.values())


def _index(connection: sqlite3.Connection, table: str, row: int, text: str) -> None:
    connection.execute(f"INSERT OR REPLACE INTO {table} (rowid, words) VALUES (?, ?)", [row, _spaced(text)])


def _spaced(text: str) -> str:
    # Also joins the Hangul that macOS hands out in pieces, and narrows full-width letters.
    return _UNSPACED.sub(r" \1 ", unicodedata.normalize("NFKC", text).replace("\0", " "))


def _excerpt(
    connection: sqlite3.Connection, message_id: int | None, terms: list[str]
) -> tuple[str, str, str]:
    if message_id is None:
        return "", "", ""
    (text,) = connection.execute("SELECT content FROM messages WHERE id = ?", [message_id]).fetchone()
    found = re.search("|".join(map(re.escape, terms)), text, re.IGNORECASE)
    start, end = found.span() if found else (0, 0)  # the index ignores accents, and this does not
    before = ("…" if start > _BEFORE else "") + text[max(0, start - _BEFORE) : start]
    return before, text[start:end], text[end : end + _AFTER]
