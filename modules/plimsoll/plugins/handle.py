"""The handle that each extension gets."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.names import checked_name
from plimsoll.core.prompt import Prompt
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.extension_workers import ExtensionWorkers, Order
from plimsoll.engine.job import Request
from plimsoll.engine.models import Models
from plimsoll.extension.handle import Model, Stream
from plimsoll.extension.providers import Worker
from plimsoll.extension.values import Message
from plimsoll.options.parameters import Parameters
from plimsoll.options.presets import AUTOMATIC
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore
from plimsoll.plugins.extension import Extension
from plimsoll.plugins.offers import checked_code, checked_count, checked_minutes, checked_settings
from plimsoll.plugins.stream import JobStream
from plimsoll.plugins.worker_process import Hosted, require_plain
from plimsoll.prompts.exchange import Exchange, prepare_exchange
from plimsoll.prompts.renderer import Renderer


@dataclass(frozen=True)
class Host:
    """The parts of the app that handles use."""

    storage: Path
    settings: SettingsStore
    parameters: Parameters
    models: Models
    renderer: Renderer
    workers: ExtensionWorkers
    saving: threading.Lock = field(default_factory=threading.Lock)


class ExtensionHandle:
    def __init__(self, host: Host, extension: Extension) -> None:
        self._host = host
        self._extension = extension
        extension.when_stopped(lambda: host.workers.end(extension))

    @property
    def folder(self) -> Path:
        folder = self._host.storage / checked_name(self._extension.name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def settings(self) -> Mapping[str, Any]:
        saved = self._host.settings.current.extension_settings.get(self._extension.name, {})
        return {each.name: each.default for each in self._extension.declared} | saved

    def save_settings(self, **changes: Any) -> None:
        plain = json.loads(whole_characters(json.dumps(changes, ensure_ascii=False, allow_nan=False)))
        store, name = self._host.settings, self._extension.name
        with self._host.saving:
            saved = store.current.extension_settings
            store.update(extension_settings={**saved, name: saved.get(name, {}) | plain})

    @property
    def model(self) -> Model | None:
        if not (model := self._loaded()):
            return None
        adapters = tuple(adapter.name for adapter in model.facts.adapters)
        return Model(model.facts.name, model.loader, model.n_ctx, adapters)

    def presets(self) -> list[str]:
        return [AUTOMATIC, *(preset.name for preset in self._host.parameters.presets.usable())]

    def options(self, preset: str | None = None) -> dict[str, Any]:
        return self._sampling(self._loaded(), preset).model_dump(mode="json")

    def generate(self, prompt: str | Sequence[Message], preset: str | None = None, **options: Any) -> Stream:
        backend, model = self._ready()
        sampling = self._sampling(model, preset).updated(options)
        if isinstance(prompt, str):
            return JobStream(backend.submit(Request(Prompt(whole_characters(prompt)), sampling)))
        # A stream leaves reasoning out, so it would only use up the reply's length.
        exchange = self._exchange(model, prompt, thinking=False)
        sampling = sampling.model_copy(update={"stop": (*sampling.stop, *exchange.chat.stop)})
        job = backend.submit(Request(exchange.chat.prompt, sampling, exchange.form))
        return JobStream(job, exchange.new_parser(), exchange.chat.notes)

    def render(self, messages: Sequence[Message]) -> str:
        return self._exchange(self._ready()[1], messages).chat.prompt.text

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return self._backend().encode(Prompt(whole_characters(text), add_special_tokens=add_special_tokens))

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = True) -> str:
        return self._backend().decode([int(token) for token in tokens], skip_special_tokens)

    def call(self, worker: Worker, method: str, *arguments: Any) -> Any:
        name = whole_characters(str(worker.name))
        order = Order(
            self._extension,
            name,
            checked_count(worker.memory, f"The memory of {name}"),
            f"{Hosted.__module__}:{Hosted.__name__}",
            (name, checked_code(self._extension, worker.target), checked_settings(worker.settings, name)),
            checked_minutes(worker.idle_minutes, f"The idle minutes of {name}"),
        )
        require_plain(arguments, f"The arguments of {method}")
        return self._host.workers.call(order, "run", str(method), arguments)

    def notify(self, text: str) -> None:
        self._extension.notify(whole_characters(str(text)))

    def withdraw(self, text: str) -> None:
        self._extension.withdraw(whole_characters(str(text)))

    def _loaded(self) -> LoadedModel | None:
        status = self._host.models.default_status()
        return status.model if status else None

    def _backend(self) -> Backend:
        with self._host.models.use(None, wake=False) as lease:
            return lease.backend

    def _ready(self) -> tuple[Backend, LoadedModel]:
        backend = self._backend()
        return backend, backend.wait_until_ready()

    def _sampling(self, model: LoadedModel | None, preset: str | None) -> SamplingOptions:
        facts, parameters = model.facts if model else None, self._host.parameters
        return (parameters.for_programs(facts, preset) if preset else parameters.for_page(facts)).options

    def _exchange(
        self, model: LoadedModel, messages: Sequence[Message], thinking: bool | None = None
    ) -> Exchange:
        if not messages:
            raise PlimsollError("The conversation is empty. Give at least one message.")
        said = [{"role": each.role, "content": whole_characters(each.text)} for each in messages]
        return prepare_exchange(self._host.renderer, model.tokenizer, said, thinking=thinking)
