"""From a branch of messages and the chat's set-up to a request that fits the context."""

from dataclasses import replace

from plimsoll.characters.library import Library
from plimsoll.chats.functions.record import Divided, divide
from plimsoll.chats.functions.replay import folded
from plimsoll.chats.generation import Plan
from plimsoll.chats.modes import Written, knows_calls, write_prompt
from plimsoll.chats.pictures.sight import by_message, pictures_to_show, with_stand_ins
from plimsoll.chats.planning import Turn
from plimsoll.chats.script import write_script
from plimsoll.chats.setup import scene_for
from plimsoll.core.errors import ContextOverflow
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.prompts.fitting import Fitted, fit_chat, reply_room
from plimsoll.prompts.renderer import Renderer

# A begun message keeps the turns that it was begun with, until this part of its room is all that is left.
_LAST_OF_THE_ROOM = 4


def plan_turn(turn: Turn, renderer: Renderer, library: Library) -> Plan:
    """An automatic context grows for a message that it cannot hold, but not to keep old turns."""
    try:
        return _plan(turn, renderer, library)
    except ContextOverflow as overflow:
        if turn.is_preview or not can_grow(turn.model, turn.backend, overflow.prompt_tokens):
            raise
        model = turn.backend.ensure_context(overflow.prompt_tokens, turn.sampling.max_new_tokens)
    return _plan(replace(turn, model=model), renderer, library)


def can_grow(model: LoadedModel, backend: Backend, prompt_tokens: int) -> bool:
    return model.context_is_automatic and prompt_tokens < backend.longest_context()


def _plan(turn: Turn, renderer: Renderer, library: Library) -> Plan:
    n_ctx, longest = turn.model.n_ctx, turn.sampling.max_new_tokens
    scene = scene_for(turn.setup, library)
    shown = pictures_to_show(turn)
    branch, pictures = [with_stand_ins(each, shown) for each in turn.branch], by_message(turn.branch, shown)
    script = write_script(branch, turn.setup, scene, n_ctx, turn.system_prompt, knows_calls(turn), pictures)
    if turn.rounds and knows_calls(turn):  # only what follows the last result is left open
        so_far = divide(turn.begun, turn.begun_reasoning, turn.rounds)
        calls = folded(Divided(so_far.rounds), len(script.messages) - (script.ids[:1] == [None]))
        script = replace(script, messages=[*script.messages, calls], ids=[*script.ids, None])
        turn = replace(turn, begun=so_far.text, begun_reasoning=so_far.reasoning)

    def count(written: Written) -> int:
        return len(turn.backend.encode(written.chat.prompt))

    def fit(turn: Turn) -> Fitted[Written]:
        return fit_chat(
            script.messages,
            lambda kept: write_prompt(kept, turn, scene, renderer),
            count,
            n_ctx,
            longest,
            script.pinned,
        )

    fitted = fit(replace(turn, begun="", begun_reasoning=""))
    if turn.begun or turn.begun_reasoning:
        unseen = set(fitted.unseen)
        kept = [message for place, message in enumerate(script.messages) if place not in unseen]
        fitted = replace(fitted, rendered=write_prompt(kept, turn, scene, renderer))
        if n_ctx - count(fitted.rendered) <= reply_room(n_ctx, longest) // _LAST_OF_THE_ROOM:
            fitted = fit(turn)
    chat = fitted.rendered.chat
    sampling = turn.sampling.model_copy(update={"stop": (*turn.sampling.stop, *chat.stop)})
    if turn.kind == "impersonate":  # the form asked of the model's replies is not the user's
        sampling = sampling.updated({"json_schema": "", "regex": "", "grammar": ""})
    return Plan(
        Request(chat.prompt, sampling, fitted.rendered.form),
        parser=fitted.rendered.parser,
        notes=(*chat.notes, *script.notes, *fitted.notes),
        unseen=tuple(each for place in fitted.unseen if (each := script.ids[place]) is not None),
        pictures=frozenset(shown),
    )
