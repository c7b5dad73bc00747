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
    report, draft, problem = model.report, None, ""
    try:
        draft = _load_draft(load, model, load_model, work)
    except PlimsollError as error:
        problem = str(error)
    drafting = _drafting(load, model, draft) if report.options.drafting and report.checks_drafts else None
    if drafting and draft and not drafting.draft_model_pays:
        problem = (
            "It cannot make this model faster here. Choose a smaller one, or leave it out to save memory."
        )
    notices = [f"The draft model is not used. {problem}"] if problem else []
    return drafting, replace(report, notices=(*report.notices, *notices))


def _load_draft(load: Load, model: Model, load_model: LoadModel, work: Work) -> Model | None:
    if not load.draft:
        return None
    if not model.report.checks_drafts:
        raise PlimsollError(
            "This model's cache cannot go back after a wrong guess. Leave the draft model out."
        )
    facts, options = load.draft
    draft = load_model(facts, options, load.hardware, work)
    work.report("Warming up")
    require_suitable(draft, facts.name, model)
    return draft


def _drafting(load: Load, model: Model, draft: Model | None) -> Drafting:
    report = model.report
    names = [identity(load.facts, report), str(report.options.threads), load.hardware.cpu]
    if load.draft and draft:
        names.append(identity(load.draft[0], draft.report))
    name = hashlib.sha256(" ".join(names).encode()).hexdigest()[:32]
    costs = known_costs(model, draft, load.cache_folder and load.cache_folder / "step-costs" / f"{name}.json")
    return Drafting(
        replace(costs, rows_double_at=report.rows_double_at), DraftModel(draft) if draft else None
    )
