"""The worker's one thread: load, then take commands between the scheduler's steps."""

import importlib

from plimsoll.core.importing import collecting_seldom
from plimsoll.core.work import Stage, Work
from plimsoll.loaders.heavy import LoadModel, Model
from plimsoll.processes.channel import Channel
from plimsoll.worker.disk.folder import StateFolder
from plimsoll.worker.disk.store import Store
from plimsoll.worker.disk.tier import DiskTier
from plimsoll.worker.drafting.setup import set_up_drafting
from plimsoll.worker.failures import failure_message
from plimsoll.worker.identity import identity
from plimsoll.worker.outbox import Outbox
from plimsoll.worker.pictures import measure
from plimsoll.worker.protocol import (
    Answer,
    Cancel,
    Command,
    DropCaches,
    Flush,
    Flushed,
    Flushing,
    Generate,
    Load,
    Loaded,
    LoadFailed,
    Measure,
    ReadAhead,
)
from plimsoll.worker.scheduler import Scheduler


def run(channel: Channel[Answer, Command]) -> None:
    load = channel.receive()
    assert isinstance(load, Load)
    try:
        with collecting_seldom():
            load_model: LoadModel = importlib.import_module(f"{load.package}.model").load_model
        work = Work(channel.send)
        model = load_model(load.facts, load.options, load.hardware, work)
        channel.send(Stage("Warming up"))
        outbox = Outbox(channel.send)
        scheduler = Scheduler(model, outbox.post, load.spare_tokens)
        scheduler.warm_up()
        scheduler.has_news = channel.has_message
        scheduler.drafting, report = set_up_drafting(load, model, load_model, work)
        disk = None
        if load.prompt_cache:
            store = Store(StateFolder(load.prompt_cache), identity(load.facts, model.report))
            disk = DiskTier(scheduler.cache, store, load.token_bytes, load.window)
    except Exception as error:
        channel.send(LoadFailed(failure_message(error)))
        return
    channel.send(Loaded(report))
    _serve(channel, model, scheduler, outbox, disk)


def _serve(
    channel: Channel[Answer, Command],
    model: Model,
    scheduler: Scheduler,
    outbox: Outbox,
    disk: DiskTier | None,
) -> None:
    while True:
        while scheduler.idle or channel.has_message():
            if disk and not channel.has_message():
                disk.use_idle_time(channel.has_message)
            match channel.receive():
                case Generate() as request:
                    scheduler.add(request)
                case Cancel(request_id):
                    scheduler.cancel(request_id)
                case Measure() as asked:
                    channel.send(measure(model, asked))
                case DropCaches():
                    scheduler.drop_caches()
                    if disk:
                        disk.free_memory()
                case ReadAhead(owner) if disk:
                    disk.wanted = owner
                case Flush():
                    channel.send(Flushing())
                    if disk:
                        disk.flush()
                    channel.send(Flushed())
        if disk:
            disk.pause()
        outbox.before_step(scheduler.is_reading)
        scheduler.step()
