"""From a branch of messages to a request, and from the model's output to a message."""

from collections.abc import Sequence

from plimsoll.chats.generation import Output, Plan
from plimsoll.chats.message import Message, State
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.fitting import fit_chat
from plimsoll.prompts.renderer import Renderer


def plan_turn(
    branch: Sequence[Message],
    sampling: SamplingOptions,
    model: LoadedModel,
    backend: Backend,
    renderer: Renderer,
) -> Plan:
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


def as_reply(reply_id: int, output: Output, state: State) -> Message:
    return Message(
        id=reply_id,
        role="assistant",
        # A SentencePiece model starts its first word with a space, which is no part of the reply.
        content=output.text.removeprefix(" "),
        state=state,
        activity=output.activity,
        model=output.model,
        seed=output.seed,
        usage=output.usage,
        finish_reason=output.finish_reason,
        error=output.error,
        notes=output.notes,
    )
