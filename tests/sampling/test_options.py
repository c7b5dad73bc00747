import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from tests.sampling.scripted import NEUTRAL, sampler_for


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("dry_sequence_breakers", r'"\n", ":", "\"", "*"', ("\n", ":", '"', "*")),
        ("dry_sequence_breakers", r'["\n", "a,b"]', ("\n", "a,b")),
        ("dry_sequence_breakers", "[]", ()),
        ("dry_sequence_breakers", "", ()),
        ("dry_sequence_breakers", ["\n"], ("\n",)),
        ("dry_sequence_breakers", ['"'], ('"',)),
        ("sampler_priority", "top_k\ntemperature, min_p\n", ("top_k", "temperature", "min_p")),
        ("sampler_priority", ["xtc", "dry", "xtc"], ("xtc", "dry")),
        ("custom_token_bans", "3,14 ,15", "3, 14, 15"),
        ("custom_token_bans", [3, 14], "3, 14"),
        ("custom_token_bans", 3, "3"),
        ("custom_token_bans", None, ""),
        ("logit_bias", '{"7": -100}', {7: -100}),
        ("logit_bias", {"7": 2.5}, {7: 2.5}),
        ("logit_bias", "", {}),
        ("top_n_sigma", -1, 0),
        ("top_k", 40.0, 40),
    ],
)
def test_each_written_form_is_read_and_survives_saving(name, written, meant):
    options = SamplingOptions().updated({name: written})
    assert getattr(options, name) == meant
    assert SamplingOptions().updated(options.given()) == options


@pytest.mark.parametrize(
    ("name", "written", "advice"),
    [
        ("dry_sequence_breakers", '"a", b', "quoted strings"),
        ("dry_sequence_breakers", '"a", 1', "quoted strings"),
        ("sampler_priority", "top_q", "no sampler top_q"),
        ("custom_token_bans", "3, the", "token ids"),
        ("custom_token_bans", "-3", "token ids"),
        ("logit_bias", "7: 1", "JSON"),
        ("logit_bias", {"the": 1}, "integer"),
        ("logit_bias", {"7": float("nan")}, "100|finite"),
        ("num_beams", 0, "1"),
    ],
)
def test_a_bad_value_names_the_option_and_what_it_takes(name, written, advice):
    with pytest.raises(PlimsollError, match=f"{name} cannot be .*: .*({advice})"):
        SamplingOptions().updated({name: written})


def test_older_names_for_beams():
    assert [SamplingOptions().updated({name: "5"}).num_beams for name in ("beam-size", "beams")] == [5, 5]


def test_only_temperature_and_top_p_are_on_by_default():
    defaults = SamplingOptions().model_dump(mode="json")
    assert [name for name, _ in sampler_for(10, **defaults).chain] == ["temperature", "top_p"]
    assert not sampler_for(10, **NEUTRAL.given()).chain
