"""Looking for a model on the hub, seeing whether it will fit, and making room for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from plimsoll.catalog import Catalog
from plimsoll.catalog.hub.hub_id import parse_hub_id
from plimsoll.catalog.hub.remote import RemoteHub, RemoteModel
from plimsoll.catalog.hub.search import HubModel
from plimsoll.catalog.hub.token import TokenSource
from plimsoll.catalog.quants import nearest_to_default
from plimsoll.catalog.storage import DiskUse, Storage, real_weights
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.models import Models
from plimsoll.engine.planner import Planner
from plimsoll.memory.advice import Advice
from plimsoll.memory.plan import Verdict
from plimsoll.options.settings import SettingsStore


@dataclass(frozen=True)
class Offer:
    spec: str  # what `Catalog.download` and `Models.load` take
    label: str  # such as "Q4_K_M" or "safetensors bfloat16"
    size_bytes: int  # of the whole download
    downloaded: bool
    verdict: Verdict | None = None  # None where there is a `problem`
    total_bytes: int = 0  # the memory that it would take
    budget_bytes: int = 0
    n_ctx: int | None = None  # the context at which it was planned
    rough: bool = True  # planned by its size, without the model's dimensions
    recommended: bool = False
    problem: str | None = None  # why no loader here could run it


class Hub:
    """Safe from any thread. Its calls may wait for the network or the disk, and raise PlimsollError."""

    def __init__(
        self,
        catalog: Catalog,
        planner: Planner,
        models: Models,
        settings: SettingsStore,
        statuses: Callable[[], Sequence[BackendStatus]],
    ) -> None:
        self._catalog = catalog
        self._planner = planner
        self._models = models
        self._settings = settings
        self._statuses = statuses
        self._remote = RemoteHub(catalog.token)
        self._storage = Storage(catalog.ledger)

    def search(self, text: str) -> list[HubModel]:
        """Language models, best first. With no text, the most downloaded."""
        return self._remote.search(text)

    def offers(self, repository: str) -> list[Offer]:
        """Smallest first. One is recommended, unless none can be loaded."""
        with self._remote.models(repository) as models:
            offers = [self._offer(model) for model in models]
        for verdict in ("fits", "tight"):
            if labels := [offer.label for offer in offers if offer.verdict == verdict]:
                best = nearest_to_default(labels)
                return [replace(offer, recommended=offer.label == best) for offer in offers]
        return offers

    def offer(self, spec: str) -> Offer:
        """The one that a download of `spec` would fetch."""
        with self._remote.models(spec, only_chosen=True) as models:
            return self._offer(models[0])

    def advise(self, spec: str) -> Advice:
        """The plan of the model that a download of `spec` would fetch, from the heads of its files."""
        with self._remote.models(spec, only_chosen=True) as (model, *_):
            return self._planner.advise_ahead(model.facts, self._models.default_options, model.shape)

    def set_token(self, text: str) -> str:
        """Saves it if the hub accepts it, and gives the name of its account."""
        return self._remote.sign_in(text)

    def token_source(self) -> TokenSource | None:
        return self._catalog.token.source()

    def forget_token(self) -> None:
        """Only a saved one: the others belong to the user's shell or to other programs."""
        self._catalog.token.forget()

    def disk_use(self) -> DiskUse:
        return self._storage.disk_use()

    def can_delete(self, facts: ModelFacts) -> bool:
        return self._storage.can_delete(facts) and not self._user_of(facts)

    def delete(self, name: str) -> int:
        """Gives the bytes freed. `name` is as in the list, or a path: a guess could take the wrong quant."""
        facts = self._catalog.find(name)
        if name not in (facts.name, str(facts.path)):
            raise PlimsollError(f"To delete a model, give its whole name, such as “{facts.name}”.")
        if user := self._user_of(facts):
            way_out = "Wait for that load, or cancel it" if user.state == "loading" else "Unload it first"
            state = "loading" if user.state == "loading" else "loaded"
            raise PlimsollError(f"{facts.name} cannot be deleted while {user.name} is {state}. {way_out}.")
        freed = self._storage.delete(facts)
        # Otherwise the next message would download it again.
        if self._models.remembered in (facts.name, str(facts.path)):
            self._settings.update(last_model=None)
        return freed

    def delete_unfinished(self) -> int:
        """Gives the bytes freed. A download that is under way goes on."""
        return self._storage.delete_unfinished()

    def _offer(self, model: RemoteModel) -> Offer:
        offer = Offer(model.facts.name, model.label, model.download_bytes, model.downloaded)
        try:
            plan = self._planner.foresee(model.facts, self._models.default_options, model.shape)
        except PlimsollError as error:
            return replace(offer, problem=str(error))
        return replace(
            offer,
            verdict=plan.verdict,
            total_bytes=plan.cost.total,
            budget_bytes=plan.budget_bytes,
            n_ctx=plan.options.n_ctx,
            rough=model.shape is None or model.shape.rough,
        )

    def _user_of(self, facts: ModelFacts) -> BackendStatus | None:
        """One that has crashed or is resting counts, since the next request loads it again."""
        live = (status for status in self._statuses() if status.state not in ("failed", "closed"))
        return next((status for status in live if self._may_use(status, facts)), None)

    def _may_use(self, status: BackendStatus, facts: ModelFacts) -> bool:
        if status.advice and not status.facts:  # an extension's worker, whose files are its own affair
            return False
        try:
            used = status.model.facts if status.model else self._catalog.find(status.name)
        except PlimsollError:
            # It is being fetched or converted, and only a hub id tells from what.
            hub_id = parse_hub_id(status.name)
            return not hub_id or facts.name.lower().partition(":")[0] == hub_id.repository.lower()
        return bool(real_weights(used) & real_weights(facts))
