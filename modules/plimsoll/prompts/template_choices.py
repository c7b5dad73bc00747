"""A chat template that the user picked or wrote for a model, in place of the model's own."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.backend import LoadedModel
from plimsoll.options.settings import ChosenTemplate, SettingsStore, read_yaml_mapping
from plimsoll.prompts.chat import RenderedChat
from plimsoll.prompts.renderer import Renderer
from plimsoll.prompts.textgen_templates import template_in

SUFFIXES = (".jinja", ".jinja2", ".yaml", ".yml")
_NO_MODEL = TokenizerInfo(special_tokens={"bos_token": "", "eos_token": ""})
SHIPPED = Path(__file__).with_name("templates")
_MOST_CHARACTERS = 200_000
_QUESTION, _ANSWER, _NEXT_QUESTION = "What is a Plimsoll line?", "A mark on a ship's hull.", "What is it for?"
_SAMPLE = (
    {"role": "system", "content": "Answer briefly."},
    {"role": "user", "content": _QUESTION},
    {"role": "assistant", "content": _ANSWER},
    {"role": "user", "content": _NEXT_QUESTION},
)


@dataclass(frozen=True)
class Offer:
    sources: dict[str, str]  # by name
    problems: tuple[str, ...]  # a sentence for each file that was skipped


class TemplateChoices:
    """The engine hands each model out with its choice, so it holds for the page, the API and commands."""

    def __init__(self, folder: Path, settings: SettingsStore, renderer: Renderer) -> None:
        self.folder = folder
        self._settings = settings
        self._renderer = renderer

    def offer(self) -> Offer:
        """Ours, and the user's files, which hide ours of the same name."""
        sources, problems = {}, []
        for path in (*sorted(SHIPPED.iterdir()), *sorted(self.folder.glob("[!.]*"))):
            try:
                if path.suffix.lower() in SUFFIXES:
                    sources[path.stem] = read_template(path)
            except PlimsollError as error:
                problems.append(str(error))
        return Offer(sources, tuple(problems))

    def name_in_use(self, model: LoadedModel) -> str:
        if not (chosen := self._settings.current.templates.get(model.facts.name)):
            return "The model's own" if model.own_template else "Plain"
        return next(
            (name for name, source in self.offer().sources.items() if source == chosen.source), "Edited"
        )

    def choose(self, model: LoadedModel, source: str | None) -> None:
        """None goes back to the model's own."""
        choices = dict(self._settings.current.templates)
        if source is None:
            choices.pop(model.facts.name, None)
        else:
            choices[model.facts.name] = ChosenTemplate(source=source, stop=self.sample(model, source).stop)
        self._settings.update(templates=choices)

    def sample(self, model: LoadedModel, source: str) -> RenderedChat:
        """A short chat in this template, with the strings that end a reply. Raises if it does not work."""
        return self._sample(model.tokenizer, source)

    def for_any_model(self, source: str) -> ChosenTemplate:
        """For one that is not loaded. Raises if the template does not work."""
        return ChosenTemplate(source=source, stop=self._sample(_NO_MODEL, source).stop)

    def _sample(self, tokenizer: TokenizerInfo, source: str) -> RenderedChat:
        if not 0 < len(source.strip()) <= _MOST_CHARACTERS or re.search("[\ud800-\udfff]", source):
            raise PlimsollError(f"A template must be text of 1 to {_MOST_CHARACTERS:,} characters.")
        chat = self._renderer.render(replace(tokenizer, chat_template=source, stop=()), _SAMPLE)
        if chat.failure:
            raise PlimsollError(f"This template does not work: {chat.failure}.")
        if _NEXT_QUESTION not in chat.prompt.text:
            raise PlimsollError("This template leaves the user's message out. It must write `messages`.")
        return replace(chat, stop=_turn_endings(chat.prompt.text))


def _turn_endings(sample: str) -> tuple[str, ...]:
    """The model's end tokens may not be this template's, so what follows a reply must stop one too."""
    between = re.search(f"{re.escape(_ANSWER)}(.*?){re.escape(_NEXT_QUESTION)}", sample, re.DOTALL)
    lines = between[1].strip().splitlines() if between else []
    markers = (re.match(r"<[^<>]+>|\[[^\[\]]+\]|.*", line.strip()) for line in lines)
    return tuple(dict.fromkeys(found[0] for found in markers if found and re.search(r"\W", found[0])))


def read_template(path: Path) -> str:
    """As Jinja, whatever its form."""
    if path.suffix.lower() in (".yaml", ".yml"):
        if source := template_in(read_yaml_mapping(path)):
            return source
        raise PlimsollError(
            f"{path} has no `instruction_template` with Jinja text in it, "
            "and no `turn_template` with <|user-message|> and then <|bot-message|>."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PlimsollError(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
