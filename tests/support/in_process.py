"""A loader and the scheduler in the test's own process, where each step can be driven."""

import importlib
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from plimsoll.core.events import Done, Failed, Text
from plimsoll.core.reply_form import ReplyForm
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.light import settle_common
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.hardware import read_hardware
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.protocol import Generate
from plimsoll.worker.scheduler import Scheduler


def load_model(loader_name, facts, **options):
    loader, hardware = all_loaders()[loader_name], read_hardware()
    settled, _ = settle_common(loader, facts, LoadOptions(threads=1).updated(options), hardware)
    return importlib.import_module(f"{loader.package}.model").load_model(facts, settled, hardware, Work())


@dataclass
class Reply:
    events: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(event.text for event in self.events if isinstance(event, Text))

    @property
    def ended(self):
        return bool(self.events) and isinstance(self.events[-1], Done | Failed)

    @property
    def done(self):
        assert isinstance(self.events[-1], Done), self.events[-1]
        return self.events[-1]

    @property
    def failure(self):
        assert isinstance(self.events[-1], Failed), self.events[-1]
        return self.events[-1].message

    @property
    def tokens(self):
        return list(self.done.token_ids)


class Runner:
    """Starts with empty caches. Sampling is greedy unless a temperature is given."""

    def __init__(self, model, drafting=None, spare_tokens=None):
        for seq in range(model.report.options.n_seq):
            model.drop(seq)
        self.model = model
        self._replies = defaultdict(Reply)
        self._ids = itertools.count()
        self.scheduler = Scheduler(
            model, lambda request_id, event: self._replies[request_id].events.append(event), spare_tokens
        )
        self.scheduler.drafting = drafting

    def add(self, prompt, seed=0, form=None, survey=None, owner=None, processors=(), pictures=(), **sampling):
        request_id = next(self._ids)
        options = SamplingOptions(temperature=0).updated(sampling)
        form = form or ReplyForm()
        self.scheduler.add(
            Generate(
                request_id, tuple(prompt), options, seed, form, survey, owner, tuple(processors), pictures
            )
        )
        return self._replies[request_id]

    def cancel(self, reply):
        self.scheduler.cancel(next(key for key, known in self._replies.items() if known is reply))

    def step(self, count=1):
        for _ in range(count):
            if not self.scheduler.idle:
                self.scheduler.step()

    def finish(self):
        self.step(20_000)
        assert self.scheduler.idle

    def run(self, prompt, **sampling):
        reply = self.add(prompt, **sampling)
        self.finish()
        return reply


def read_then_write(model, prompts):
    for seq in range(len(prompts)):
        model.drop(seq)
    model.forward([Step(seq, prompt[:-1], False) for seq, prompt in enumerate(prompts)])
    steps = [Step(seq, prompt[-1:], True) for seq, prompt in enumerate(prompts)]
    return [logits.all() for logits in model.forward(steps)]
