"""The one door to finding, downloading and converting models."""

import builtins
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from plimsoll.catalog import discovery
from plimsoll.catalog.converting import conversion, mlx_conversion
from plimsoll.catalog.hub import hub_cache
from plimsoll.catalog.hub.files import NotOffered
from plimsoll.catalog.hub.hub_id import parse_hub_id, require_hub_id
from plimsoll.catalog.hub.token import SavedToken
from plimsoll.catalog.ledger import Ledger
from plimsoll.catalog.local import LocalModels
from plimsoll.catalog.paths import files_below, is_folder, path_from
from plimsoll.catalog.starter_fetch import WaitForLoader, fetch_starter
from plimsoll.catalog.starters import Starter
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.extension import ExtensionLoader
from plimsoll.options.settings import SettingsStore
from plimsoll.processes.subtask import run_subtask


class Catalog:
    """Safe from any thread. A model that is there but cannot be loaded is returned with its `problem`."""

    def __init__(
        self,
        folders: Folders,
        settings: SettingsStore,
        offered: Callable[[], Sequence[ExtensionLoader]] = tuple,
    ) -> None:
        self.token = SavedToken(folders.data)
        self.ledger = Ledger(folders.data)
        self._folders = folders
        self._settings = settings
        self._changing_folders = threading.Lock()
        self._local = LocalModels(lambda: discovery.roots(folders, self.folders()), offered)

    def list(self) -> builtins.list[ModelFacts]:
        """Every language model on this computer as of now, by name."""
        return [facts for facts in self.all_models() if facts.kind == "language"]

    def embedding_models(self) -> builtins.list[ModelFacts]:
        return [facts for facts in self.all_models() if facts.kind == "embedding"]

    def all_models(self) -> builtins.list[ModelFacts]:
        return self._local.listed()

    def named(self, name: str) -> ModelFacts | None:
        """For a name that a request gave: an entry of `all_models`, never a path or a download."""
        return self._local.named(name)

    def folders(self) -> builtins.list[Path]:
        """Those that the user added."""
        return [path_from(text) for text in self._settings.current.model_folders if text.strip()]

    def add_folder(self, text: str) -> None:
        folder = _typed_folder(text)
        if os.path.lexists(folder) and not is_folder(folder):
            raise PlimsollError(f"{folder} is a file. Add the folder that holds it, {folder.parent}.")
        if not is_folder(folder):
            raise PlimsollError(
                f"There is no folder {folder}. Check the path, and that its disk is connected."
            )
        if not os.access(folder, os.R_OK | os.X_OK):
            raise PlimsollError(f"{folder} may not be read by this user. Change its permissions.")
        if discovery.is_too_large(folder):
            raise PlimsollError(
                f"{folder} has more than {discovery.MOST_FOLDERS:,} folders in it. "
                f"Add the one that holds the models."
            )
        with self._changing_folders:
            if folder not in self.folders():
                self._settings.update(model_folders=(*self._settings.current.model_folders, str(folder)))

    def remove_folder(self, text: str) -> None:
        """Its files stay where they are."""
        folder = _typed_folder(text)
        with self._changing_folders:
            if folder not in self.folders():
                raise PlimsollError(f"{folder} is not one of the added folders.")
            kept = [saved for saved in self._settings.current.model_folders if path_from(saved) != folder]
            self._settings.update(model_folders=tuple(kept))

    def find(self, name: str) -> ModelFacts:
        """By catalog name or path, on this computer only."""
        if facts := self._local.look_up(name):
            return facts
        raise self._local.unknown(name)

    def resolve(self, name: str, work: Work) -> ModelFacts:
        """As `find`, but downloads a hub id that is not here, or finishes one that is here in part."""
        facts = self._local.look_up(name)
        hub_id = parse_hub_id(name)
        if facts:
            is_unfinished = facts.source == hub_cache.SOURCE and not self._local.is_complete(facts)
            return self.download(name, work) if hub_id and is_unfinished else facts
        # A mistyped path such as models/x.gguf has the shape of a hub id, and is no business of the hub's.
        if not hub_id or hub_id.repository.endswith((".gguf", ".bin")):
            raise self._local.unknown(name)
        try:
            return self.download(name, work)
        except NotOffered as error:
            if nearest := self._local.nearest(name, cutoff=0.9):
                raise NotOffered(f"{error} This computer has “{nearest}”.") from None
            raise

    def download(self, spec: str, work: Work) -> ModelFacts:
        """Brings the hub's current version of owner/repo[:QUANT] into the Hugging Face cache."""
        hub_id = require_hub_id(spec)
        work.report(f"Looking up {hub_id}")
        target = "plimsoll.catalog.hub.hub_download:download"
        arguments = (hub_id, hub_cache.cache_root(), self.token.read(), self.ledger)
        return self._local.at(run_subtask(target, *arguments, work=work, role="The download"))

    def convert(self, source: str, output: Path | None, quant: str | None, work: Work) -> ModelFacts:
        """Writes a GGUF file at `output`, or in it if it is a folder; by default in the models folder."""
        quant = conversion.checked_quant(quant) if quant else None
        output = path_from(str(output)) if output else self._folders.models
        names_a_folder = output == self._folders.models or is_folder(output)
        if not names_a_folder:
            conversion.refuse_to_overwrite(output)  # before a long download
        facts = self.resolve(source, work)
        if names_a_folder:
            output /= conversion.default_name(facts, quant)
        made = conversion.convert_to_gguf(facts, output, quant, self._folders.cache, work)
        self.ledger.add("converted", *made)
        return self._local.at(output)

    def convert_to_mlx(self, source: str, output: Path | None, quant: str | None, work: Work) -> ModelFacts:
        """Writes the new folder `output`; by default in the models folder."""
        bits = mlx_conversion.checked_bits(quant) if quant else None
        if output:
            output = path_from(str(output))
            conversion.refuse_to_overwrite(output)  # before a long download
        facts = self.resolve(source, work)
        output = output or self._folders.models / mlx_conversion.default_name(facts, bits)
        mlx_conversion.convert_to_mlx(facts, output, bits, work)
        self.ledger.add("converted", *files_below(output))
        return self._local.at(output)

    def in_quant(self, facts: ModelFacts, quant: str, work: Work) -> ModelFacts:
        """The same GGUF model in another quant: from the hub if it came from there, which is better."""
        if facts.source == hub_cache.SOURCE:
            with contextlib.suppress(NotOffered):
                return self.resolve(f"{facts.name.partition(':')[0]}:{quant}", work)
        name = conversion.default_name(facts, quant)
        for made in (facts.path.with_name(name), self._folders.models / name):
            if made.exists():
                return self.find(str(made))
        return self.convert(str(facts.path), None, quant, work)

    def fetch_starter(self, starter: Starter, work: Work, wait_for_loader: WaitForLoader) -> ModelFacts:
        """`wait_for_loader` blocks while that loader is being installed, and says whether it is usable."""
        return fetch_starter(starter, self, self._folders.models, work, wait_for_loader)


def _typed_folder(text: str) -> Path:
    """Forgives the quotes and backslashes that come with a path copied from a terminal or a file manager."""
    bare = text.strip().strip("'\"")
    if not bare:
        raise PlimsollError("Type the path of a folder.")
    spellings = [path_from(spelling) for spelling in (text, bare, bare.replace("\\ ", " "))]
    return next(filter(os.path.exists, spellings), spellings[1])
