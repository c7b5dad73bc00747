"""The state in a word, and when a model must go."""

from dataclasses import replace
from itertools import groupby

import pytest

from plimsoll.core.units import GIB, MIB
from plimsoll.memory.pressure import danger, nears_danger, state_of
from tests.support.series import LINUX, MAC, SWAPPING, as_it_grows, series, spell

NO_SWAP = replace(LINUX, swap_total=0)


def states(*spells):
    return [state for state, _ in groupby(map(state_of, as_it_grows(series(*spells))))]


def first_danger(*spells):
    found = ((len(samples), danger(samples)) for samples in as_it_grows(series(*spells)))
    return next((each for each in found if each[1]), None)


@pytest.mark.parametrize(
    ("samples", "state"),
    [
        (spell(20, LINUX, swap_used=6 * GIB), "Fine"),
        (spell(20, MAC, swap_total=6 * GIB, swap_used=6 * GIB, ram_used=15.5 * GIB), "Fine"),
        (spell(20, LINUX, swap_used=GIB, swap_in=80 * MIB), "Fine"),
        (spell(20, MAC, page_ins=900 * MIB), "Fine"),
        (spell(20, LINUX, ram_used=15.5 * GIB), "Tight"),
        (spell(20, LINUX, ram_used=9 * GIB, mapped=6.5 * GIB), "Tight"),
        (spell(20, MAC, pressure="warning"), "Tight"),
        (spell(20, LINUX, reads=400 * MIB), "Paging"),
        (spell(20, LINUX, **SWAPPING), "Swapping"),
        (spell(20, MAC, pressure="critical"), "Critical"),
        (spell(1, NO_SWAP, ram_used=15.9 * GIB), "Critical"),
    ],
)
def test_the_state(samples, state):
    assert state_of(series(samples)) == state


def test_a_burst_changes_nothing_and_swapping_in_fits_and_starts_does_not_flicker():
    assert states(spell(10, LINUX), spell(2, LINUX, **SWAPPING), spell(10, LINUX)) == ["Fine"]
    fits_and_starts = (spell(2, LINUX, **SWAPPING) + spell(3, LINUX)) * 4 + (
        spell(1, LINUX, **SWAPPING) + spell(8, LINUX)
    ) * 4
    assert states(spell(5, LINUX), fits_and_starts, spell(12, LINUX)) == ["Fine", "Swapping", "Fine"]


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(spell(60, NO_SWAP, ram_used=15.2 * GIB), id="a model that just fits"),
        pytest.param(spell(60, LINUX, **SWAPPING, stalled=0.3), id="slow but responsive"),
        pytest.param(spell(60, LINUX, ram_used=9 * GIB, reads=GIB, stalled=0.9), id="paging its own file"),
        pytest.param(spell(60, LINUX, ram_used=15.9 * GIB), id="plenty of swap left"),
        pytest.param(
            spell(60, MAC, **SWAPPING, swap_total=3 * GIB, pressure="warning"), id="a Mac's full swap"
        ),
        pytest.param((spell(2, MAC, pressure="critical") + spell(5, MAC)) * 8, id="critical for moments"),
        pytest.param(spell(60, NO_SWAP, ram_used=15.9 * GIB, resident=200 * MIB), id="unloading is no help"),
        pytest.param(spell(60, NO_SWAP, ram_used=15.9 * GIB, model=None), id="no model"),
    ],
)
def test_no_false_alarm(samples):
    assert first_danger(samples) is None


def test_the_edge_of_an_out_of_memory_kill_is_dangerous_at_once_even_while_loading():
    filling = [spell(1, NO_SWAP, loading=True, ram_used=16 * GIB - left * MIB) for left in (2000, 550, 300)]
    assert first_danger(*filling) == (3, "only 300 MiB of memory was left")
    assert [nears_danger(samples) for samples in as_it_grows(series(*filling))] == [False, True, True]


@pytest.mark.parametrize("stalled", [0.8, None])
def test_thrashing_on_linux_is_dangerous_after_fifteen_seconds(stalled):
    assert first_danger(spell(60, LINUX, **SWAPPING, stalled=stalled))[0] == 15


def test_critical_pressure_on_a_mac_is_not_held_against_the_next_worker():
    critical = spell(10, MAC, pressure="critical")
    assert first_danger(critical) == (4, "macOS reported critical memory pressure")
    assert danger(series(critical, spell(1, MAC, pressure="critical", pid=8))) is None


def test_swap_that_runs_away_is_dangerous():
    growth = [spell(1, MAC, pressure="warning", swap_out=GIB, swap_used=used * GIB) for used in range(20)]
    assert first_danger(*growth) == (10, "swap had grown by 9.0 GiB within 30 seconds")
    assert nears_danger(series(*growth[:6]))
