"""From a branch of messages to a request."""

from plimsoll.chats.generation import Plan
from plimsoll.chats.planning import Turn
from plimsoll.engine.job import Request
from plimsoll.prompts.fitting import fit_chat
from plimsoll.prompts.renderer import Renderer


def plan_turn(turn: Turn, renderer: Renderer) -> Plan:
    branch, sampling, model, backend = turn.branch, turn.sampling, turn.model, turn.backend
    # An empty reply would teach the model to say nothing, and some templates refuse one.
    spoken = [message for message in branch if message.content.strip()]
    fitted = fit_chat(
        [{"role": message.role, "content": message.content} for message in spoken],
        render=lambda messages: renderer.render(model.tokenizer, messages),
        count=lambda chat: len(backend.encode(chat.prompt)),
        n_ctx=model.n_ctx,
        max_new_tokens=sampling.max_new_tokens,
    )
    chat = fitted.rendered
    sampling = sampling.model_copy(update={"stop": (*sampling.stop, *chat.stop)})
    return Plan(Request(chat.prompt, sampling), chat.notes + fitted.notes)
