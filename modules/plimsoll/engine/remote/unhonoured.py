"""Which of a reply's options a server cannot honour."""

from collections.abc import Collection

from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.structure import StructureOptions

# These work with any server, or the request is refused.
HANDLED_HERE = ("max_new_tokens", "seed", "stop", "do_sample", "logprobs", *StructureOptions.model_fields)
# Each of these does nothing unless the option beside it is on.
_SERVES = {
    **dict.fromkeys(["dynatemp_low", "dynatemp_high", "dynatemp_exponent"], "dynamic_temperature"),
    **dict.fromkeys(["dry_base", "dry_allowed_length", "dry_sequence_breakers"], "dry_multiplier"),
    **dict.fromkeys(["mirostat_tau", "mirostat_eta"], "mirostat_mode"),
    **dict.fromkeys(["length_penalty", "early_stopping"], "num_beams"),
    "smoothing_curve": "smoothing_factor",
    "xtc_threshold": "xtc_probability",
    "adaptive_decay": "adaptive_target",
    "repetition_penalty_range": "repetition_penalty",
}


def all_unhonoured(honoured: Collection[str]) -> list[str]:
    declared = SamplingOptions.declared()
    left = [name for name, option in declared.items() if option.about.has_effect and name not in HANDLED_HERE]
    return [name for name in left if name not in honoured and _SERVES.get(name, "") in ("", *honoured)]


def unhonoured(sampling: SamplingOptions, honoured: Collection[str]) -> list[str]:
    """Of those that are set."""
    declared = SamplingOptions.declared()

    def is_set(name: str) -> bool:
        return getattr(sampling, name) != declared[name].default and (
            name not in _SERVES or is_set(_SERVES[name])
        )

    return list(filter(is_set, all_unhonoured(honoured)))


def left_out(host: str, names: Collection[str]) -> str:
    return (
        f"{host} cannot honour {', '.join(names)}, so {'they were' if len(names) > 1 else 'it was'} left out."
    )
