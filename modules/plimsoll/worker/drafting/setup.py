"""Getting ready to draft, once the model has loaded."""

import hashlib
from dataclasses import replace

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import LoadModel, LoadReport, Model
from plimsoll.worker.drafting.costs import known_costs
from plimsoll.worker.drafting.draft_model import DraftModel, require_suitable
from plimsoll.worker.drafting.guesser import Drafting
from plimsoll.worker.identity import identity
from plimsoll.worker.protocol import Load


def set_up_drafting(
    load: Load, model: Model, load_model: LoadModel, work: Work
) -> tuple[Drafting | None, LoadReport]:
    """With the model's report, which tells of a draft model that will not be used."""
    report = model.report
    if not report.options.drafting:
        return None, report
    if not report.checks_drafts:
        if load.draft:
            raise PlimsollError(
                f"{load.facts.name} cannot use a draft model, as its cache cannot go back. "
                "Leave the draft model out."
            )
        return None, report
    draft, names = None, [identity(load.facts, report), str(report.options.threads), load.hardware.cpu]
    if load.draft:
        facts, options = load.draft
        draft = load_model(facts, options, load.hardware, work)
        work.report("Warming up")
        require_suitable(draft, facts.name, model)
        names.append(identity(facts, draft.report))
    name = hashlib.sha256(" ".join(names).encode()).hexdigest()[:32]
    costs = known_costs(model, draft, load.cache_folder and load.cache_folder / "step-costs" / f"{name}.json")
    costs = replace(costs, rows_double_at=report.rows_double_at)
    drafting = Drafting(costs, DraftModel(draft) if draft else None)
    if load.draft and not drafting.draft_model_pays:
        notice = (
            f"The draft model {load.draft[0].name} cannot make this model faster here, so it is idle. "
            "Choose a smaller one, or leave it out to save its memory."
        )
        report = replace(report, notices=(*report.notices, notice))
    return drafting, report
