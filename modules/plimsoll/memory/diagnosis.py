"""Why the model is slow, or soon will be, in one sentence. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from plimsoll.core.hardware import Program
from plimsoll.core.installation import Installation
from plimsoll.core.units import format_bytes
from plimsoll.memory.advice import Advice
from plimsoll.memory.pressure import is_rereading, is_swapping, state_of
from plimsoll.memory.samples import MemorySample, Samples, of_present_worker, persists

Kind = Literal["other_programs", "swapping", "rereading", "gpu_unused", "context_full"]
_NEARLY_FULL = 0.9


@dataclass(frozen=True)
class Diagnosis:
    kind: Kind
    sentence: str


def diagnose(
    samples: Samples, loaded: Advice, on_gpu: bool, programs: Sequence[Program] = ()
) -> tuple[Diagnosis, ...]:
    """The gravest first. `loaded` is the plan by which the model was loaded; `programs` are the others."""
    own = of_present_worker(samples)
    if not own or not own[-1].model or own[-1].model.loading:
        return ()
    return (*_memory(own, loaded, programs), *_gpu(own[-1], loaded, on_gpu), *_context(own[-1]))


def is_short_of_memory(samples: Samples) -> bool:
    """Whether it is worth reading which other programs run, which is slow."""
    own = of_present_worker(samples)
    return bool(own) and (_ailment(own) is not None or state_of(own) != "Fine")


def _ailment(samples: Samples) -> Kind | None:
    # Traffic stops when a reply ends, and that cures nothing: only time at work counts.
    at_work = [sample for sample in samples if sample.model and sample.model.running]
    if persists(at_work, is_swapping):
        return "swapping"
    return "rereading" if persists(at_work, is_rereading) else None


def _memory(samples: Samples, loaded: Advice, programs: Sequence[Program]) -> Iterator[Diagnosis]:
    ailment, total = _ailment(samples), samples[-1].ram_total
    ram, options = loaded.plan.pools[0], loaded.plan.options
    symptom = {
        "swapping": "The computer is swapping",
        "rereading": "The weights are being read from disk again and again",
        None: "Memory is short",
    }[ailment]
    named = _within_reach(programs, samples[-1])[:3]
    fits_alone = ram.cost.total <= min(ram.ceiling_bytes, total)
    if fits_alone and sum(program.bytes for program in named) >= total / 8 and is_short_of_memory(samples):
        listed = ", ".join(f"{program.name} ({format_bytes(program.bytes)})" for program in named)
        yield Diagnosis(
            "other_programs", f"{symptom} because other programs take the memory: close {listed}."
        )
    if ailment:
        cause = (
            f"{loaded.subject.facts.name} needs {format_bytes(ram.cost.total)} "
            f"({format_bytes(ram.cost.cache)} of it for a context of {options.n_ctx:,} tokens), "
            f"more than is to be had of the {format_bytes(total)} in all"
        )
        mlock = ", and mlock makes it worse" if options.mlock else ""
        yield Diagnosis(ailment, f"{symptom} because {cause}{mlock}.")


def _within_reach(programs: Sequence[Program], now: MemorySample) -> list[Program]:
    """Under a limit, programs outside it can be seen too. They are told by being more than is in use."""
    # macOS compresses, so there the sizes do not add up; nor has it such limits.
    ours = now.model.resident - now.model.mapped if now.model and not now.pressure else 0
    return [program for program in programs if program.bytes <= now.ram_used - ours]


def _gpu(now: MemorySample, loaded: Advice, on_gpu: bool) -> Iterator[Diagnosis]:
    if on_gpu or not now.gpus:
        return
    if not loaded.subject.hardware.gpus:
        doctor = Installation.locate().command("doctor")
        cause = f"this build of {loaded.subject.loader.name} cannot reach it (`{doctor}` says more)"
    elif loaded.asked.n_gpu_layers == 0:
        cause = "GPU layers is set to 0"
    else:
        cause = "none of the model was placed on it"
    yield Diagnosis(
        "gpu_unused", f"The {now.gpus[0].name} GPU is unused, and the CPU does all the work: {cause}."
    )


def _context(now: MemorySample) -> Iterator[Diagnosis]:
    model = now.model
    if model and model.n_ctx and model.context_tokens >= _NEARLY_FULL * model.n_ctx:
        yield Diagnosis(
            "context_full",
            f"The context is nearly full ({model.context_tokens:,} of {model.n_ctx:,} tokens), "
            "so replies may be cut short and a chat's oldest turns left out.",
        )
