"""Options that apply to one reply, and mean the same on every loader."""

from typing import Annotated

from pydantic import Field

from plimsoll.options.declare import About, Options
from plimsoll.options.distribution import DistributionOptions, advanced
from plimsoll.options.penalties import PenaltyOptions
from plimsoll.options.structure import StructureOptions


class _UsualOptions(Options):
    max_new_tokens: Annotated[
        int | None,
        Field(ge=1),
        About(
            "Reply length",
            "The most tokens in a reply. Automatic (or 0) lasts until the model ends or the context is full.",
            aliases=("max_tokens",),
            spellings={0: None},
            slider=(1, 8192, 1),
        ),
    ] = None
    temperature: Annotated[
        float,
        Field(ge=0, le=100),
        About(
            "Temperature", "Higher is more varied; 0 always takes the likeliest token.", slider=(0, 2, 0.05)
        ),
    ] = 0.7
    top_p: Annotated[
        float,
        Field(ge=0, le=1),
        About(
            "Top-p",
            "Keep the likeliest tokens that add up to this probability; 1 is off.",
            slider=(0, 1, 0.01),
        ),
    ] = 0.95
    top_k: Annotated[
        int,
        Field(ge=0),
        About(
            "Top-k",
            "Keep this many of the likeliest tokens; 0 is off.",
            spellings={-1: 0},
            slider=(0, 200, 1),
        ),
    ] = 0
    min_p: Annotated[
        float,
        Field(ge=0, le=1),
        About("Min-p", "Drop tokens less likely than this share of the best; 0 is off.", slider=(0, 1, 0.01)),
    ] = 0.0
    seed: Annotated[
        int | None,
        Field(ge=0, lt=2**64),
        About(
            "Seed",
            "The same seed gives the same reply. Automatic (or -1) draws a new one.",
            spellings={-1: None},
        ),
    ] = None
    stop: Annotated[
        tuple[str, ...],
        About("Stop strings", "The reply ends before the first of these.", aliases=("stopping_strings",)),
    ] = ()
    do_sample: Annotated[
        bool,
        About("Sample", "Off always takes the likeliest token, as temperature 0 does.", advanced=True),
    ] = True
    ban_eos_token: Annotated[
        bool,
        About("Never end", "Forbid the model's end tokens, so that it writes to the limit.", advanced=True),
    ] = False


# Options are listed from the last base to the first, and then this class's own.
class SamplingOptions(StructureOptions, DistributionOptions, PenaltyOptions, _UsualOptions):
    min_length: Annotated[
        int,
        Field(ge=0),
        advanced(
            "Least reply length",
            "Forbid the model's end tokens until the reply has this many tokens.",
            (0, 2048, 1),
            "min_new_tokens",
            "min_tokens",
        ),
    ] = 0
    num_beams: Annotated[
        int,
        Field(ge=1, le=256),
        advanced(
            "Beams",
            "Follow this many replies at once and keep the likeliest, as suits translation; 1 is off.",
            (1, 8, 1),
            "beam_size",
            "beams",
        ),
    ] = 1
    length_penalty: Annotated[
        float,
        Field(ge=-10, le=10),
        advanced(
            "Length penalty",
            "A beam's log-probability is divided by its length to this power. Higher favours longer replies.",
            (-5, 5, 0.1),
        ),
    ] = 1.0
    early_stopping: Annotated[
        bool,
        advanced("Early stopping", "End a beam search as soon as it has as many whole replies as beams."),
    ] = False
    logprobs: Annotated[
        int | None,
        Field(ge=0, le=100),
        advanced(
            "Log-probabilities",
            "Report each token's log-probability, with this many alternatives. Automatic reports none.",
        ),
    ] = None
    skip_special_tokens: Annotated[
        bool,
        advanced("Hide control tokens", "Off writes control tokens, such as <|im_start|>, into the reply."),
    ] = True

    @property
    def greedy(self) -> bool:
        return not self.do_sample or self.temperature == 0
