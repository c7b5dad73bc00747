"""textgen's fields for characters, modes and templates. They hold for one request, and nothing is saved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import AliasChoices, Field

from plimsoll.api.conversation import Conversation
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.app import App
from plimsoll.characters.character import Character, Persona
from plimsoll.characters.scene import Scene
from plimsoll.characters.transcript import COMMAND, Transcript
from plimsoll.chats.message import Message
from plimsoll.chats.script import write_script
from plimsoll.chats.setup import ChatSetup
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.backend import LoadedModel
from plimsoll.prompts.chat import ChatMessage
from plimsoll.prompts.exchange import Exchange

_AS_IT_IS = "{{ messages[0].content }}"

# Makes the exchange for these messages, with the rest of the request. The last argument allows reasoning.
Prepare = Callable[[TokenizerInfo, Sequence[ChatMessage], bool], Exchange]


class Templated(Body):
    instruction_template: str = Field("", description="A chat template's name, as the Set-up panel lists it.")
    instruction_template_str: str = Field("", description="A chat template's Jinja text.")

    def template(self, app: App) -> str | None:
        if self.instruction_template_str or self.instruction_template in ("", "None"):
            return self.instruction_template_str or None
        sources = app.templates.offer().sources
        if self.instruction_template not in sources:
            message = f"There is no template {self.instruction_template!r}. There are {', '.join(sources)}."
            raise ApiError(message, param="instruction_template")
        return sources[self.instruction_template]


class RolePlaying(Templated):
    mode: Literal["instruct", "chat", "chat-instruct"] = Field(
        "instruct", description="The fields below apply only in chat and chat-instruct."
    )
    character: str = Field("", description="The stem of a file in the characters folder.")
    name1: str = Field("", validation_alias=AliasChoices("name1", "user_name"), description="The user's.")
    name2: str = Field("", validation_alias=AliasChoices("name2", "bot_name"), description="The character's.")
    context: str = Field("", description="The character's description.")
    greeting: str = Field("", description="Opens a conversation that the assistant does not open.")
    user_bio: str = ""
    chat_template_str: str = Field("", description="Jinja that writes the transcript.")
    chat_instruct_command: str = Field("", description="With the slots <|character|> and <|prompt|>.")


def role_played(
    body: RolePlaying, talk: Conversation, model: LoadedModel, app: App, prepare: Prepare
) -> Exchange:
    tokenizer = model.tokenizer
    if source := body.template(app):
        tokenizer = replace(tokenizer, chat_template=source, stop=app.templates.sample(model, source).stop)
    if body.mode == "instruct":
        return prepare(tokenizer, talk.messages, True)
    if talk.tools or any(each["role"] == "tool" or "tool_calls" in each for each in talk.messages):
        raise ApiError("Function calls need the mode instruct. Leave `mode` out.", param="mode")

    continues = talk.continue_last and talk.messages[-1]["role"] == "assistant"
    begun, said = (talk.messages[-1]["content"], talk.messages[:-1]) if continues else ("", talk.messages)
    scene = _scene(body, app)
    transcript, notes = _transcript(body, said, scene, model, app)
    if body.mode == "chat":
        last = [{"role": "assistant", "content": f" {begun}"}] if continues else []
        bare = replace(tokenizer, chat_template=_AS_IT_IS, stop=())
        exchange = prepare(bare, [{"role": "user", "content": transcript.as_text()}, *last], False)
        prompt = replace(exchange.chat.prompt, add_special_tokens=True)
    else:
        last = [{"role": "assistant", "content": transcript.opening(begun)}] if continues else []
        task = transcript.as_task(scene.fill(body.chat_instruct_command) or COMMAND)
        exchange = prepare(tokenizer, [*task, *last], False)
        prompt = exchange.chat.prompt
        prompt = prompt if continues else replace(prompt, text=prompt.text + transcript.opening())
    stop, notes = (*exchange.chat.stop, *transcript.stop), (*exchange.chat.notes, *notes)
    chat = replace(exchange.chat, prompt=prompt, stop=stop, notes=notes)
    return replace(exchange, chat=chat, form=replace(exchange.form, written=begun))  # not the name


def _scene(body: RolePlaying, app: App) -> Scene:
    character = Character(name="Assistant")
    if body.character not in ("", "None"):
        if not app.library.characters.has(body.character):
            message = f"There is no character {body.character!r}. Give the stem of its file."
            raise ApiError(message, param="character")
        character = app.library.characters.get(body.character)
    given = {"name": body.name2, "nickname": body.name2, "context": body.context, "greeting": body.greeting}
    character = character.model_copy(update={key: value for key, value in given.items() if value})
    return Scene(character, Persona(name=body.name1 or Scene(character).user_name, user_bio=body.user_bio))


def _transcript(
    body: RolePlaying, said: Sequence[ChatMessage], scene: Scene, model: LoadedModel, app: App
) -> tuple[Transcript, tuple[str, ...]]:
    system = "\n\n".join(each["content"] for each in said if each["role"] == "system")
    branch = [Message(0, each["role"], each["content"]) for each in said if each["role"] != "system"]
    if not branch or branch[0].role == "user":
        branch[:0] = [Message(0, "assistant", greeting) for greeting in scene.greetings()[:1]]
    if body.chat_template_str:  # it writes the user's biography itself
        scene = Scene(scene.character, Persona(name=scene.user_name))
    script = write_script(branch, ChatSetup(mode=body.mode, system_prompt=system), scene, model.n_ctx)
    transcript = Transcript.of(script.messages, scene)
    if not body.chat_template_str:
        return transcript, script.notes
    variables = {
        "name1": scene.user_name,
        "name2": scene.character_name,
        "user_bio": scene.fill(body.user_bio),
    }
    tokenizer = replace(model.tokenizer, chat_template=body.chat_template_str)
    written = app.renderer.render(tokenizer, script.messages, None, variables, add_generation_prompt=False)
    if written.failure:
        raise ApiError(f"The template does not work: {written.failure}.", param="chat_template_str")
    return replace(transcript, setting="", lines=written.prompt.text.removesuffix("\n")), script.notes
