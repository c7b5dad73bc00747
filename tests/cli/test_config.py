import pytest
import yaml

from plimsoll import __version__
from plimsoll.cli.flags.option import read_option_flags
from plimsoll.cli.parsing import parse
from plimsoll.core.errors import PlimsollError
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions


def options(*argv):
    arguments = parse([str(word) for word in argv])[1]
    return (
        read_option_flags(arguments, LoadOptions).given()
        | read_option_flags(arguments, SamplingOptions).given()
    )


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "my config.yaml").write_text(text)
        return tmp_path / "my config.yaml"

    return write


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["--precision", "fp16"], {"dtype": "float16"}),
        (["--compute_dtype=half"], {"dtype": "float16"}),
        (["--stop", "---", "--stop", "--a_b"], {"stop": ["---", "--a_b"]}),
        (
            ["--do-sample", "False", "--mlock=true", "--no-mmap", "true"],
            {"do_sample": False, "mlock": True, "mmap": False},
        ),
        (["--bf16"], {"dtype": "bfloat16"}),
        (["--beam_size", 5, "--ctx-size", 512], {"num_beams": 5, "n_ctx": 512}),
        (["--batch-size", 64, "--no_mmap", "--mlock"], {"n_batch": 64, "mmap": False, "mlock": True}),
        (["--n-gpu-layers", -1, "--seed", -1], {"n_gpu_layers": None, "seed": None}),
        (["--stop", "a_b", "--stop=--c_d"], {"stop": ["a_b", "--c_d"]}),
    ],
)
def test_older_and_neighbouring_spellings(argv, expected):
    assert options(*argv) == expected


@pytest.mark.parametrize("kind", [LoadOptions, SamplingOptions])
def test_every_option_can_be_a_key(config, kind):
    defaults = kind().model_dump(mode="json")
    given = options("--config", config(yaml.safe_dump(defaults)))
    assert kind().updated(given).model_dump() == kind().model_dump()
    assert set(given) >= {name for name, value in defaults.items() if value not in (None, [])}


def test_a_file_gives_any_flag_in_any_spelling_and_the_command_line_wins(config):
    path = config(
        "model: m\ninput: in.txt\noutput: out.txt\nlisten_port: 1\nprecision: 16\n"
        "ctx-size: 512\nno_mmap: true\n"
        "do_sample: false\nbf16: false\nstop: ['-x', \"\\n\"]\nlogit_bias: {5: -1.5}\ntop_k: 3\n"
    )
    argv = ["--config", str(path), "batch", "--top-k", "9", "--n-ctx", "64"]
    assert (parse(argv)[1].model, parse(argv)[1].input.name) == ("m", "in.txt")
    assert options(*argv) == {
        **{"dtype": "float16", "n_ctx": 64, "mmap": False, "do_sample": False},
        **{"stop": ["-x", "\n"], "logit_bias": {"5": -1.5}, "top_k": 9},
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("num_beems: 2", f"Plimsoll {__version__} has no key num_beems. Did you mean num_beams?"),
        ("mlock: perhaps", "mlock must be true or false"),
        ("a: 1\n b: [", "line 2"),
        ("config: other.yaml", "cannot name another"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_the_file(config, text, words):
    with pytest.raises(PlimsollError) as error:
        parse(["--config", str(config(text))])
    assert words in str(error.value) and "my config.yaml" in str(error.value)


def test_an_unknown_flag_gets_the_nearest_and_the_version():
    with pytest.raises(PlimsollError) as error:
        parse(["batch", "--lenght_penalty", "1"])
    assert (
        str(error.value)
        == f"Plimsoll {__version__} has no flag --lenght-penalty. Did you mean --length-penalty?"
    )
