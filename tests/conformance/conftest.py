"""Every loader on every family that it has, beside transformers' own `generate`."""

import random
from dataclasses import dataclass
from functools import cache

import pytest

from plimsoll.loaders.registry import all_loaders
from tests.support.in_process import Runner, load_model
from tests.support.tiny_models import FAMILIES


@dataclass(frozen=True)
class Traits:
    """Where a loader may rightly differ from the others."""

    narrow: dict  # options that give its cache narrower numbers than float32 and f16
    runs_encoder_decoder: bool = False
    gives_heads: bool = False  # its logits may stay on a device (`DeviceRows`)
    keeps_only_a_window: bool = False  # of a sliding-window layer's cache
    state_names_its_sequence: bool = False


TRAITS = {
    "llama.cpp": Traits({"cache_type": "q8_0"}, state_names_its_sequence=True),
    "transformers": Traits(
        {"dtype": "bfloat16"}, runs_encoder_decoder=True, gives_heads=True, keeps_only_a_window=True
    ),
    "mlx": Traits({"dtype": "bfloat16", "cache_type": "q4_0"}, gives_heads=True, keeps_only_a_window=True),
}
CASES = [
    (loader, family)
    for family in FAMILIES
    for loader in all_loaders()
    if family != "t5" or TRAITS[loader].runs_encoder_decoder
]


@cache
def _reference_model(folder):
    import transformers

    encoder_decoder = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if encoder_decoder else transformers.AutoModelForCausalLM
    return auto.from_pretrained(folder, dtype="float32", attn_implementation="eager")


@cache
def generate(folder, prompt, **settings):
    """The new tokens of transformers' `generate`, without the end token."""
    import torch

    model = _reference_model(folder)
    ids = torch.tensor([prompt])
    output = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, **settings)[0].tolist()
    reply = output[1:] if model.config.is_encoder_decoder else output[len(prompt) :]
    return reply[: reply.index(2)] if 2 in reply else reply


@dataclass
class Case:
    loader: str
    family: str
    folder: object
    facts: object
    model: object = None

    @property
    def traits(self):
        return TRAITS[self.loader]

    def load(self, **options):
        exact = {"dtype": "float32"} if "dtype" in all_loaders()[self.loader].option_names else {}
        return load_model(self.loader, self.facts, **{"n_ctx": 512} | exact | options)

    def runner(self):
        return Runner(self.model)

    def expected(self, prompt, **settings):
        return generate(self.folder, tuple(prompt), **settings)

    @staticmethod
    def prompt(length, seed=0):
        generator = random.Random(f"{length}/{seed}")
        return [generator.randrange(100, 40_000) for _ in range(length)]


def open_case(loader, family, tiny, catalog):
    for library in all_loaders()[loader].libraries:
        pytest.importorskip(library)
    path = tiny.gguf(family) if all_loaders()[loader].needs_gguf else tiny.folder(family)
    case = Case(loader, family, tiny.folder(family), catalog.find(str(path)))
    case.model = case.load()
    return case


@pytest.fixture(scope="package", params=CASES, ids="-".join)
def case(request, tiny, catalog):
    return open_case(*request.param, tiny, catalog)
