"""The less usual samplers that reshape or cut the distribution, and the order of all samplers."""

import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from plimsoll.options.declare import About, Options

SamplerName = Literal[
    "repetition_penalty",
    "presence_penalty",
    "frequency_penalty",
    "dry",
    "top_n_sigma",
    "temperature",
    "dynamic_temperature",
    "quadratic_sampling",
    "top_k",
    "top_p",
    "typical_p",
    "epsilon_cutoff",
    "eta_cutoff",
    "tfs",
    "top_a",
    "min_p",
    "adaptive_p",
    "mirostat",
    "xtc",
    "encoder_repetition_penalty",
    "no_repeat_ngram",
]
SAMPLER_NAMES: tuple[SamplerName, ...] = get_args(SamplerName)


def advanced(label: str, text: str, slider: tuple[float, float, float] | None = None, *aliases: str) -> About:
    return About(label, text, aliases=aliases, slider=slider, advanced=True)


def _sampler_names(items: tuple[str, ...]) -> tuple[str, ...]:
    """Presets hold them in one string, split by lines or commas."""
    names = re.findall(r"[^\s,]+", ",".join(items))
    if unknown := [name for name in names if name not in SAMPLER_NAMES]:
        raise ValueError(f"there is no sampler {unknown[0]}. The names are {', '.join(SAMPLER_NAMES)}")
    return tuple(dict.fromkeys(names))


_Share = Annotated[float, Field(ge=0, le=1)]
_Temperature = Annotated[float, Field(ge=0, le=100)]
_TenThousandths = Annotated[float, Field(ge=0, le=10_000)]
_ZERO_TO_ONE = (0, 1, 0.01)


class DistributionOptions(Options):
    typical_p: Annotated[
        _Share,
        advanced(
            "Typical-p",
            "Keep the tokens whose surprise is nearest to the expected, up to this probability; 1 is off.",
            _ZERO_TO_ONE,
        ),
    ] = 1.0
    top_n_sigma: Annotated[
        float,
        Field(ge=0, le=100),
        About(
            "Top-n-sigma",
            "Keep the logits within this many standard deviations of the best; 0 is off.",
            spellings={-1: 0},
            slider=(0, 5, 0.05),
            advanced=True,
        ),
    ] = 0.0
    tfs: Annotated[
        _Share,
        advanced("Tail-free", "Cut the tail where the sorted probabilities flatten; 1 is off.", _ZERO_TO_ONE),
    ] = 1.0
    top_a: Annotated[
        _Share,
        advanced(
            "Top-a",
            "Drop tokens below this times the square of the best probability; 0 is off.",
            _ZERO_TO_ONE,
        ),
    ] = 0.0
    epsilon_cutoff: Annotated[
        _TenThousandths,
        advanced(
            "Epsilon cutoff", "Drop tokens below this probability, in units of 0.0001; 0 is off.", (0, 9, 0.1)
        ),
    ] = 0.0
    eta_cutoff: Annotated[
        _TenThousandths,
        advanced(
            "Eta cutoff",
            "A probability floor that sinks when the model is unsure, in units of 0.0001; 0 is off.",
            (0, 20, 0.1),
        ),
    ] = 0.0
    dynamic_temperature: Annotated[
        bool,
        advanced(
            "Dynamic temperature", "Replace the temperature by one that rises when the model is unsure."
        ),
    ] = False
    dynatemp_low: Annotated[
        _Temperature, advanced("Dynamic temperature: low", "When one token is certain.", (0, 5, 0.05))
    ] = 1.0
    dynatemp_high: Annotated[
        _Temperature, advanced("Dynamic temperature: high", "When all are equally likely.", (0, 5, 0.05))
    ] = 1.0
    dynatemp_exponent: Annotated[
        float,
        Field(ge=0, le=100),
        advanced("Dynamic temperature: exponent", "Above 1 stays near the low end for longer.", (0, 5, 0.05)),
    ] = 1.0
    smoothing_factor: Annotated[
        float,
        Field(ge=0, le=100),
        advanced(
            "Smoothing factor",
            "Quadratic sampling: evens out the best tokens and pushes the rest away; 0 is off.",
            (0, 10, 0.01),
        ),
    ] = 0.0
    smoothing_curve: Annotated[
        float,
        Field(ge=1, le=10),
        advanced("Smoothing curve", "Above 1 makes the smoothing cubic, which drops faster.", (1, 10, 0.01)),
    ] = 1.0
    xtc_probability: Annotated[
        _Share,
        advanced(
            "XTC probability",
            "The chance of dropping every token above the XTC threshold but the least likely; 0 is off.",
            _ZERO_TO_ONE,
        ),
    ] = 0.0
    xtc_threshold: Annotated[
        _Share, advanced("XTC threshold", "The probability from which XTC drops a token.", (0, 0.5, 0.01))
    ] = 0.1
    adaptive_target: Annotated[
        _Share,
        About(
            "Adaptive-p target",
            "Favour tokens of about this probability; 0 is off. Use it with min-p.",
            spellings={-1: 0, -0.01: 0},  # llama.cpp's and SillyTavern's ways to say off
            slider=_ZERO_TO_ONE,
            advanced=True,
        ),
    ] = 0.0
    adaptive_decay: Annotated[
        float,
        Field(ge=0, le=0.99),
        advanced("Adaptive-p decay", "Higher makes adaptive-p remember more tokens.", (0, 0.99, 0.01)),
    ] = 0.9
    mirostat_mode: Annotated[
        int,
        Field(ge=0, le=2),
        advanced("Mirostat", "Version 1 or 2 keeps the text's surprise at a target; 0 is off.", (0, 2, 1)),
    ] = 0
    mirostat_tau: Annotated[
        float, Field(ge=0, le=100), advanced("Mirostat tau", "The target surprise, in bits.", (0, 10, 0.1))
    ] = 5.0
    mirostat_eta: Annotated[
        _Share, advanced("Mirostat eta", "How fast Mirostat corrects itself.", _ZERO_TO_ONE)
    ] = 0.1
    temperature_last: Annotated[
        bool,
        advanced("Temperature last", "Apply temperature and smoothing after the other samplers."),
    ] = False
    sampler_priority: Annotated[
        tuple[str, ...],
        AfterValidator(_sampler_names),
        advanced("Sampler order", "The order of the samplers. One that is on and not listed runs first."),
    ] = SAMPLER_NAMES
    penalty_alpha: Annotated[
        float,
        Field(ge=0),
        About(
            "Penalty alpha",
            "Accepted for other programs' presets; contrastive search is not done.",
            has_effect=False,
        ),
    ] = 0.0
    guidance_scale: Annotated[
        float,
        About(
            "Guidance scale", "Accepted for other programs' presets; guidance is not done.", has_effect=False
        ),
    ] = 1.0
