"""One tuning of one model, from its first trial to the findings."""

from collections.abc import Callable, Collection

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.options.load import LoadOptions
from plimsoll.tuning.measuring import measure, size_workload
from plimsoll.tuning.search import Findings, Search
from plimsoll.tuning.speed import Speed
from plimsoll.tuning.stand import Stand

# Drafts would make the speed depend on what the model happens to write.
_UNDRAFTED = {"drafting": False, "model_draft": None}


def tune(
    stand: Stand,
    facts: ModelFacts,
    asked: LoadOptions,
    work: Work,
    held: Collection[str] = (),
    show: Callable[[Findings], None] = lambda findings: None,
) -> Findings:
    """Changes nothing. Options in `held` are left as `asked` has them. Raises if the first trial fails."""

    def begin(backend: Backend) -> tuple[LoadedModel, Findings]:
        work.report("Measuring the present options", 0)
        model, workload = backend.wait_until_ready(), size_workload(backend)
        speed = measure(backend, workload)
        return model, Findings(model.device, workload, speed, speed, model.notices)

    work.report("Loading the model for its first trial")
    model, start = stand.run(facts, asked.updated(_UNDRAFTED), begin, work)

    def timer(options: LoadOptions, rival: Speed, label: str, fraction: float) -> Speed:
        def time_it(backend: Backend) -> Speed:
            work.report(label, fraction)  # again, in case it had to wait
            _require_attention(options, backend.wait_until_ready(), model)
            return measure(backend, start.workload, rival)

        work.report(label, fraction)
        return stand.run(facts, options.updated(_UNDRAFTED), time_it, work)

    # Or the plan would pay for a larger batch with a shorter context, and the trials would not be alike.
    fixed = {"loader": model.loader, "n_ctx": model.n_ctx, "cache_type": model.options.cache_type}
    options = asked.updated(fixed)
    subject = stand.planner.advise(facts, options, afresh=True).subject
    return Search(subject, options, start, timer, show).run(held)


def _require_attention(options: LoadOptions, loaded: LoadedModel, first: LoadedModel) -> None:
    """A loader that falls back would have one kind timed under another's name."""
    for name in ("flash_attention", "attn_implementation"):
        asked, got = getattr(options, name), getattr(loaded.options, name)
        news = [notice for notice in loaded.notices if notice not in first.notices]
        if asked is not None and asked != got and news:
            raise PlimsollError(" ".join(news))
