"""The database's format. Released steps never change: a new format is one more step at the end."""

APPLICATION_ID = 0x504C4D53  # "PLMS", which tells our files from other programs'

# Times are seconds since 1970, UTC. Words such as role and state have no CHECK, since SQLite could only
# widen one by rebuilding the table. The comments in the SQL stay in the file, for whoever opens it.
_FIRST = (
    """CREATE TABLE chats (
        number INTEGER PRIMARY KEY,  -- its row in title_words
        id TEXT UNIQUE NOT NULL,
        title TEXT NOT NULL,  -- empty until it is named, or has a first message
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        deleted_at REAL,  -- set while the deletion can be undone
        pinned INTEGER NOT NULL DEFAULT 0,
        leaf_id INTEGER,  -- the end of the selected branch, so that a long chat can be read from there
        setup TEXT NOT NULL DEFAULT '{}'  -- a JSON object: mode, system prompt, character and so on
    )""",
    "CREATE INDEX chats_by_recency ON chats (pinned, updated_at) WHERE deleted_at IS NULL",
    "CREATE INDEX deleted_chats ON chats (deleted_at) WHERE deleted_at IS NOT NULL",
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so a late write cannot hit another message
        chat_id TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        parent_id INTEGER REFERENCES messages (id),  -- no cascade: SQLite gives up 1,000 levels deep
        selected INTEGER NOT NULL DEFAULT 1,  -- among its siblings; so each branch remembers its own path
        created_at REAL NOT NULL,
        role TEXT NOT NULL,
        state TEXT NOT NULL,  -- streaming, done or failed
        deleted_at REAL,  -- set while the deletion can be undone
        orphans TEXT,  -- then also a JSON list of the children that its parent took over
        pinned INTEGER NOT NULL DEFAULT 0,
        edited INTEGER NOT NULL DEFAULT 0,
        model TEXT,
        preset TEXT,
        seed TEXT,  -- in decimal, since it may not fit a signed 64-bit integer
        usage TEXT,  -- a JSON object of token counts and seconds
        finish_reason TEXT,
        error TEXT,
        notes TEXT NOT NULL DEFAULT '[]',  -- a JSON list of sentences
        unseen TEXT NOT NULL DEFAULT '[]',  -- a JSON list of the ranges of ids that its prompt left out
        extras TEXT NOT NULL DEFAULT '{}',  -- a JSON object
        reasoning TEXT NOT NULL DEFAULT '',
        content TEXT NOT NULL
    )""",
    "CREATE INDEX messages_by_parent ON messages (parent_id)",
    "CREATE INDEX messages_by_chat ON messages (chat_id, parent_id)",
    "CREATE UNIQUE INDEX one_selected_sibling ON messages (chat_id, ifnull(parent_id, 0)) WHERE selected",
    "CREATE INDEX unfinished_messages ON messages (id) WHERE state = 'streaming'",
    "CREATE INDEX deleted_messages ON messages (deleted_at) WHERE deleted_at IS NOT NULL",
    """CREATE TABLE chat_files (
        chat_id TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        key TEXT NOT NULL,  -- by which a message's extras name it
        text TEXT NOT NULL,
        PRIMARY KEY (chat_id, key)
    )""",
    "CREATE VIRTUAL TABLE message_words USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2')",
    "CREATE VIRTUAL TABLE title_words USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2')",
    """CREATE TRIGGER forget_message_words AFTER DELETE ON messages
       BEGIN DELETE FROM message_words WHERE rowid = old.id; END""",
    """CREATE TRIGGER forget_title_words AFTER DELETE ON chats
       BEGIN DELETE FROM title_words WHERE rowid = old.number; END""",
    """CREATE TABLE notebooks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,  -- empty until it is named
        opening TEXT NOT NULL,  -- its first words, which stand in for a name
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        revision INTEGER NOT NULL,  -- grows with each change, so that a stale page can be told
        generated TEXT NOT NULL,  -- a JSON list of the ranges of characters that the model wrote
        text TEXT NOT NULL
    )""",
)

_PICTURES = (
    """CREATE TABLE chat_pictures (
        chat_id TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        key TEXT NOT NULL,  -- by which a message's extras name it
        media_type TEXT NOT NULL,  -- image/png or image/jpeg
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (chat_id, key)
    )""",
)

# A file's user_version is the number of steps that it has had.
MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST, _PICTURES)
