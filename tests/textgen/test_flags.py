import contextlib
import shlex
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.app import App
from plimsoll.cli.flags.option import read_load_flags, read_sampling_flags
from plimsoll.cli.flags.textgen import apply_textgen_flags, read_settings_flag
from plimsoll.cli.parsing import build_parser, parse
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.settings import SettingsStore
from plimsoll.textgen.flag_table import REFUSED, RESPELT, SHARED, UNUSED
from tests.support.server import plimsoll
from tests.textgen.installs import add_model, write


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """With a data folder and a checkout of the test's own."""
    locate = Folders.locate
    monkeypatch.setattr(
        Folders, "locate", lambda data=None: replace(locate(data or tmp_path / "data"), checkout=tmp_path)
    )
    return lambda line: parse(shlex.split(line))[1]


def test_the_tables_agree_with_our_own_flags():
    ours = set(build_parser("serve")._option_string_actions)
    assert ours >= SHARED
    assert not ours & {*RESPELT, *REFUSED, *UNUSED}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--cache_8bit --n_ctx 4096 --n_batch 64", {"cache_type": "q8_0", "n_ctx": 4096, "n_batch": 64}),
        (
            "--cache_4bit --flash-attn --cpu",
            {"cache_type": "q4_0", "flash_attention": True, "n_gpu_layers": 0},
        ),
        (
            "--cache-type fp16 --ctx-size 0 --gpu-layers -1",
            {"cache_type": "f16", "n_ctx": None, "n_gpu_layers": None},
        ),
        ("--compress_pos_emb 2 --max_seq_len 8192", {"rope_scaling": "linear", "n_ctx": 8192}),
        ("--compress_pos_emb 1", {}),
        ("--cpu --n-gpu-layers 30", {"n_gpu_layers": 0}),
        ("--n-gpu-layers 1000000000", {"n_gpu_layers": 1_000_000}),
        ("--loader llama.cpp_HF", {"loader": "llama.cpp"}),
        ("--loader llama-cpp-hf", {"loader": "llama.cpp"}),
        ("--loader 'Hugging Face'", {"loader": "transformers"}),
        ("--loader ExLlamav2_HF", {}),
        ("--loader QuIP#", {}),
        ("--mmproj Eyes.gguf", {"mmproj": "Eyes.gguf"}),
        ("--mmpr None", {"mmproj": "none"}),
        ("--max_seq 512 --load-in-4", {"n_ctx": 512, "load_in_4bit": True}),
        ("--pin-weight --mlock --fit-target -1 --extra-flags --jinja --percent 1 2", {"mlock": True}),
        ("--lora a b@0.5 --mlock --lora c --lora_dir .", {"lora": ["a", "b@0.5", "c"], "mlock": True}),
        ("--lora None", {"lora": []}),
        ("--extra-flags '--jinja --rpc x' --pin-weight true --wbits=4 --parallel 2", {"n_seq": 2}),
    ],
)
def test_spellings(parsed, line, expected):
    assert read_load_flags(parsed(line)).given() == expected


def test_one_notice_names_every_flag_that_has_no_effect(parsed):
    line = " ".join(f"{flag} {'1' if unused.values else ''}" for flag, unused in UNUSED.items())
    [notice] = parsed(f"{line} --loader AutoGPTQ").notices
    assert set(notice.translate(str.maketrans(",;", "  ")).split()) >= {*UNUSED, "AutoGPTQ"}
    assert "--public-api (no tunnel is opened" in notice
    assert parsed("--listen --temperature 1").notices == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--share", "tunnel.*--listen with --gradio-auth"),
        ("--chat --shar", "--share is refused"),
        ("--multi-user", "everyone who opens the page"),
        ("--force-safetensors", "weights_only"),
        ("--wbits --listen", "--wbits needs a value"),
        ("--lora-dir /no/such", "/no/such is not a folder"),
        ("--listen-", "has no flag --listen-"),
        ("doctor --wbits 4", "has no flag --wbits"),
    ],
)
def test_refusals(parsed, line, words):
    with pytest.raises(PlimsollError, match=words):
        parsed(line)


def test_a_value_is_never_taken_for_a_flag(parsed):
    assert read_sampling_flags(parsed("--stop --share"))["stop"] == ["--share"]


def test_the_api_was_once_an_extension(parsed):
    arguments = parsed("--extensions openai gallery api")
    assert (arguments.api, arguments.extensions) == (True, ["gallery"])


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([*sorted(SHARED | UNUSED.keys()), "1", "-1", "a b", "--", "--l", "--cpu=1"]),
        max_size=6,
    )
)
def test_any_line_is_parsed_or_explained(tmp_path_factory, words):
    with contextlib.suppress(PlimsollError):
        assert len(parse(["--user-data-dir", str(tmp_path_factory.getbasetemp()), *words])[1].notices) <= 1


def test_the_sample_file_under_the_command_line(parsed, tmp_path, samples):
    write(tmp_path, {"data/CMD_FLAGS.txt": (samples / "textgen/made/CMD_FLAGS.txt").read_bytes()})
    arguments = parsed("--ctx-size 512")
    assert (arguments.api, arguments.api_port, arguments.listen_port) == (True, 5001, 7861)
    assert arguments.model == "harbour-7b.Q5_K_M.gguf"
    assert read_load_flags(arguments).given() == {"loader": "llama.cpp", "n_ctx": 512, "n_gpu_layers": 33}
    assert arguments.notices == [
        f"Using {tmp_path}/data/CMD_FLAGS.txt: "
        "--api --api-port --listen-port --model --loader --n-gpu-layers",
        "These textgen flags have no effect here: --auto-devices, --wbits, --gpu-memory.",
    ]


def test_the_command_line_s_layers_win_over_a_file_s_cpu(parsed, tmp_path):
    write(tmp_path, {"data/CMD_FLAGS.txt": "--cpu --gpu-layers 9 --extensions a"})
    assert read_load_flags(parsed("")).n_gpu_layers == 0
    assert read_load_flags(parsed("--gpu-layers 5")).n_gpu_layers == 5
    assert parsed("").extensions == ["a"]


def test_the_order_of_the_files_and_that_no_key_is_logged(parsed, tmp_path):
    files = {
        "CMD_FLAGS.txt": f"--user-data-dir {tmp_path}/moved --top-k 1 --stop a --api-key s3cret --api",
        "moved/CMD_FLAGS.txt": "\ufeff--top-k 2 --stop b \\\r\n--seed 2 --listen --extensions x y\r\n",
        "config.yaml": "seed: 3\napi: false",
    }
    write(tmp_path, files)
    arguments = parsed(f"--config {tmp_path}/config.yaml --listen false --extensions z")
    assert read_sampling_flags(arguments) == {"top_k": 2, "stop": ["b"], "seed": 3, "preset": None}
    assert (arguments.listen, arguments.api, arguments.extensions) == (False, False, ["z"])
    assert arguments.api_key == "s3cret" and "s3cret" not in str(arguments.notices)
    assert parsed("export-chats").user_data_dir == arguments.user_data_dir == tmp_path / "moved"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("--share", "refused"),
        ("--model 'a", "quotation"),
        ("--lisen", "--listen"),
        ("oops", "oops"),
        (b"\xff", "UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_troubles_no_other_command(parsed, tmp_path, text, words):
    write(tmp_path, {"data/CMD_FLAGS.txt": text})
    with pytest.raises(PlimsollError, match=f"CMD_FLAGS.txt.*{words}"):
        parsed("")
    assert parsed("plan --model m").notices == parsed("doctor").notices == []


def test_the_notices_reach_the_log(tmp_path):
    write(tmp_path, {"CMD_FLAGS.txt": "--auto-devices --ssl-keyfile k"})
    used, unused, error = plimsoll(data_dir=tmp_path).stderr.splitlines()
    assert "CMD_FLAGS.txt" in used and "--auto-devices" in unused and "certificate" in error


def test_the_flags_that_are_settings_last_for_one_run(parsed, folders, tmp_path):
    add_model(tmp_path / "elsewhere/m.gguf")
    files = {
        "s.yaml": "preset: Precise\ntop_k: 5\nmin_p: 0.1\nmode: chat\nsd-address: here",
        "t.jinja": "{% for m in messages %}{{ m.content }}<end>{% endfor %}",
        "data/characters/Orla.yaml": "name: Orla",
    }
    write(tmp_path, files)
    with contextlib.chdir(tmp_path):
        arguments = parsed(
            "--settings s.yaml --top-k 9 --model-dir elsewhere --character Orla "
            "--model m.gguf --chat-template-file t.jinja"
        )
    found, flags = read_settings_flag(arguments.settings, read_sampling_flags(arguments))
    with closing(App(folders, sampling_flags=flags)) as app:
        apply_textgen_flags(app, arguments, found)
        sampling, setup, current = app.parameters.for_page(None), app.chats.setup(None), app.settings.current
        assert (sampling.preset, sampling.options.top_k, sampling.options.min_p) == ("Precise", 9, 0.1)
        assert (setup.mode, setup.character) == ("chat", "Orla")
        assert current.templates[app.catalog.find("m.gguf").name].stop == ("<end>",)
        assert current.extension_settings == {"sd": {"address": "here"}}
        app.settings.update(last_model="m.gguf")
        with pytest.raises(PlimsollError, match="no character 'Bram'"):
            apply_textgen_flags(app, parsed("--character Bram"), None)
    assert SettingsStore(folders.settings).current.model_dump(exclude_defaults=True) == {
        "last_model": "m.gguf"
    }
