"""From a request's fields to jobs in the engine's queue."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from plimsoll.api.call import Call
from plimsoll.api.completions import CompletionRequest, each_text
from plimsoll.api.conversation import Conversation
from plimsoll.api.echo import Echo
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Conversing, Generating
from plimsoll.api.role_play import RolePlaying, role_played
from plimsoll.api.run import Reply, Run
from plimsoll.app import App
from plimsoll.core.errors import ContextOverflow
from plimsoll.core.events import Done, Usage
from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.engine.infill import infill_request
from plimsoll.engine.job import Job, Request
from plimsoll.engine.lease import Lease
from plimsoll.engine.saved_prompts import API
from plimsoll.grammars.checking import check_grammar
from plimsoll.options.preset_file import samplers_of
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.passage import Passage
from plimsoll.plugins.programs import ChangedAnswer, pass_messages, pass_text
from plimsoll.prompts.chat import ChatMessage
from plimsoll.prompts.exchange import Exchange, prepare_exchange
from plimsoll.prompts.pictures import with_pictures
from plimsoll.prompts.pieces import AsWritten, ReplyParser

_COMPLETION_TOKENS = 512  # a raw text seldom ends by itself


@dataclass(frozen=True)
class Draft:
    request: Request
    tokens: Sequence[int]
    new_parser: Callable[[], ReplyParser]
    passage: Passage | None = None

    @property
    def to_send(self) -> Prompt | Sequence[int]:
        """Its tokens, which need no second count, unless pictures must go with them."""
        prompt = self.request.prompt
        return prompt if isinstance(prompt, Prompt) and prompt.pictures else self.tokens


class Generator:
    def __init__(self, app: App) -> None:
        self._app = app
        self._calls: set[Call] = set()
        self._lock = threading.Lock()

    def lease(self, call: Call, name: str | None, places: int = 1, wake: bool = True) -> Lease:
        """The model stays loaded until the call ends."""
        lease = call.held.enter_context(self._app.models.use(name, call.cancelled, places, wake))
        call.visit.model = lease.model.facts.name
        return lease

    def sampling(self, call: Call, lease: Lease, body: Generating) -> SamplingOptions:
        changes, preset = body.sampling_changes(), body.preset if body.preset not in ("", "None") else None
        defaults = self._app.parameters.for_programs(lease.model.facts, preset).options
        call.notice(*body.notices())
        return defaults.updated(changes | samplers_of(defaults) if preset else changes)

    def chat(self, call: Call, body: Conversing, talk: Conversation, n: int = 1) -> Run:
        lease = self.lease(call, body.model, n)
        return self._start(call, lease, body, [self.draft_chat(call, lease, body, talk)], n)

    def draft_chat(self, call: Call, lease: Lease, body: Conversing, talk: Conversation) -> Draft:
        if not talk.messages:
            raise ApiError("The conversation is empty. Send at least one message.")
        pictures = talk.read_pictures(lease.model.blindness)
        sampling = self.sampling(call, lease, body)
        grammar = talk.grammar or sampling.structure
        call.notice(*talk.notices, *(check_grammar(grammar) if grammar else ()))
        thinking = body.enable_thinking if talk.thinking is None else talk.thinking
        variables = {
            "reasoning_effort": None if talk.effort == "none" else talk.effort,
            "preserve_thinking": body.preserve_thinking,
        }

        def prepare(tokenizer: TokenizerInfo, messages: Sequence[ChatMessage], may_think: bool) -> Exchange:
            return prepare_exchange(
                self._app.renderer,
                tokenizer,
                messages,
                tools=talk.tools,
                tool_choice=talk.tool_choice,
                parallel_calls=talk.parallel_calls,
                variables={key: value for key, value in variables.items() if value is not None}
                | body.chat_template_kwargs,
                thinking=False if talk.effort == "none" or not may_think else thinking,
                grammar=grammar,
                continue_last=talk.continue_last,
            )

        def write(messages: Sequence[ChatMessage]) -> Exchange:
            if isinstance(body, RolePlaying):
                said = replace(talk, messages=[dict(each) for each in messages])
                return role_played(body, said, lease.model, self._app, prepare)
            return prepare(lease.model.tokenizer, messages, True)

        passage, messages = pass_messages(
            self._app.extensions,
            "api",
            talk.messages,
            sampling,
            lambda said: write(said).chat.prompt.text,
            talk.continue_last,
        )
        exchange = write(messages)
        chat = with_pictures(exchange.chat, pictures)
        call.notice(*chat.notes)
        prompt = chat.prompt
        if passage:
            prompt, sampling = passage.prompt(prompt), passage.sampling
        sampling = sampling.model_copy(update={"stop": (*sampling.stop, *exchange.chat.stop)})
        request = Request(prompt, sampling, exchange.form)
        return Draft(request, lease.backend.encode(prompt), exchange.new_parser, passage)

    def complete(self, call: Call, body: CompletionRequest) -> tuple[Run, list[Echo]]:
        """Also gives the text that each reply begins with."""
        prompts = each_text(body.prompt, "prompt")
        lease = self.lease(call, body.model, len(prompts) * body.n)
        backend, sampling = lease.backend, self.sampling(call, lease, body)
        if body.max_tokens is None and not body.auto_max_new_tokens and not sampling.max_new_tokens:
            sampling = sampling.model_copy(update={"max_new_tokens": _COMPLETION_TOKENS})
        if grammar := body.response_format.grammar():
            sampling = sampling.updated({"json_schema": grammar.source})
        drafts, echoes = [], []
        for prompt in prompts:
            text = prompt if isinstance(prompt, str) else backend.decode(prompt)
            passage = pass_text(self._app.extensions, "api", text, sampling)
            said, options = (passage.context.input, passage.sampling) if passage else (text, sampling)
            if body.suffix:
                request = infill_request(lease.model.tokenizer, said, body.suffix, options)
            else:
                request = Request(
                    Prompt(said, add_special_tokens=body.add_bos_token and text is prompt), options
                )
            assert isinstance(request.prompt, Prompt)
            written = passage.prompt(request.prompt) if passage else request.prompt
            keeps_its_ids = not isinstance(prompt, str) and written.text == text
            request = replace(request, prompt=prompt if keeps_its_ids else written)  # type: ignore[arg-type]
            tokens = backend.encode(request.prompt) if isinstance(request.prompt, Prompt) else request.prompt
            drafts.append(Draft(request, tokens, AsWritten, passage))
            echoes.append(Echo(text if body.echo else ""))
        run = self._start(call, lease, body, drafts, body.n, writes=not body.only_echoes)
        if body.echo and body.logprobs is not None:
            for echo, draft in zip(echoes, drafts, strict=True):
                tokens = backend.encode(Prompt(echo.text)) if body.suffix else draft.tokens
                echo.score(call, lease, tokens, body.logprobs)
        return run, [echo for echo in echoes for _ in range(body.n)]

    def stop_all(self) -> None:
        """Each reply ends with what it has. The page's replies go on."""
        with self._lock:
            calls = list(self._calls)
        for call in calls:
            call.end_jobs()

    def _start(
        self, call: Call, lease: Lease, body: Generating, drafts: Sequence[Draft], n: int, writes: bool = True
    ) -> Run:
        asked, longest = drafts[0].request.sampling, max(len(draft.tokens) for draft in drafts)
        if 0 < body.truncation_length <= longest:
            raise ContextOverflow(longest, body.truncation_length)
        lease.ensure_context(longest, asked.max_new_tokens)
        self._enrol(call)
        owner = self._app.saved_prompts.admit(API)
        replies: list[Reply] = []
        for draft in drafts:
            for number in range(n):
                sampling = _for_one_reply(draft, number, body.truncation_length)
                request = replace(draft.request, prompt=draft.to_send, sampling=sampling, owner=owner)
                submit, parser = lease.backend.submit, draft.new_parser()
                if draft.passage:
                    submit = partial(draft.passage.submit, lease.backend)
                    parser = ChangedAnswer(parser, draft.passage, body.stream, call.notice)
                job = submit(request) if writes else _empty_job(len(draft.tokens))
                call.own(job)
                replies.append(Reply(len(replies), job, parser, len(draft.tokens), number == 0))
        return Run(call, lease.backend, asked, replies, body.max_tokens_second)

    def _enrol(self, call: Call) -> None:
        def leave() -> None:
            with self._lock:
                self._calls.discard(call)

        with self._lock:
            self._calls.add(call)
        call.held.callback(leave)


def _empty_job(prompt_tokens: int) -> Job:
    job = Job()
    job.emit(Done("length", Usage(prompt_tokens), seed=0))
    return job


def _for_one_reply(draft: Draft, number: int, truncation_length: int) -> SamplingOptions:
    sampling = draft.request.sampling
    changes = {} if sampling.seed is None else {"seed": (sampling.seed + number) % 2**64}
    if truncation_length:
        room = truncation_length - len(draft.tokens)
        changes["max_new_tokens"] = min(room, sampling.max_new_tokens or room)
    return sampling.model_copy(update=changes)
