"""One embedding model's worker."""

import logging

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.planner import Planner
from plimsoll.engine.room import Room
from plimsoll.engine.side_model import SideModel
from plimsoll.loaders.embedding import library_for
from plimsoll.memory.advice import Advice
from plimsoll.options.load import LoadOptions
from plimsoll.processes.service import Service

_log = logging.getLogger(__name__)


class Embedder(SideModel):
    def __init__(
        self, facts: ModelFacts, options: LoadOptions, loaders: Loaders, planner: Planner, room: Room
    ) -> None:
        super().__init__(facts.name, "The embedding model", room, facts)
        self.facts = facts
        self.limit = 0  # of one input's tokens, once it has loaded
        self.vocabulary_size = 0
        self._options = options
        self._loaders = loaders
        self._planner = planner

    def _plan(self) -> Advice:
        name, library = self.facts.name, library_for(self.facts)
        if not self._loaders.wait_until_usable(library, self._work):
            reason = self._loaders.state(library).reason
            raise PlimsollError(f"{name} needs {library}, which cannot be used: {reason}")
        advice = self._planner.advise(self.facts, self._options, afresh=True)
        if advice.refused:
            raise PlimsollError(f"{advice.summary} Choose a smaller embedding model.")
        return advice

    def _new_service(self, advice: Advice) -> Service:
        loader = advice.subject.loader
        return Service(
            f"{loader.package}.{'gguf' if self.facts.format == 'gguf' else 'folder'}:Encoder",
            self.facts,
            advice.plan.options,
            role=self._role,
            environment=loader.environment,
        )

    def _warm_up(self, service: Service, advice: Advice) -> None:
        self.vocabulary_size, self.limit = service.call("vocabulary_size"), advice.plan.options.n_ctx or 0
        library = advice.subject.loader.name
        _log.info("Loaded %s with %s (CPU, inputs of %d tokens).", self.facts.name, library, self.limit)
