"""Making the prompt of a chat of 1,000 messages, beside that of a chat that just fills the context.

python benchmarks/fitting.py MODEL [N_CTX]
"""

import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions

MESSAGES = 1000
CHATS = 12  # of each kind: where the last block ends changes the work
ROUNDS = 5
MOST_RATIO = 2.0
SENTENCE = "the old ship lay low in the water until her cargo was weighed and some of it went back ashore"


def conversation(seed: int) -> list[dict[str, str]]:
    chance, words = random.Random(seed), SENTENCE.split()
    return [
        {"role": role, "content": " ".join(chance.choices(words, k=chance.randint(5, longest)))}
        for role, longest in [("user", 40), ("assistant", 200)] * (MESSAGES // 2)
    ]


def main(model_name: str, n_ctx: str = "8192") -> None:
    with tempfile.TemporaryDirectory() as data, closing(App(Folders.locate(Path(data)))) as app:
        backend = app.models.load(model_name, LoadOptions(n_ctx=int(n_ctx)))
        model = backend.wait_until_ready()

        def stored(messages: list[dict[str, str]]) -> str:
            before = {chat.id for chat in app.chats.list()}
            app.chats.import_json(json.dumps([{"messages": messages}]).encode())
            return next(chat.id for chat in app.chats.list() if chat.id not in before)

        def just_full(messages: list[dict[str, str]]) -> str:
            count = model.n_ctx // 65 // 2 * 2  # a message has about 70 tokens, so this is too many
            while app.chats.preview(chat := stored(messages[:count]), "", model, backend).unseen:
                app.chats.delete(chat)
                count -= 2 + count // 100 * 2
            return chat

        def seconds(chat: str) -> float:
            """To a counted prompt. Only a chat's first round reads all of it from the database."""
            started = time.perf_counter()
            app.chats.preview(chat, "And then?", model, backend)
            return time.perf_counter() - started

        pairs = [(just_full(each), stored(each)) for each in map(conversation, range(CHATS))]
        timings = [[(seconds(full), seconds(long)) for _ in range(ROUNDS)] for full, long in pairs]
    full, long = (statistics.mean(min(run[kind] for run in chat) for chat in timings) for kind in (0, 1))
    print(
        f"Context {model.n_ctx:,}: a full one takes {full * 1000:.0f} ms, "
        f"{MESSAGES:,} messages {long * 1000:.0f} ms (ratio {long / full:.2f})"
    )
    sys.exit(long / full > MOST_RATIO)


if __name__ == "__main__":
    main(*sys.argv[1:])
