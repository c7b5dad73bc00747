import os
import signal
from concurrent.futures import ThreadPoolExecutor

from plimsoll.core.prompt import Prompt
from plimsoll.loaders.sight import is_cell
from tests.support.pictures import noise
from tests.support.waiting import wait_for


def test_a_count_outlives_the_worker_that_was_asked_and_then_needs_none(app, tiny, smolvlm_folder):
    backend = app.models.load(str(tiny.gguf_with_projector(tiny.seeing("qwen2_vl", smolvlm_folder))))
    backend.wait_until_ready()

    def count(picture):
        return sum(map(is_cell, backend.encode(Prompt(f"{picture.mark}What?", pictures=(picture,)))))

    os.kill(pid := backend.status().pid, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as meanwhile:
        counted = meanwhile.submit(count, noise(1))
        wait_for(lambda: backend._link._measuring)
        os.kill(pid, signal.SIGKILL)
        assert counted.result() == 12
    backend.rest("It is idle.")
    wait_for(lambda: backend.status().state == "resting")
    assert count(noise(2)) == 12 and backend.status().state == "resting"
