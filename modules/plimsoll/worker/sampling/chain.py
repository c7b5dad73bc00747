"""Which samplers the options turn on, and in what order."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from plimsoll.loaders.heavy import END_OF_SOURCE, Model
from plimsoll.options.distribution import SamplerName
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling import cutoffs, penalties, temperature
from plimsoll.worker.sampling.feedback import AdaptiveP, Mirostat
from plimsoll.worker.sampling.history import Counts
from plimsoll.worker.sampling.randomness import Sometimes
from plimsoll.worker.sampling.stage import Stage

Link = tuple[SamplerName, Stage]

PENALTIES: frozenset[SamplerName] = frozenset(
    {
        "repetition_penalty",
        "presence_penalty",
        "frequency_penalty",
        "dry",
        "encoder_repetition_penalty",
        "no_repeat_ngram",
    }
)
_TEMPERATURES = ("temperature", "dynamic_temperature", "quadratic_sampling")


def build_chain(options: SamplingOptions, seed: int, opening: Sequence[int], model: Model) -> list[Link]:
    links = list(_penalties(options, opening, model))
    if not options.greedy:
        links += [*_temperatures(options), *_cutoffs(options), *_steering(options, seed, model)]
    priority = options.sampler_priority

    def place(link: Link) -> tuple[bool, int]:
        name = link[0]
        rank = priority.index(name) if name in priority else -1
        return options.temperature_last and name in _TEMPERATURES, rank

    return sorted(links, key=place)


def _penalties(options: SamplingOptions, opening: Sequence[int], model: Model) -> Iterator[Link]:
    source = history = opening
    if END_OF_SOURCE in opening:
        split = opening.index(END_OF_SOURCE)
        source, history = opening[:split], opening[split + 1 :]
    seen = partial(Counts.of, history, options.repetition_penalty_range)
    if (factor := options.repetition_penalty) != 1:
        yield "repetition_penalty", penalties.ByCounts(penalties.repetition, factor, seen())
    if amount := options.presence_penalty:
        yield "presence_penalty", penalties.ByCounts(penalties.presence, amount, seen())
    if amount := options.frequency_penalty:
        yield "frequency_penalty", penalties.ByCounts(penalties.frequency, amount, seen())
    if options.dry_multiplier:
        yield "dry", penalties.Dry.of(options, history, model.tokenizer.piece)
    if (factor := options.encoder_repetition_penalty) != 1:
        tokens = np.unique(np.array(source, dtype=np.intp))
        yield "encoder_repetition_penalty", partial(penalties.scale_down, tokens=tokens, factor=1 / factor)
    if options.no_repeat_ngram_size == 1:
        yield "no_repeat_ngram", penalties.ByCounts(penalties.presence, np.inf, Counts.of(history, 0))
    elif options.no_repeat_ngram_size:
        yield "no_repeat_ngram", penalties.NoRepeatedNgram.of(options.no_repeat_ngram_size, history)


def _temperatures(options: SamplingOptions) -> Iterator[Link]:
    if options.dynamic_temperature:
        low, high, exponent = options.dynatemp_low, options.dynatemp_high, options.dynatemp_exponent
        dynamic = partial(temperature.dynamic_temperature, low=low, high=high, exponent=exponent)
        yield "dynamic_temperature", dynamic
    elif options.temperature != 1:
        yield "temperature", partial(temperature.temperature, degrees=options.temperature)
    if factor := options.smoothing_factor:
        yield (
            "quadratic_sampling",
            partial(temperature.quadratic, factor=factor, curve=options.smoothing_curve),
        )


def _cutoffs(options: SamplingOptions) -> Iterator[Link]:
    if options.top_n_sigma:
        yield "top_n_sigma", partial(cutoffs.top_n_sigma, deviations=options.top_n_sigma)
    if options.top_k:
        yield "top_k", partial(cutoffs.top_k, count=options.top_k)
    if options.top_p < 1:
        yield "top_p", partial(cutoffs.top_p, mass=options.top_p)
    if options.typical_p < 1:
        yield "typical_p", partial(cutoffs.typical_p, mass=options.typical_p)
    if options.epsilon_cutoff:
        yield "epsilon_cutoff", partial(cutoffs.epsilon_cutoff, cutoff=options.epsilon_cutoff)
    if options.eta_cutoff:
        yield "eta_cutoff", partial(cutoffs.eta_cutoff, cutoff=options.eta_cutoff)
    if options.tfs < 1:
        yield "tfs", partial(cutoffs.tail_free, share=options.tfs)
    if options.top_a:
        yield "top_a", partial(cutoffs.top_a, factor=options.top_a)
    if options.min_p:
        yield "min_p", partial(cutoffs.min_p, share=options.min_p)


def _steering(options: SamplingOptions, seed: int, model: Model) -> Iterator[Link]:
    if target := options.adaptive_target:
        yield "adaptive_p", AdaptiveP(target, options.adaptive_decay, average=target)
    if version := options.mirostat_mode:
        tau = options.mirostat_tau
        yield "mirostat", Mirostat(version, tau, options.mirostat_eta, model.vocabulary_size, limit=2 * tau)
    if options.xtc_probability:
        exclude = partial(cutoffs.exclude_top_choices, threshold=options.xtc_threshold)
        yield "xtc", Sometimes(exclude, options.xtc_probability, seed)
