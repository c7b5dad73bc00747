"""The database's format. Released steps never change: a new format is one more step at the end."""

APPLICATION_ID = 0x504C4D53  # "PLMS", which tells our files from other programs'

# Times are seconds since 1970, UTC. Words such as role and state have no CHECK, since SQLite could only
# widen one by rebuilding the table. The comments in the SQL stay in the file, for whoever opens it.
_FIRST = (
    """CREATE TABLE chats (
        id TEXT PRIMARY KEY NOT NULL,
        title TEXT NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL
    )""",
    "CREATE INDEX chats_by_recency ON chats (updated_at)",
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so a late write cannot hit another message
        chat_id TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
        parent_id INTEGER REFERENCES messages (id),  -- no cascade: SQLite gives up 1,000 levels deep
        selected INTEGER NOT NULL DEFAULT 1,  -- among its siblings; so each branch remembers its own path
        created_at REAL NOT NULL,
        role TEXT NOT NULL,
        state TEXT NOT NULL,  -- streaming, done or failed
        model TEXT,
        seed TEXT,  -- in decimal, since it may not fit a signed 64-bit integer
        usage TEXT,  -- a JSON object of token counts and seconds
        finish_reason TEXT,
        error TEXT,
        notes TEXT NOT NULL DEFAULT '[]',  -- a JSON list of sentences
        content TEXT NOT NULL
    )""",
    "CREATE INDEX messages_by_parent ON messages (parent_id)",
    "CREATE INDEX messages_by_chat ON messages (chat_id, parent_id)",
    "CREATE UNIQUE INDEX one_selected_sibling ON messages (chat_id, ifnull(parent_id, 0)) WHERE selected",
    "CREATE INDEX unfinished_messages ON messages (id) WHERE state = 'streaming'",
    """CREATE TABLE notebooks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        title TEXT NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        text TEXT NOT NULL
    )""",
)

# A file's user_version is the number of steps that it has had.
MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST,)
