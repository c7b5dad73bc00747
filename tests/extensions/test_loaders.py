"""Loaders that extensions add, on a tiny NumPy model whose every logit depends on all the tokens before."""

import json
import random
import re
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest

from plimsoll.app import Runtime
from plimsoll.cli.commands import doctor
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, Text
from plimsoll.core.folders import Folders
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Work
from plimsoll.engine.job import Request
from plimsoll.loaders.heavy import Step
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.loader.model import load_model
from tests.conftest import CACHE
from tests.support.extensions import write_extension
from tests.support.server import plimsoll, serve

EXTENSION = """
    def needs(path):
        if path.name.startswith("buggy"):
            return 1 / 0
        if path.name.startswith("old"):
            raise Problem("It is of version 1. Export it again.")
        if path.suffix in (".npz", ".gguf") and not path.name.startswith("other"):
            return Needs(memory=5_000_000, per_token=1000, context=512)

    @hook
    def loaders():
        return [Loader("tiny", needs, "tiny:vocabulary", "tiny:model", [".npz"], {"scale": 4})]
"""
TINY = """
    import os, re
    import numpy as np
    from plimsoll.extension import Problem, Vocabulary

    PIECES = [bytes([byte]) for byte in range(256)] + [b"<s>", b"<|end|>"]
    TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}assistant: "

    def encode(text):
        if "tokenizer bug" in text:
            return [999]
        parts = re.split(rb"(<s>|<\\|end\\|>)", text.encode())
        return [t for p in parts for t in ([PIECES.index(p)] if p in PIECES[256:] else p)]

    def vocabulary(settings, path):
        return Vocabulary(PIECES, encode, end_ids=[257], start_id=256, chat_template=TEMPLATE)

    def model(settings, path, options):
        if path.name.startswith("cut"):
            raise Problem("Its weights are cut off.")
        weights = np.load(path)
        rows, output = weights["rows"], weights["output"]

        def predict(tokens, start, cache):
            assert 0 < len(tokens) - start <= options["n_batch"]
            if tokens[-3:] == tuple(b"bug"):
                return 1 / 0
            if tokens[-6:] == tuple(b"cancel"):
                raise __import__("asyncio").CancelledError
            if tokens[-5:] == tuple(b"crash"):
                os.abort()
            if tokens[-6:] == tuple(b"refuse"):
                raise Problem("Not that.")
            states = cache.setdefault("states", [np.zeros(16)])
            del states[start + 1 :]
            for token in tokens[start:]:
                states.append(np.tanh(np.roll(states[-1], 1) + rows[token]))
            return settings["scale"] * states[-1] @ output

        return predict
"""
_RANDOM = np.random.default_rng(0)
ROWS, OUTPUT = _RANDOM.normal(size=(258, 16)) / 3, _RANDOM.normal(size=(16, 264))  # padded
OUTPUT[:, :97] = OUTPUT[:, 123:258] = 0  # so that it writes small letters


def logits_after(tokens):
    state = np.zeros(16)
    for token in tokens:
        state = np.tanh(np.roll(state, 1) + ROWS[token])
    return (4 * state @ OUTPUT)[:258]


def greedy(tokens, count=12):
    reply = []
    for _ in range(count):
        reply.append(int(logits_after([*tokens, *reply]).argmax()))
    return bytes(reply).decode()


def furnish(data):
    write_extension(data, "numpy", EXTENSION, tiny=TINY)
    (data / "models").mkdir()
    for name in ("letters", "other", "old", "cut"):
        np.savez(data / "models" / f"{name}.npz", rows=ROWS, output=OUTPUT)
    return data


@pytest.fixture
def runtime(folders):
    furnish(folders.data)
    with closing(Runtime(folders)) as runtime:
        runtime.start_extensions(["numpy"])
        yield runtime


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with closing(Runtime(Folders(data=furnish(tmp_path_factory.mktemp("data")), cache=CACHE))) as runtime:
        runtime.start_extensions(["numpy"])
        yield runtime.models.load("letters.npz", LoadOptions(n_batch=16))


def submit(backend, prompt, **options):
    sampling = SamplingOptions().updated({"temperature": 0, "max_new_tokens": 12} | options)
    return backend.submit(Request(Prompt(prompt), sampling))


def text_of(job):
    *events, last = job
    assert isinstance(last, Done), last
    return "".join(event.text for event in events if isinstance(event, Text))


def failure_of(job):
    *_, last = job
    assert isinstance(last, Failed), last
    return last.message


def test_replies_alone_and_together_are_the_models_own(backend):
    model = backend.wait_until_ready()
    assert (model.loader, model.n_ctx) == ("tiny", 512)
    prompts = [f"A start that several prompts share, and then {ending}" for ending in ("one", "two", "é")]
    jobs = [submit(backend, prompt) for prompt in prompts * 2]
    assert list(map(text_of, jobs)) == [greedy([256, *prompt.encode()]) for prompt in prompts * 2]
    assert backend.decode(backend.encode(Prompt("é<|end|>"))) == "<s>é<|end|>"


def test_samplers_stop_strings_grammars_and_beams_work_on_it(backend):
    whole = greedy([256, *b"Hello"])
    assert text_of(submit(backend, "Hello", stop=[whole[5:8]])) == whole.partition(whole[5:8])[0]
    seeded = [text_of(submit(backend, "Hello", temperature=5, top_k=9, seed=seed)) for seed in (1, 1, 2)]
    assert seeded[0] == seeded[1] != seeded[2]
    assert re.fullmatch(r"\d{3}-[A-Z]", text_of(submit(backend, "Hello", regex=r"[0-9]{3}-[A-Z]")))

    def likelihood(reply):
        rows = [logits_after([256, *b"Hello", *reply[:at].encode()]) for at in range(len(reply))]
        return sum(
            row[ord(letter)] - np.logaddexp.reduce(row) for row, letter in zip(rows, reply, strict=True)
        )

    assert likelihood(text_of(submit(backend, "Hello", num_beams=4))) >= likelihood(whole) - 1e-4


def test_any_order_of_steps_rewinds_and_forks_gives_the_right_logits_within_the_plan(runtime, monkeypatch):
    for name, value in runtime.loaders.named("tiny").environment.items():
        monkeypatch.setenv(name, value)
    options = LoadOptions(n_ctx=48, n_batch=8, n_seq=3, threads=1)
    model = load_model(runtime.catalog.find("letters.npz"), options, runtime.hardware, Work())
    chance, held = random.Random(0), [[], [], []]
    for _ in range(600):
        seq, other = chance.sample(range(3), 2)
        room = 48 - sum(map(len, held))
        match chance.choice(["step", "step", "step", "rewind", "fork"]):
            case "step" if room:
                held[seq] += (tokens := chance.choices(range(32), k=chance.randint(1, min(8, room))))
                [logits] = model.forward([Step(seq, tokens, True)])
                assert logits.all() == pytest.approx(logits_after(held[seq]), abs=1e-4)
                assert sum(len(each.cache.get("states", "0")) - 1 for each in model._sequences) <= 48
            case "rewind" if len(held[seq]) > 1:
                del held[seq][chance.randrange(1, len(held[seq])) :]
                assert model.rewind(seq, len(held[seq]))
            case "fork" if len(held[other]) <= room:
                model.drop(seq)
                model.fork(other, seq)
                held[seq] = held[other].copy()


def test_its_files_are_listed_while_it_is_on_and_our_own_keep_their_loader(runtime, smollm_gguf):
    def listed():
        return {facts.name: facts.problem for facts in runtime.catalog.list() if facts.name.endswith(".npz")}

    assert listed() == {
        "cut.npz": None,
        "letters.npz": None,
        "old.npz": "It is of version 1. Export it again.",
    }
    gguf = runtime.catalog.find(str(smollm_gguf))
    assert runtime.loaders.choose(gguf, None).loader == "llama.cpp"
    assert runtime.planner.glance(gguf, LoadOptions(loader="tiny")).cost.weights == 5_000_000
    with pytest.raises(PlimsollError, match="cannot be converted"):
        runtime.catalog.convert("letters.npz", None, None, Work())
    runtime.extensions.switch("numpy", False)
    assert listed() == {}
    assert "switch that extension on" in runtime.catalog.find("letters.npz").problem
    assert list(runtime.loaders.by_name) == ["llama.cpp", "transformers", "mlx"]


def test_a_problem_or_a_crash_is_only_an_error_and_switching_off_unloads(runtime):
    with pytest.raises(PlimsollError, match=r"^Its weights are cut off\.$"):
        runtime.models.load("cut.npz").wait_until_ready()
    backend = runtime.models.load("letters.npz")
    assert failure_of(submit(backend, "refuse")) == "Not that."
    assert "SIGABRT" in failure_of(submit(backend, "crash"))
    assert text_of(submit(backend, "Hi")) == greedy([256, *b"Hi"])
    pid = backend.status().pid
    runtime.extensions.switch("numpy", False)
    assert not psutil.pid_exists(pid)
    assert runtime.engine.workers() == []
    assert "the extension numpy was switched off" in failure_of(submit(backend, "Hi"))


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("a bug", r"ZeroDivisionError.*tiny.py, line \d+"),
        ("cancel", "CancelledError"),
        ("tokenizer bug", "no token 999"),
    ],
)
def test_a_fault_in_its_code_switches_it_off(runtime, prompt, words):
    message = failure_of(submit(runtime.models.load("letters.npz"), prompt))
    assert re.match(f"The extension numpy failed in its loader tiny and was switched off.*{words}", message)
    assert runtime.extensions.named("numpy").problem == message
    assert runtime.engine.workers() == []


def test_a_fault_while_loading_stays_on_show(runtime, folders):
    write_extension(
        folders.data, "numpy", EXTENSION, tiny=TINY.replace("np.load(path)", "__import__('absent')")
    )
    with pytest.raises(PlimsollError, match=r"extension numpy failed.*No module named 'absent'.*pip install"):
        runtime.models.load("letters.npz").wait_until_ready()
    assert [status.error for status in runtime.engine.statuses()] == [
        runtime.extensions.named("numpy").problem
    ]


def test_a_fault_in_needs_leaves_the_list_whole(runtime, folders, smollm_gguf):
    (folders.models / "buggy.npz").write_bytes(b"x")
    (folders.models / "ours.gguf").symlink_to(smollm_gguf)
    assert "ours.gguf" in [facts.name for facts in runtime.catalog.list() if not facts.problem]
    assert "ZeroDivisionError" in runtime.extensions.named("numpy").problem


@pytest.mark.parametrize(
    ("name", "words"),
    [("hf", "has a meaning"), ("mlx", "has a meaning"), ("My Own", "small letters"), ("tiny", "too")],
)
def test_a_name_that_cannot_be_told_apart_is_refused(runtime, folders, name, words):
    write_extension(folders.data, "second", EXTENSION.replace('"tiny",', f'"{name}",'))
    runtime.start_extensions(["second"])
    assert [loader.owner.name for loader in runtime.loaders.offered()] == ["numpy"]
    assert words in runtime.extensions.named("second").problem


def test_a_saved_loader_that_has_gone_spoils_only_that_load(folders, smollm_gguf):
    folders.data.mkdir()
    folders.settings.write_text(json.dumps({"models": {str(smollm_gguf): {"loader": "tiny"}}}))
    with closing(Runtime(folders)) as runtime:
        assert runtime.settings.problem is None
        with pytest.raises(PlimsollError, match=r"There is no loader tiny\. If it is an extension's, switch"):
            runtime.models.load(str(smollm_gguf)).wait_until_ready()


def test_the_commands_know_it(tmp_path):
    def run(*words):
        return plimsoll(*words, "--extensions", "numpy", data_dir=tmp_path)

    furnish(tmp_path)
    plan = json.loads(
        run("plan", "--model", "letters.npz", "--loader", "TINY", "--n-ctx", 256, "--json").stdout
    )
    assert (plan["weights_bytes"], plan["cache_bytes"], plan["rough"]) == (5_000_000, 256_000, False)
    mistyped = run("plan", "--model", "letters.npz", "--loader", "tinny")
    assert mistyped.returncode == 1
    assert mistyped.stderr.startswith("There is no loader tinny. Did you mean tiny?")
    compared = run("compare", "--model", "letters.npz", "--loaders", "tiny,tiny", "--prompt", "Hi", "--json")
    assert json.loads(compared.stdout)["sides"][1]["text"] == greedy([256, *b"Hi"], 32)


def test_doctor_adds_its_loader_and_what_it_lacks(folders):
    furnish(folders.data)
    (folders.extensions / "numpy" / "requirements.txt").write_text("numpy\nplimsoll-test-absent\n")
    report = {"loaders": []}
    doctor._add_extensions(report, ["numpy", "nope"], folders)  # the whole command probes every library
    [loader] = report["loaders"]
    assert (loader["name"], loader["usable"], loader["reason"]) == ("tiny", True, "From the extension numpy.")
    assert loader["notice"].startswith("It needs plimsoll-test-absent,")
    assert [bool(each["problem"]) for each in report["extensions"]] == [False, True]


def test_the_api_chats_on_it(tmp_path):
    flags = ["--extensions", "numpy", "--loader", "tiny", "--model", "letters.npz", "--api", "--api-port", 0]
    with serve(*flags, "--nowebui", data_dir=furnish(tmp_path)) as server:
        body = {"messages": [{"role": "user", "content": "Hi<|end|>"}], "temperature": 0, "max_tokens": 12}
        answer = httpx.post(
            f"{server.api_url}/v1/chat/completions", json=body, trust_env=False, timeout=60
        ).json()
    prompt = [*b"user: Hi<|end|>", 257, *b"assistant: "]  # the user's marker stays text
    assert answer["usage"]["prompt_tokens"] == len(prompt)
    assert answer["choices"][0]["message"]["content"] == greedy(prompt)
