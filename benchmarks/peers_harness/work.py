"""What one peer does in one round of each row."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from peers_harness import texts
from peers_harness.busy_core import half_a_core_taken
from peers_harness.lineup import Lineup
from peers_harness.page import PageAndApi
from peers_harness.peer import Arrival, Ask, Chat, PeerFailed, Reply

PAGE, API = "page", "api"
_FEW = 4  # tokens, where only the first is timed: the very first may be no whole character


@dataclass(frozen=True)
class Sizes:
    reply: int
    prompt: int

    @property
    def context(self) -> int:
        return 1 << (max(self.prompt, 10 * self.reply) + 512).bit_length()


@dataclass(frozen=True)
class Turn:
    figure: float
    replies: list[Reply]
    asked_tokens: int = 0  # where the figure depends on it


class Work:
    """Each method takes a peer's name and the round's seed."""

    def __init__(self, lineup: Lineup, sizes: Sizes, held: contextlib.ExitStack) -> None:
        self._lineup = lineup
        self._sizes = sizes
        self._held = held

    def decode(self, name: str, seed: int) -> Turn:
        reply = self._timed(name, Ask(texts.story(seed), self._sizes.reply, seed))
        return Turn(reply.writing_speed, [reply], self._sizes.reply)

    def decode_beside_busy_core(self, name: str, seed: int) -> Turn:
        with half_a_core_taken():
            return self.decode(name, seed)

    def long_reply(self, name: str, seed: int) -> Turn:
        """The cost of a token in the last tenth, over that in the first."""
        ask = Ask(texts.story(seed), 10 * self._sizes.reply, seed)
        reply = self._timed(name, ask)
        tenth = max(len(reply.arrivals) // 10, 2)
        growth = self._token_seconds(reply.arrivals[-tenth:]) / self._token_seconds(reply.arrivals[:tenth])
        return Turn(growth, [reply], ask.tokens)

    def at_once(self, name: str, seed: int, requests: int) -> Turn:
        """From the first request to the last token, so the short prompts are part of it."""
        tokens = self._sizes.reply * 3 // 4
        asks = [Ask(texts.story(each), tokens, each) for each in range(seed * 10, seed * 10 + requests)]
        peer = self._lineup.peer(name)
        self._lineup.settle()
        with ThreadPoolExecutor(requests) as pool:
            replies = list(pool.map(peer.ask, asks))
        seconds = max(reply.arrivals[-1].at for reply in replies) - min(reply.sent_at for reply in replies)
        return Turn(sum(reply.tokens for reply in replies) / seconds, replies, tokens)

    def edit(self, name: str, seed: int, chat: Chat) -> Turn:
        """Greedy, so that all write the same text, and with the prompt already read."""
        self._lineup.peer(name).ask(Ask(chat, _FEW, temperature=0))
        ask = Ask(chat, self._sizes.reply * 3 // 2, temperature=0)
        reply = self._timed(name, ask)
        return Turn(reply.tokens / (reply.arrivals[-1].at - reply.sent_at), [reply], ask.tokens)

    def read(self, name: str, seed: int) -> Turn:
        chat = texts.document(seed, self._sizes.prompt, self._lineup.count_tokens)
        reply = self._timed(name, Ask(chat, _FEW, seed))
        return Turn((reply.prompt_tokens or self._sizes.prompt) / reply.first_token_seconds, [reply])

    def follow_up(self, name: str, seed: int) -> Turn:
        return self._first_token(name, self._next_question(name, seed))

    def regenerate(self, name: str, seed: int) -> Turn:
        ask = Ask([*self._long_chat, texts.question(0)], _FEW, seed)
        self._lineup.peer(name).ask(ask)
        return self._first_token(name, replace(ask, seed=seed + 1))

    def restart(self, name: str, seed: int) -> Turn:
        ask, server = self._next_question(name, seed), self._lineup.server(name)
        server.stop()
        server.start()
        return self._first_token(name, ask)

    def switch(self, name: str, seed: int) -> Turn:
        ask, server = self._next_question(name, seed), self._lineup.server(name)
        assert server.setup.other_model
        try:
            server.load(server.setup.other_model)
            server.ask(Ask(texts.story(seed), _FEW))
        finally:
            server.load(server.setup.model)
        return self._first_token(name, ask)

    def in_browser(self, name: str, seed: int) -> Turn:
        page_and_api = self._page_and_api
        self._lineup.settle()
        reply = page_and_api.through_page() if name == PAGE else page_and_api.through_api()
        return Turn(reply.writing_speed, [reply], 2 * self._sizes.reply)

    @cached_property
    def _long_chat(self) -> Chat:
        return texts.long_chat(self._sizes.prompt, self._lineup.count_tokens)

    @cached_property
    def _page_and_api(self) -> PageAndApi:
        setup = replace(self._lineup.setup, context=self._sizes.context // 2)
        return PageAndApi(setup, Ask(texts.many_messages(200), 2 * self._sizes.reply), self._held)

    def _next_question(self, name: str, seed: int) -> Ask:
        """Has the peer answer in the long chat, and gives the turn that follows its own reply."""
        chat = [*self._long_chat, texts.question(0)]
        reply = self._lineup.peer(name).ask(Ask(chat, 8, temperature=0))
        return Ask([*chat, {"role": "assistant", "content": reply.text}, texts.question(seed)], _FEW, seed)

    def _first_token(self, name: str, ask: Ask) -> Turn:
        reply = self._timed(name, ask)
        return Turn(reply.first_token_seconds * 1000, [reply])

    def _timed(self, name: str, ask: Ask) -> Reply:
        peer = self._lineup.peer(name)
        self._lineup.settle()
        return peer.ask(ask)

    def _token_seconds(self, arrivals: list[Arrival]) -> float:
        """Counted from the text, since a frame may hold several tokens."""
        if not (tokens := self._lineup.count_tokens("".join(arrival.text for arrival in arrivals[1:]))):
            raise PeerFailed("The reply was too short to time.")
        return (arrivals[-1].at - arrivals[0].at) / tokens
