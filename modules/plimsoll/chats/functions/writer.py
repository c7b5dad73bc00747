"""A reply in rounds: the model writes, its calls run, and it goes on from their results."""

import json
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

from plimsoll.chats.functions.approvals import Approvals
from plimsoll.chats.functions.offer import Offered, OnOffer
from plimsoll.chats.functions.record import CallRecord, Round, as_extras, divide, ended
from plimsoll.chats.functions.running import checked_arguments, cut_to, failed, run_call
from plimsoll.chats.functions.strays import take_strays
from plimsoll.chats.generation import Extras, Notes, Plan, Rewrite, Step
from plimsoll.chats.planning import Turn
from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.events import Done, Failed, Text, Usage
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.work import Stage
from plimsoll.engine.job import Request
from plimsoll.prompts.fitting import reply_room
from plimsoll.prompts.pieces import Answer, Call, Piece, Thought, join_pieces

MOST_ROUNDS = 8
MOST_CALLS = 16  # in one round
_SHORTEST_CUT = 64  # tokens
_GAP = "\n\n"


class CallingWriter:
    """`plan` gives a round's request, and the functions that it offers."""

    def __init__(
        self,
        turn: Turn,
        first: tuple[Plan, OnOffer],
        plan: Callable[[Turn], tuple[Plan, OnOffer]],
        approvals: Approvals,
    ) -> None:
        self._turn = turn
        self._plan, self._offer = first
        self._make_plan = plan
        self._approvals = approvals
        self._rounds = list(turn.rounds)
        self._text = self._reasoning = ""  # without what was begun
        self._done: Done | None = None

    def __call__(self, stop: threading.Event) -> Iterator[Step]:
        while calls := (yield from self._write()):
            yield from self._begin_round(calls)
            if len(self._rounds) - len(self._turn.rounds) > MOST_ROUNDS:
                yield self._end_round("This call did not run: the reply had reached its limit of calls.")
                yield Notes((f"The model has had {MOST_ROUNDS} rounds of calls. Continue gives it more.",))
                break
            for place in range(len(self._rounds[-1].calls)):
                if not stop.is_set():
                    yield from self._settle(place, stop)
            if stop.is_set():
                yield self._end_round("This call did not run: the user stopped the reply.")
                break
            yield Stage("Waiting")
            # The model may have been unloaded while the user made up their mind.
            self._turn = replace(self._turn, model=self._turn.backend.wait_until_ready(stop))
            self._plan, self._offer = self._make_plan(self._so_far())
            yield Notes(self._plan.notes)
        if self._done:
            yield replace(self._done, reason="cancelled") if calls and stop.is_set() else self._done

    def _so_far(self) -> Turn:
        turn = self._turn
        text, reasoning = turn.begun + self._text, turn.begun_reasoning + self._reasoning
        return replace(turn, begun=text, begun_reasoning=reasoning, rounds=tuple(self._rounds))

    def _write(self) -> Generator[Step, None, Sequence[Call]]:
        """Returns the calls that are to be answered."""
        request, parser, turn = self._plan.request, self._plan.parser, self._turn
        assert isinstance(request, Request) and parser
        job = (turn.submit or turn.backend.submit)(replace(request, owner=turn.owner))
        yield job
        before = self._text
        pieces: list[Piece] = []
        for event in job:
            if isinstance(event, Text | Done | Failed):
                new = parser.feed(event.text) if isinstance(event, Text) else parser.finish()
                pieces += new
                yield from self._say(new)
            else:
                yield event
        if not isinstance(event, Done):
            self._done = None
            yield event
            return ()
        yield Notes((*event.notices, *filter(None, [event.explanation])))
        usage = _together(self._done.usage, event.usage) if self._done else event.usage
        self._done = Done(event.reason, usage, (self._done or event).seed)
        if event.reason == "cancelled":
            return ()
        reply = join_pieces(pieces)
        words, strays = take_strays(reply.answer) if self._offer.functions else ("", ())
        if strays:
            self._text = before + words.rstrip()
            yield Rewrite(self._text)
        return reply.calls + strays

    def _say(self, pieces: Sequence[Piece]) -> Iterator[Step]:
        for piece in pieces:
            if isinstance(piece, Answer):
                self._text += piece.text
                yield Text(piece.text)
            elif isinstance(piece, Thought):
                self._reasoning += piece.text
                yield piece
            else:
                yield Stage("Calling a function")

    def _begin_round(self, calls: Sequence[Call]) -> Iterator[Step]:
        turn = self._so_far()
        new = divide(turn.begun, turn.begun_reasoning, turn.rounds)
        yield from self._say([Answer(_GAP)] * bool(new.text) + [Thought(_GAP)] * bool(new.reasoning))
        records = tuple(map(self._record, calls[:MOST_CALLS]))
        self._rounds.append(Round(calls=records, text=new.text.strip(), reasoning=new.reasoning.strip()))
        yield Extras(as_extras(self._rounds))
        if len(calls) > MOST_CALLS:
            yield Notes((f"The model made {len(calls):,} calls at once. The first {MOST_CALLS} were taken.",))

    def _record(self, call: Call) -> CallRecord:
        record = CallRecord(name=call.name, arguments=call.arguments)
        if not (offered := self._offer.functions.get(call.name)):
            names = ", ".join(self._offer.functions)
            return failed(record, f"There is no function {call.name}. There are: {names}.")
        record = record.but(extension=offered.extension.name)
        try:
            # Written anew, so that what the user approves is what the function gets.
            arguments = checked_arguments(call.arguments, offered.tool)
            return record.but(arguments=json.dumps(arguments, ensure_ascii=False))
        except PlimsollError as error:
            return failed(record, error)

    def _settle(self, place: int, stop: threading.Event) -> Iterator[Step]:
        call = self._rounds[-1].calls[place]
        if call.state != "waiting":
            return
        offered = self._offer.functions[call.name]
        is_approved = yield from self._ask(place, offered, stop)
        if stop.is_set():
            return
        if not is_approved:
            yield self._put(place, call.but(state="denied", result="The user did not allow this call."))
            return
        yield self._put(place, call.but(state="running"))
        yield Stage(f"Running {call.name}")
        yield self._put(place, self._fitted(run_call(call, offered, stop), place))
        yield Notes(tuple(filter(None, [offered.extension.problem])))

    def _ask(self, place: int, offered: Offered, stop: threading.Event) -> Generator[Step, None, bool]:
        if not offered.extension.is_running or not self._approvals.is_needed(offered):
            return True  # `run_call` runs nothing of an extension that is off
        with self._approvals.asking(offered) as question:
            yield self._put(place, self._rounds[-1].calls[place].but(state="asking", ticket=question.ticket))
            yield Stage("Waiting for your approval")
            question.wait(stop)
            return question.is_approved

    def _fitted(self, call: CallRecord, place: int) -> CallRecord:
        """The round's results may take half of the room that is left, so that another round has some."""
        if len(call.result.encode()) <= _SHORTEST_CUT or call.state == "stopped":
            return call
        try:
            tokens = self._room() // (len(self._rounds[-1].calls) - place + 1)
            return cut_to(call, max(tokens, _SHORTEST_CUT), self._count)
        except PlimsollError:  # the model is gone; the next round says so, and the result must not be lost
            return cut_to(call, self._turn.model.n_ctx, len)

    def _room(self) -> int:
        """Once all the older turns have made way."""
        turn = self._so_far()
        newest = max((at for at, each in enumerate(turn.branch) if each.role == "user"), default=0)
        kept = [each for at, each in enumerate(turn.branch) if each.pinned or at >= newest]
        try:
            plan, _ = self._make_plan(replace(turn, branch=kept, is_preview=True))
        except ContextOverflow:
            return 0
        assert isinstance(plan.request, Request) and isinstance(plan.request.prompt, Prompt)
        n_ctx, used = turn.model.n_ctx, len(turn.backend.encode(plan.request.prompt))
        return n_ctx - reply_room(n_ctx, turn.sampling.max_new_tokens) - used

    def _count(self, text: str) -> int:
        return len(self._turn.backend.encode(Prompt(text, (Span(0, len(text)),), add_special_tokens=False)))

    def _put(self, place: int, call: CallRecord) -> Extras:
        calls = self._rounds[-1].calls
        self._rounds[-1] = self._rounds[-1].but(calls=(*calls[:place], call, *calls[place + 1 :]))
        return Extras(as_extras(self._rounds))

    def _end_round(self, why: str) -> Extras:
        self._rounds[-1] = ended(self._rounds[-1], why)
        return Extras(as_extras(self._rounds))


def _together(earlier: Usage, last: Usage) -> Usage:
    """The last round's prompt, and all that was written."""
    summed = ("reply_tokens", "reply_seconds", "reply_steps", "guessed_tokens", "right_guesses")
    return replace(last, **{name: getattr(earlier, name) + getattr(last, name) for name in summed})
