"""The hub as the app sees it: what it has, and what a model there is like before it is downloaded."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.hub.files import files_to_fetch, gguf_sets
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id, require_hub_id
from plimsoll.catalog.hub.search import HubModel
from plimsoll.catalog.hub.token import SavedToken, checked_token
from plimsoll.catalog.inspecting.model_file import inspect_file
from plimsoll.catalog.inspecting.model_folder import inspect_folder, is_model_folder, weight_files
from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.catalog.paths import printable
from plimsoll.catalog.projectors import choose_projector, is_projector
from plimsoll.catalog.quants import nearest_to_default, quant_in_name
from plimsoll.catalog.shards import whole_name
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.processes.service import Service

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 45
_LONGEST_SEARCH = 200
_MOST_HEADS = 16  # each is a request

_Ask = Callable[..., Any]


@dataclass(frozen=True)
class RemoteModel:
    facts: ModelFacts  # its name is what `Catalog.download` takes
    label: str
    files: tuple[str, ...]
    download_bytes: int
    downloaded: bool
    shape: ModelShape | None = None  # None where only its size is known


class RemoteHub:
    def __init__(self, token: SavedToken) -> None:
        self._token = token

    def search(self, text: str) -> list[HubModel]:
        hub_id = parse_hub_id(text)
        words = hub_id.repository if hub_id else " ".join(printable(text).split())[:_LONGEST_SEARCH]
        with _asking(self._token.read()) as ask:
            models: list[HubModel] = ask("search", words)
        return models

    def sign_in(self, text: str) -> str:
        token = checked_token(text)
        with _asking(token) as ask:
            account: str = ask("account")
        self._token.save(token)
        return account

    @contextlib.contextmanager
    def models(self, spec: str, only_chosen: bool = False) -> Iterator[list[RemoteModel]]:
        """Smallest first. Their paths lead to headers without weights, which last as long as the context."""
        hub_id = require_hub_id(spec)
        with tempfile.TemporaryDirectory(prefix="plimsoll-heads-") as scratch:
            with _asking(self._token.read()) as ask:
                commit, sizes = ask("file_sizes", hub_id)
                models = _listed(hub_id, sizes, Path(scratch))
                if only_chosen or not models:
                    chosen = set(files_to_fetch(hub_id, sizes))  # says what is wrong if there is none
                    models = [model for model in models if set(model.files) == chosen]
                for sample in _samples(models):
                    try:
                        ask("fetch_heads", hub_id, commit, _heads(sample), Path(scratch))
                    except PlimsollError as error:
                        _log.debug("%s is planned by its size alone. %s", sample.facts.name, error)
                    else:
                        models = _in_light_of(sample, models)
            yield sorted(map(_with_sight, models), key=lambda model: model.download_bytes)


@contextlib.contextmanager
def _asking(token: str | None) -> Iterator[_Ask]:
    service = Service("plimsoll.catalog.hub.client:HubClient", token, role="The question to the hub")

    def ask(method: str, *arguments: Any) -> Any:
        try:
            return service.call(method, *arguments, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise PlimsollError(
                f"The hub did not answer in {_PATIENCE_SECONDS} seconds. Check the connection and try again."
            ) from None

    with contextlib.closing(service):
        yield ask


def _listed(hub_id: HubId, sizes: Mapping[str, int], scratch: Path) -> list[RemoteModel]:
    def model(facts: ModelFacts, label: str, files: list[str], weights: list[str]) -> RemoteModel:
        facts = replace(facts, size_bytes=sum(sizes[name] for name in weights))
        wanted = {name: sizes[name] for name in files}
        here = hub_cache.holds(hub_id.repository, wanted)
        return RemoteModel(facts, printable(label), tuple(files), sum(wanted.values()), here)

    models = []
    for key, files in gguf_sets(sizes).items():
        spec = _spec(replace(hub_id, choice=key), files[0])
        facts = ModelFacts(spec, scratch / Path(files[0]).name, "gguf", quant=quant_in_name(key))
        projector = choose_projector(files[0], sizes, one_model=True)
        models.append(model(facts, key, [*files, projector] if projector else files, files))
    top_level = [name for name in sizes if "/" not in name]
    if is_model_folder(top_level):
        whole, weights = replace(hub_id, choice=None), weight_files(top_level)
        facts = ModelFacts(
            _spec(whole, ""), scratch, "pytorch" if weights[0].endswith(".bin") else "safetensors"
        )
        models.append(model(facts, facts.format, files_to_fetch(whole, sizes), weights))
    return models


def _spec(hub_id: HubId, file: str) -> str:
    """Only an address can name a branch."""
    if hub_id.revision == "main":
        return str(hub_id)
    return f"hf.co/{hub_id.repository}/tree/{quote(hub_id.revision, safe='')}/{quote(file)}".rstrip("/")


def _samples(models: list[RemoteModel]) -> list[RemoteModel]:
    """Those whose headers are read: the folder, and the usual quant unless another has fewer parts."""
    samples = [model for model in models if model.facts.format != "gguf"]
    quants = [model for model in models if model.facts.format == "gguf" and len(model.files) <= _MOST_HEADS]
    if quants:
        fewest = min(len(model.files) for model in quants)
        by_label = {model.label: model for model in quants if len(model.files) == fewest}
        samples.append(by_label[nearest_to_default(by_label)])
    return samples


def _heads(model: RemoteModel) -> list[str]:
    if model.facts.format == "gguf":
        return [name for name in model.files if not is_projector(name)]
    weights = [name for name in model.files if name.endswith(".safetensors")]
    return ["config.json", *(weights if len(weights) <= _MOST_HEADS else [])]


def _in_light_of(sample: RemoteModel, models: list[RemoteModel]) -> list[RemoteModel]:
    """The sample's headers stand for every quant of the same model."""
    is_gguf = sample.facts.format == "gguf"
    found = (inspect_file if is_gguf else inspect_folder)(sample.facts.path)
    facts = replace(
        found.facts,
        name=sample.facts.name,
        format=found.facts.format if found.facts.format == "mlx" else sample.facts.format,
        size_bytes=sample.facts.size_bytes,
        problem=None if found.listed else found.facts.problem,  # the weights are missing, of course
    )
    shape = read_shape(facts)

    def informed(model: RemoteModel) -> RemoteModel:
        if model is sample:
            label = model.label if is_gguf else " ".join(filter(None, [facts.format, facts.quant]))
            return replace(model, facts=facts, shape=shape, label=printable(label))
        if not is_gguf or _family(model) != _family(sample):
            return model
        own = model.facts
        return replace(
            model,
            facts=replace(facts, name=own.name, size_bytes=own.size_bytes, quant=own.quant),
            shape=_in_quant(shape, own) if shape.weight_bytes else None,
        )

    return [informed(model) for model in models]


def _with_sight(model: RemoteModel) -> RemoteModel:
    if not any(map(is_projector, model.files)):
        return model
    size = model.download_bytes - model.facts.size_bytes
    shape = model.shape and replace(model.shape, senses_bytes=size)
    return replace(model, facts=replace(model.facts, sees=True), shape=shape)


def _family(model: RemoteModel) -> str:
    """A repository may hold several models, which their names less the quant tell apart."""
    name = whole_name(Path(model.files[0]).name).upper()
    return re.sub(r"[\W_]", "", name.replace(quant_in_name(name) or "", ""))


def _in_quant(shape: ModelShape, facts: ModelFacts) -> ModelShape:
    scaled = shape.with_weights_scaled(facts.size_bytes / shape.weight_bytes)
    # Most matrices are in the number format after which the quant is named.
    named = re.search(r"(?<![IT])Q\d_[K0]|IQ4_NL|MXFP4", facts.quant or "")
    return replace(scaled, bytes_by_type={named[0] if named else "other": sum(scaled.bytes_by_type.values())})
