"""Which values of an option are worth a trial. Pure, so that any computer can be tested anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.core.wording import value_in_words
from plimsoll.memory.plan import Plan, Subject, make_plan
from plimsoll.options.load import LoadOptions

Value = int | bool | str | None

# In the order of trying: where the layers run decides what the others are worth.
TUNED_OPTIONS = ("n_gpu_layers", "flash_attention", "attn_implementation", "threads", "n_batch")
_CPU_BATCHES = (32, 128, 512, 2048)
_GPU_BATCHES = (128, 512, 1024, 2048)
_AS_MUCH_MEMORY = 1.02
_TOO_BIG = "Not tried: it would not fit in memory."


@dataclass(frozen=True)
class Candidate:
    value: Value  # None where automatic gives the same, so that it goes on following the computer
    label: str
    is_present: bool = False
    obstacle: str = ""  # why it is not to be tried


def candidates(subject: Subject, options: LoadOptions, name: str, prompt_tokens: int) -> list[Candidate]:
    """In the order to plot them, the present value among them. Empty where there is nothing to choose."""
    if name not in subject.loader.option_names:
        return []
    present = make_plan(subject, options)
    found = {_effect(present, name): Candidate(getattr(options, name), _label(present, name), True)}
    for value in _values(subject, options, present, name, prompt_tokens):
        plan = make_plan(subject, options.updated({name: value}))
        candidate = Candidate(value, _label(plan, name), obstacle=_obstacle(plan, present, name))
        found.setdefault(_effect(plan, name), candidate)
    in_order = sorted(found, key=lambda effect: (effect is not None, effect))
    return [found[effect] for effect in in_order] if len(found) > 1 else []


def _values(
    subject: Subject, options: LoadOptions, present: Plan, name: str, prompt_tokens: int
) -> Sequence[Value]:
    match name:
        case "n_gpu_layers" if subject.hardware.gpus:
            if not subject.loader.counts_gpu_layers:
                return None, 0
            most = make_plan(subject, options.updated({name: None})).gpu_layers
            return None, most * 3 // 4, most // 2, 0
        case "flash_attention" if subject.shape.cache_values:
            return True, False
        case "attn_implementation" if present.gpu_layers and subject.hardware.gpus[0].kind == "cuda":
            return "sdpa", "flash_attention_2"
        case "threads":
            cores = subject.hardware.usable_cores
            all_on_gpu = present.gpu_layers and not present.spills
            fewer = [cores // 2] if all_on_gpu else [cores - 1, cores * 3 // 4, cores // 2]
            return [None, *filter(None, fewer)]
        case "n_batch":
            return _batches(present, prompt_tokens)
    return ()


def _batches(present: Plan, prompt_tokens: int) -> list[int]:
    """All that hold the whole prompt would run it alike, so one of them is enough."""
    sizes = _GPU_BATCHES if present.gpu_layers else _CPU_BATCHES
    smaller = [size for size in sizes if size < prompt_tokens]
    whole = sizes[len(smaller) :][:1] if present.options.n_batch < prompt_tokens else ()
    return [size for size in (*smaller, *whole) if size >= present.options.n_seq]


def _effect(plan: Plan, name: str) -> Value:
    return plan.gpu_layers if name == "n_gpu_layers" else getattr(plan.options, name)


def _label(plan: Plan, name: str) -> str:
    return value_in_words(_effect(plan, name))


def _obstacle(plan: Plan, present: Plan, name: str) -> str:
    options = plan.options
    turns_it_off = options.flash_attention is False and present.options.flash_attention is not False
    if turns_it_off and options.cache_type != "f16":
        return f"Not tried: a {options.cache_type} cache needs flash attention."
    if name != "n_batch" and options.n_batch < present.options.n_batch:
        return _TOO_BIG  # but for a smaller batch, and a trial changes one thing
    # A tight fit that the user has accepted may still be tuned, in the memory that it takes now.
    takes_no_more = len(plan.pools) == len(present.pools) and all(
        pool.verdict == "fits" or pool.cost.total <= now.cost.total * _AS_MUCH_MEMORY
        for pool, now in zip(plan.pools, present.pools, strict=True)
    )
    return "" if plan.verdict == "fits" or takes_no_more else _TOO_BIG
