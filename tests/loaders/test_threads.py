import pytest

from plimsoll.loaders.llama_cpp.threads import Threads

# By the number of threads: a step's seconds, and the cores that it really got.
QUIET = {2: (0.013, 1.95), 1: (0.022, 1)}
BESIDE_A_BROWSER = {2: (0.04, 1.1), 1: (0.022, 1)}
SHORT_OF_BANDWIDTH = {2: (0.013, 1.3), 1: (0.022, 1)}


def counts(threads, computer, steps=2000):
    used = []
    for _ in range(steps):
        seconds, cores = computer[threads.count]
        used.append(threads.count)
        threads.record(seconds, seconds * cores)
    return used


def test_a_quiet_computer_keeps_every_thread():
    assert set(counts(Threads(2), QUIET)) == {2}


@pytest.mark.parametrize("computer", [BESIDE_A_BROWSER, SHORT_OF_BANDWIDTH])
def test_it_stays_near_the_faster_count(computer):
    seconds = [computer[count][0] for count in counts(Threads(2), computer)]
    assert sum(seconds) / len(seconds) < 1.05 * min(seconds)


def test_the_threads_come_back_when_the_core_is_free():
    threads = Threads(2)
    counts(threads, BESIDE_A_BROWSER, 50)
    assert threads.count == 1 and set(counts(threads, QUIET)[150:]) == {2}
