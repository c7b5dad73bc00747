"""The functions on offer, and the user's say over each call."""

from dataclasses import replace
from functools import partial

from plimsoll.chats.functions.allowances import Allowances
from plimsoll.chats.functions.approvals import Approvals
from plimsoll.chats.functions.offer import HOOK, OnOffer, gather_functions
from plimsoll.chats.functions.writer import CallingWriter
from plimsoll.chats.generation import Plan
from plimsoll.chats.modes import knows_calls
from plimsoll.chats.planning import Planner, Turn
from plimsoll.chats.turn import can_grow
from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.plugins.extensions import Extensions

_WRONG_MODE = "The model can call functions only in the mode Instruct. Choose it in Set-up to offer them."
_HELD_TO_A_FORM = "No functions were offered, since the reply is held to a schema, a pattern or a grammar."


class Functions:
    def __init__(self, extensions: Extensions, folders: Folders) -> None:
        self._extensions = extensions
        self.allowances = Allowances(folders.data / "allowed-functions.json")
        self.approvals = Approvals(self.allowances)

    @property
    def revision(self) -> tuple[int, int]:
        return self._extensions.revision, self.allowances.revision

    def are_in_use(self) -> bool:
        """Whether the user has anything to look at or revoke. Asks no extension."""
        try:
            return bool(self._extensions.having(HOOK) or self.allowances.read())
        except PlimsollError:
            return True

    def on_offer(self) -> OnOffer:
        return gather_functions(self._extensions)

    def planner(self, ordinary: Planner) -> Planner:
        def plan(turn: Turn) -> Plan:
            if turn.kind == "impersonate" or not self._extensions.having(HOOK):
                return ordinary(turn)
            first, offer = self._plan_round(ordinary, turn)
            if turn.is_preview or not offer.functions:
                return first
            writer = CallingWriter(turn, (first, offer), partial(self._plan_round, ordinary), self.approvals)
            return replace(first, request=writer, parser=None)

        return plan

    def _plan_round(self, ordinary: Planner, turn: Turn) -> tuple[Plan, OnOffer]:
        offer = self.on_offer()
        obstacle = _obstacle(turn) if offer.functions else None
        if offer.functions and not obstacle:
            try:
                return _noted(ordinary(replace(turn, tools=offer.tools)), offer)
            except ContextOverflow as overflow:
                if turn.is_preview and can_grow(turn.model, turn.backend, overflow.prompt_tokens):
                    raise
                obstacle = (
                    f"No functions were offered: with them the prompt has {overflow.prompt_tokens:,} tokens, "
                    f"in a context of {overflow.n_ctx:,}. Offer fewer, or use a larger context (--n-ctx)."
                )
        return _noted(ordinary(turn), OnOffer({}, (*offer.notes, *filter(None, [obstacle]))))


def _obstacle(turn: Turn) -> str | None:
    if not knows_calls(turn):
        return _WRONG_MODE
    return None if turn.sampling.structure is None else _HELD_TO_A_FORM


def _noted(plan: Plan, offer: OnOffer) -> tuple[Plan, OnOffer]:
    return replace(plan, notes=(*plan.notes, *offer.notes)), offer
