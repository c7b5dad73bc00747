"""Runs all requests together, a step at a time, within one pool of context tokens."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Failed, Queued, WorkerEvent
from plimsoll.loaders.heavy import MOST_DRAFTED, Logits, Model, Step, Tiling
from plimsoll.loaders.sight import block_length, is_cell
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.constraints.constraint import Constraints
from plimsoll.worker.drafting.guesser import Drafting
from plimsoll.worker.failures import failure_message
from plimsoll.worker.first_logits import FirstLogits
from plimsoll.worker.generation import Generation
from plimsoll.worker.pace import Pace
from plimsoll.worker.prefix_cache import REPLY_OPENING, PrefixCache, Slot
from plimsoll.worker.processors import ProcessorImports
from plimsoll.worker.protocol import Generate

# A request joins others only if it could write this many tokens before one must be set aside.
_HEADROOM = 16
# A step that gives way may be this much longer, which reads a little faster.
_TILED_CHUNKS = 4


class _Planned(NamedTuple):
    generation: Generation
    slot: Slot
    step: Step
    gives_way: bool = False  # it is the only one, and may take long


class Scheduler:
    """A prompt that is soon asked again gives the same logits, so that the same seed gives the same text:
    either those logits are kept, or its last token runs apart from the chunks before."""

    def __init__(
        self, model: Model, emit: Callable[[int, WorkerEvent], None], spare_tokens: int | None = None
    ) -> None:
        """`spare_tokens` is the room beside the context for beams' copies of their prompts."""
        options = model.report.options
        assert options.n_ctx
        self._model = model
        self._emit = emit
        self._n_ctx, self._n_batch = options.n_ctx, options.n_batch
        self._room_for_copies = spare_tokens if model.report.forks_copy else None
        self._most_lanes = min(options.n_seq, options.n_batch)
        self.cache = PrefixCache(model, options.n_seq)
        self.drafting: Drafting | None = None
        self.has_news: Callable[[], bool] = lambda: False  # whether a command is waiting
        self._tiling = model if isinstance(model, Tiling) and 0 < model.tile <= options.n_batch else None
        self._gave_way = False
        self._has_looked = False  # the last step read part of a picture
        self._first_logits = FirstLogits()
        self._constraints = Constraints(model)
        self._imports = ProcessorImports(model)
        self._pace = Pace(options.n_batch, model.report.smallest_chunk)
        self._waiting: deque[Generation] = deque()
        self._running: list[Generation] = []  # oldest first

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._running)

    @property
    def is_reading(self) -> bool:
        return not all(generation.has_begun for generation in self._running)

    def warm_up(self) -> None:
        """Pages the weights in and builds the kernels for reading and for writing."""
        prompt = tuple(token % self._model.vocabulary_size for token in range(100, 109))
        rehearsal = Scheduler(self._model, _raise_failure)
        rehearsal.add(Generate(0, prompt, SamplingOptions(max_new_tokens=3, ban_eos_token=True), seed=0))
        while not rehearsal.idle:
            rehearsal.step()
        self._model.drop(0)
        self._pace = rehearsal._pace

    def add(self, request: Generate) -> None:
        try:
            emit = partial(self._emit, request.id)
            generation = Generation(
                request,
                self._model,
                self._constraints,
                emit,
                self.drafting,
                self._imports,
                self._room_for_copies,
            )
        except Exception as error:
            self._emit(request.id, Failed(failure_message(error), isinstance(error, PlimsollError)))
            return
        self._waiting.append(generation)
        self._admit()
        if self._waiting:
            self._emit(request.id, Queued())

    def cancel(self, request_id: int) -> None:
        for generation in [*self._running, *self._waiting]:
            if generation.id == request_id:
                generation.finish("cancelled")
                self._remove(generation)

    def drop_caches(self) -> None:
        self.cache.forget_idle()
        self._first_logits.clear()

    def step(self) -> None:
        while self._held() > self._n_ctx:
            youngest = self._running[-1]
            self._remove(youngest)
            self._waiting.appendleft(youngest)
        self._admit()
        involved = list(self._running)
        try:
            if any(self._starts_at_once(generation) for generation in involved):
                return
            plan = self._plan()
            involved = list(dict.fromkeys(planned.generation for planned in plan))
            drafted = sum(planned.step.drafted for planned in plan)
            self.cache.shrink_idle_to(self._n_ctx - self._held() - drafted)
            logits = self._run(plan)
        except Exception as error:
            message = failure_message(error)
            for generation in involved:
                self._fail(generation, message)
            return
        for generation, its_logits in logits.items():
            generation.expect(its_logits)
        for generation, its_logits in logits.items():
            self._advance(generation, its_logits)

    def _held(self, *joining: Generation) -> int:
        """Copies take from the context only what they lack beside it."""
        generations = [*self._running, *joining]
        held = sum(generation.footprint for generation in generations)
        if self._room_for_copies is None:
            return held
        return held + max(0, sum(generation.copies for generation in generations) - self._room_for_copies)

    def _admit(self) -> None:
        while self._waiting:
            first = self._waiting[0]
            lanes = first.decoder.width + sum(generation.decoder.width for generation in self._running)
            if self._running and (lanes > self._most_lanes or self._held(first) + _HEADROOM > self._n_ctx):
                return
            self._running.append(self._waiting.popleft())

    def _starts_at_once(self, generation: Generation) -> bool:
        """Writes its first token without the model, if the same prompt is still all there."""
        prompt = generation.decoder.lanes[0]
        if generation.slots or not generation.keeps_first_logits:
            return False
        if not (logits := self._first_logits.after(prompt)):
            return False
        generation.slots = [slot := self.cache.acquire(prompt, generation.owner)]
        generation.report_reading()
        if len(slot.tokens) < len(prompt):
            return False
        self._advance(generation, [logits])
        return True

    def _plan(self) -> list[_Planned]:
        """A token for each lane that is ready to write, and chunks of the prompts nearest to done."""
        plan = []
        reading = []
        for generation in self._running:
            if unread := self._unread(generation):
                reading.append((generation, unread))
                continue
            for slot, lane in zip(generation.slots, generation.decoder.lanes, strict=True):
                guesses = generation.guesses(self._room_for_guesses())
                step = Step(slot.seq, [lane[-1], *guesses], True, len(guesses))
                plan.append(_Planned(generation, slot, step))
        reading.sort(key=lambda pair: len(pair[1]))
        looking = next((pair for pair in reading if is_cell(pair[1][0])), None)
        reading = [pair for pair in reading if not is_cell(pair[1][0])]
        # A block of a picture takes a step of its own, so it takes turns with all else.
        if looking and not (self._has_looked and (plan or reading)):
            generation, unread = looking
            slot = generation.slots[-1]
            return [_Planned(generation, slot, Step(slot.seq, unread[: block_length(unread)], False))]
        if reading and not plan and (tiled := self._plan_tiles(*reading[0])):
            return [tiled]
        budget = self._pace.chunk
        for generation, unread in reading:
            room = self._n_batch - sum(len(planned.step.tokens) for planned in plan)
            if min(budget, room) > 0:
                plan.append(self._plan_chunk(generation, unread, min(budget, room), room))
                budget -= len(unread)
        return plan

    def _plan_chunk(self, generation: Generation, unread: list[int], size: int, room: int) -> _Planned:
        slot = generation.slots[-1]
        if len(words := _before_picture(generation, unread)) < len(unread):
            return _Planned(generation, slot, Step(slot.seq, words[:size], False))
        if generation.keeps_first_logits and len(unread) <= min(size, room - 1):
            return _Planned(
                generation, slot, Step(slot.seq, [*unread, generation.decoder.lanes[0][-1]], True)
            )
        if not self._model.always_rewinds and len(unread) > REPLY_OPENING:
            del unread[-REPLY_OPENING:]  # so that a chunk ends there, for a checkpoint
        return _Planned(generation, slot, Step(slot.seq, unread[:size], False))

    def _plan_tiles(self, generation: Generation, unread: list[int]) -> _Planned | None:
        """For when no reply waits for the step. Not just after one gave way, so that reading moves on."""
        unread = _before_picture(generation, unread)
        if not self._tiling or self._gave_way or len(unread) < (tile := self._tiling.tile):
            return None
        size = min(max(tile, _TILED_CHUNKS * self._pace.chunk), self._n_batch)
        if len(unread) < min(size + tile, self._n_batch + 1):
            size = len(unread)  # so that no slow rest is left
        slot = generation.slots[-1]
        return _Planned(generation, slot, Step(slot.seq, unread[:size], False), gives_way=True)

    def _room_for_guesses(self) -> int:
        """None in company, where the step is wide already."""
        if len(self._running) > 1 or not self._model.report.checks_drafts:
            return 0
        return min(MOST_DRAFTED, self._n_batch - 1, self._n_ctx - self._held())

    def _unread(self, generation: Generation) -> list[int]:
        """What its newest slot still lacks. Lanes get slots in turn, so that each can copy the one before."""
        lanes, slots = generation.decoder.lanes, generation.slots
        while True:
            unread = lanes[len(slots) - 1][len(slots[-1].tokens) : -1] if slots else []
            if unread or len(slots) == len(lanes):
                return unread
            slots.append(self.cache.acquire(lanes[len(slots)][:-1], generation.owner))
            generation.report_reading()

    def _run(self, plan: list[_Planned]) -> dict[Generation, list[Logits]]:
        self._has_looked = bool(plan) and is_cell(plan[0].step.tokens[0])
        if self._has_looked:
            generation, slot, step, _ = plan[0]
            generation.pictures.read(slot.seq, step.tokens)
            slot.tokens += step.tokens
            generation.report_reading()
            return {}
        started = time.perf_counter()
        tiling = self._tiling if plan and plan[0].gives_way else None
        self._gave_way = bool(tiling and not tiling.read_unless(plan[0].step, self.has_news))
        if self._gave_way:
            return {}
        outputs = iter(() if tiling else self._model.forward([planned.step for planned in plan]))
        seconds = time.perf_counter() - started
        logits: dict[Generation, list[Logits]] = {}
        read = 0
        for generation, slot, step, _ in plan:
            slot.tokens += step.tokens
            if step.wants_logits:
                logits.setdefault(generation, []).extend(islice(outputs, step.outputs))
                if generation.keeps_first_logits:
                    self._first_logits.keep(slot.tokens, logits[generation][0])
            if len(step.tokens) > step.outputs:
                read += len(step.tokens)
                generation.report_reading()
                if len(generation.decoder.lanes[0]) - 1 - len(slot.tokens) in (0, REPLY_OPENING):
                    self.cache.checkpoint(slot)
        if read:
            self._pace.record(sum(len(planned.step.tokens) for planned in plan), seconds)
        elif len(plan) == 1 and not plan[0].step.drafted:
            self._pace.record_pass(seconds)
        return logits

    def _advance(self, generation: Generation, logits: Sequence[Logits]) -> None:
        try:
            if len(logits) > len(generation.slots):
                slot, parents = generation.slots[0], [0]
                guesses = slot.tokens[1 - len(logits) :]
                wrong = len(guesses) - generation.check(guesses, logits)
                self.cache.rewind(slot, len(slot.tokens) - wrong)
            else:
                parents = list(generation.advance(logits))
            if generation.ended:
                self._remove(generation)
            else:
                self._follow(generation, parents)
        except Exception as error:
            self._fail(generation, failure_message(error))

    def _follow(self, generation: Generation, parents: Sequence[int]) -> None:
        """Gives each lane its parent's slot, or a copy where a parent has several children."""
        old = generation.slots
        for index, slot in enumerate(old):
            if index not in parents:
                self.cache.clear(slot)
                self.cache.release(slot)
        generation.slots = [old[parent] for parent in parents]
        for lane, parent in enumerate(parents):
            if parent in parents[:lane]:
                generation.slots[lane] = self.cache.branch(old[parent])

    def _fail(self, generation: Generation, message: str) -> None:
        for slot in generation.slots:
            self.cache.clear(slot)  # what it holds may be half written, or NaN
        if not generation.ended:
            generation.fail(message)
        self._remove(generation)

    def _remove(self, generation: Generation) -> None:
        (self._running if generation in self._running else self._waiting).remove(generation)
        for slot in generation.slots:
            self.cache.release(slot)
        generation.slots = []


def _before_picture(generation: Generation, unread: list[int]) -> list[int]:
    return list(takewhile(lambda token: not is_cell(token), unread)) if generation.pictures else unread


def _raise_failure(request_id: int, event: WorkerEvent) -> None:
    if isinstance(event, Failed):
        raise PlimsollError(event.message)
