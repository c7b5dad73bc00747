"""From the names in the `lora` option to adapters that a loader can apply."""

import contextlib
import difflib
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from plimsoll.catalog import Catalog
from plimsoll.catalog.adapters import finding, suiting
from plimsoll.catalog.adapters.base_model import Base, read_base
from plimsoll.catalog.adapters.converter_config import config_for_converter
from plimsoll.catalog.adapters.reading import AdapterFacts, adapter_files, read_adapter
from plimsoll.catalog.converting import converters
from plimsoll.catalog.disk import require_room
from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.inspecting.inspection import Unusable, describe_fault
from plimsoll.core.adapter import Adapter
from plimsoll.core.errors import BadInput
from plimsoll.core.folders import Folders
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.light import Loader
from plimsoll.options.load import LoadOptions
from plimsoll.processes.subtask import run_subtask

_CONVERTING = "The conversion of the adapter"


@dataclass(frozen=True)
class Chosen:
    adapters: tuple[Adapter, ...] = ()
    notices: tuple[str, ...] = ()


class AdapterShelf:
    """Safe from any thread."""

    def __init__(self, folders: Folders, catalog: Catalog) -> None:
        self._folders = [*filter(None, [folders.more_adapters]), folders.adapters]
        self._cache = folders.cache
        self._catalog = catalog
        # A slider asks for a plan many times a second. `version` changes when the files do.
        self._facts = functools.lru_cache(64)(lambda weights, config, version: read_adapter(weights, config))
        self._bases = functools.lru_cache(8)(lambda facts, version: read_base(facts))

    def names(self) -> list[str]:
        """Of those in the adapters' folders and in the Hugging Face cache."""
        return list(finding.list_adapters(self._folders))

    def choose(
        self, facts: ModelFacts, options: LoadOptions, loader: Loader, work: Work | None = None
    ) -> Chosen:
        """Raises PlimsollError for one that does not suit the model.

        With `work` it downloads and converts what it must. Without, it is quick, and good for a plan only.
        """
        adapters, notices = [], []
        for name, scale in options.scaled_adapters:
            with _naming(name):
                if not (found := self._find(name, work)):
                    notices.append(f"The adapter {name} will be downloaded, and is not in these figures.")
                    continue
                base = self._bases(facts, _version(facts.path))
                suiting.require_fit(name, found, facts, base, loader)
                notices += suiting.check_origin(name, found, facts, base, options.force)
                notices += [f"The adapter {name}: {notice}" for notice in found.notices]
                adapter = Adapter(name, scale, found.weights, found.config, found.size_bytes)
                if loader.needs_gguf and found.config:
                    adapter = self._as_gguf(adapter, found, facts, base, loader, work)
                adapters.append(adapter)
        return Chosen(tuple(adapters), tuple(notices))

    def _find(self, name: str, work: Work | None) -> AdapterFacts | None:
        """None for one that has yet to be downloaded."""
        path, hub_id = finding.locate(name, self._folders), finding.hub_id_in(name)
        if hub_id and not path:
            if not work:
                return None
            work.report(f"Looking up {hub_id}")
            arguments = (hub_id, hub_cache.cache_root(), self._catalog.token.read(), self._catalog.ledger)
            run_subtask(f"{__package__}.download:download", *arguments, work=work, role="The download")
            path = finding.locate(name, self._folders)
        if not path:
            raise self._unknown(name)
        found = self._read(*adapter_files(path))
        if not found.is_pickled:
            return found
        copy = self._cached(found.weights, _version(found.weights), ".safetensors")
        if work and not copy.exists():
            _make_way_for(copy, found.size_bytes)
            work.report(f"Reading the adapter {name}")
            target = f"{__package__}.converting:unpickle"
            run_subtask(target, name, found.weights, copy, work=work, role=_CONVERTING)
        return self._read(copy, found.config) if copy.exists() else found

    def _read(self, weights: Path, config: Path | None) -> AdapterFacts:
        return self._facts(weights, config, _version(weights, config))

    def _as_gguf(
        self,
        adapter: Adapter,
        found: AdapterFacts,
        facts: ModelFacts,
        base: Base,
        loader: Loader,
        work: Work | None,
    ) -> Adapter:
        config = config_for_converter(facts.architecture or "", base)
        version = (converters.VERSION, _version(*adapter.files))
        output = self._cached((found.config, config), version, ".gguf")
        if work and not output.exists():
            folder = converters.converters_folder(self._cache, work)
            _make_way_for(output, 2 * found.size_bytes)
            work.report(f"Converting the adapter {adapter.name}")
            arguments = (replace(adapter, scale=1), config, folder, output)
            run_subtask(f"{__package__}.converting:to_gguf", *arguments, work=work, role=_CONVERTING)
        if output.exists():
            made = replace(self._read(output, None), base=found.base)
            suiting.require_fit(adapter.name, made, facts, base, loader)
            if len(made.layers) < len(found.layers):
                raise Unusable("llama.cpp's converter leaves some of its layers out. Use another loader.")
        return replace(adapter, weights=output, config=None)

    def _cached(self, source: object, version: object, suffix: str) -> Path:
        digests = (hashlib.sha256(ascii(each).encode()).hexdigest()[:16] for each in (source, version))
        return self._cache / "adapters" / f"{'-'.join(digests)}{suffix}"

    def _unknown(self, name: str) -> BadInput:
        nearest = difflib.get_close_matches(name, self.names(), n=1)
        hint = f" Did you mean “{nearest[0]}”?" if nearest else ""
        return BadInput(
            f"There is no adapter “{name}”.{hint} Give a name in {self._folders[0]}, a path or a hub id, "
            f"or {suiting.LEAVE_OUT}."
        )


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (Unusable, OSError) as error:
        raise BadInput(f"The adapter {name} cannot be used. {describe_fault(error, Path(name))}") from None


def _version(*files: Path | None) -> tuple[tuple[int, int], ...]:
    return tuple((status.st_size, status.st_mtime_ns) for status in (file.stat() for file in files if file))


def _make_way_for(copy: Path, size_bytes: int) -> None:
    """Copies of its earlier versions go, or each round of training would leave one."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    for earlier in copy.parent.glob(f"{copy.name.partition('-')[0]}-*{copy.suffix}"):
        if earlier != copy:
            earlier.unlink(missing_ok=True)
    require_room(copy.parent, size_bytes, "Converting the adapter", "set PLIMSOLL_CACHE_DIR to another disk")
