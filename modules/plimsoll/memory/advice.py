"""A plan in words, with its warnings and its ways out."""

from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.core.hardware import Program
from plimsoll.core.units import format_bytes
from plimsoll.memory.alternatives import Alternative, find_alternatives
from plimsoll.memory.plan import Plan, Subject, make_plan
from plimsoll.options.load import LoadOptions


@dataclass(frozen=True)
class Advice:
    subject: Subject
    asked: LoadOptions
    plan: Plan
    summary: str  # the verdict, with the figures
    warnings: tuple[str, ...]
    alternatives: tuple[Alternative, ...]

    @property
    def refused(self) -> bool:
        return self.plan.verdict == "too_big" and not self.asked.force

    def refusal(self) -> str:
        ways = [f"{alternative.label} ({flags_for(alternative)})" for alternative in self.alternatives]
        instead = f"These fit: {'; '.join(ways)}." if ways else "Choose a smaller model."
        return f"{self.summary}\n{instead} --force loads it anyway."


def advise(subject: Subject, asked: LoadOptions, programs: Sequence[Program] = ()) -> Advice:
    """`programs` are the other ones that take the most memory, largest first."""
    plan = make_plan(subject, asked)
    warnings = [*plan.notices, *subject.adapter_notices, *_about_mlock(subject, plan)]
    if subject.draft_problem:
        warnings.append(f"The draft model is not used. {subject.draft_problem}")
    if subject.shape.rough:
        warnings.append("The memory figures are rough: they go by the size of the model's files.")
    summary = _summarise(subject, plan, programs)
    return Advice(subject, asked, plan, summary, tuple(warnings), find_alternatives(subject, asked, plan))


def flags_for(alternative: Alternative) -> str:
    if alternative.quant:
        return f"download it, or make it with `convert --quant {alternative.quant}`"
    return " ".join(
        f"--{name.replace('_', '-')}{'' if value is True else f' {value}'}"
        for name, value in alternative.changes.items()
        if value is not False and value is not None
    )


def _summarise(subject: Subject, plan: Plan, programs: Sequence[Program]) -> str:
    pool = plan.tightest
    cost, budget, where = pool.cost, pool.budget_bytes, "" if pool.kind == "ram" else f" of {pool.name}"
    # A named budget says nothing of a GPU's own limit, so where that is the trouble, its figures are given.
    is_the_whole = plan.cost.total > plan.budget_bytes and not any(
        other.kind == "card" for other in plan.pools
    )
    if plan.verdict == "fits" or is_the_whole:
        cost, budget, where = plan.cost, plan.budget_bytes, ""
    needs = (
        f"needs {format_bytes(cost.total)}{where} ({format_bytes(cost.weights)} of weights, "
        f"{format_bytes(cost.cache)} of cache for {plan.options.n_ctx:,} tokens), "
        f"and {format_bytes(budget)} can be had"
    )
    name = subject.facts.name
    if plan.verdict != "tight":
        return f"{name} {'fits' if plan.verdict == 'fits' else 'does not fit'}: it {needs}."
    named = ", ".join(f"{program.name} ({format_bytes(program.bytes)})" for program in programs[:3])
    return f"{name} is a tight fit: it {needs}. It may be slow unless you close {named or 'other programs'}."


def _about_mlock(subject: Subject, plan: Plan) -> list[str]:
    if not plan.options.mlock:
        return []
    warnings = []
    if plan.verdict != "fits":
        warnings.append(
            "Turn mlock off. It frees no memory: it pins the weights, so that the cache and other "
            "programs are swapped out instead, which is slower still."
        )
    limit, locked = subject.hardware.lock_limit_bytes, plan.pools[0].cost.weights
    if limit is not None and limit < locked:
        warnings.append(
            f"mlock cannot lock {format_bytes(locked)} of weights: the limit is {format_bytes(limit)}. "
            "Raise it (`ulimit -l`), or turn mlock off."
        )
    return warnings
