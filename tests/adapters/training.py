"""Small adapters that peft trains, and what peft makes of them."""

import warnings
from dataclasses import replace

import numpy as np
import peft
import torch
import transformers

from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import END_OF_SOURCE, Step
from plimsoll.options.load import LoadOptions
from tests.conftest import CACHE
from tests.support.in_process import load_model

TOKENS = [504, 2365, 6354, 16438, 27003, 690, 260, 23790, 2767]
LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def own_cache(root):
    """Folders whose converted adapters go with the test, and which share the rest of the cache."""
    (root / "cache").mkdir()
    (CACHE / "converters").mkdir(parents=True, exist_ok=True)
    for path in CACHE.iterdir():
        if path.name != "adapters":
            (root / "cache" / path.name).symlink_to(path)
    return Folders(root / "data", root / "cache")


def open_base(folder, **settings):
    is_pair = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = transformers.AutoModelForSeq2SeqLM if is_pair else transformers.AutoModelForCausalLM
    return auto.from_pretrained(folder, dtype="float32", attn_implementation="eager", **settings)


def train(base_folder, output, tokens=TOKENS, steps=2, rate=0.01, seed=0, learnt=0, **settings):
    """`learnt` is how many of the last tokens it learns, if not all."""
    torch.manual_seed(seed)
    config = peft.LoraConfig(**{"r": 4, "lora_alpha": 12, "target_modules": LINEAR} | settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = peft.get_peft_model(open_base(base_folder), config)
        optimiser = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], rate)
        ids = torch.tensor([tokens])
        labels = ids.clone()
        labels[:, :-learnt] = -100
        for _ in range(steps):
            if (loss := model(input_ids=ids, labels=labels).loss) < 0.01:
                break
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        model.save_pretrained(output)
    return output


def peft_logits(base, *scaled):
    """After each of TOKENS from the fifth on. `scaled` has pairs of an adapter's folder and its scale."""
    model = base
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for index, (folder, _) in enumerate(scaled):
            if index:
                model.load_adapter(folder, f"a{index}")
            else:
                model = peft.PeftModel.from_pretrained(base, folder, "a0")
    if scaled:
        model.base_model.set_adapter([f"a{index}" for index in range(len(scaled))])
    for layer in model.modules():
        for index, (_, scale) in enumerate(scaled if isinstance(layer, peft.tuners.lora.LoraLayer) else ()):
            layer.set_scale(f"a{index}", scale)
    ids = torch.tensor([TOKENS])
    inputs = {"decoder_input_ids": ids} if base.config.is_encoder_decoder else {}
    with torch.inference_mode():
        return model.eval()(input_ids=ids, **inputs).logits[0, 4:].float().numpy()


def adapted_facts(runtime, loader, model_path, **options):
    facts = runtime.catalog.find(str(model_path))
    chosen = runtime.adapters.choose(
        facts, LoadOptions().updated(options), runtime.loaders.named(loader), Work()
    )
    return replace(facts, adapters=chosen.adapters)


def own_logits(runtime, loader, model_path, **options):
    """The same positions: after a prompt, and then a token at a time."""
    facts = adapted_facts(runtime, loader, model_path, **options)
    exact = {} if loader == "llama.cpp" else {"dtype": "float32"}
    model = load_model(loader, facts, n_ctx=256, **exact | options)
    prompt = [*TOKENS, END_OF_SOURCE, *TOKENS[:5]] if facts.encoder_decoder else TOKENS[:5]
    chunks = [prompt, *([token] for token in TOKENS[5:])]
    return np.stack([model.forward([Step(0, chunk, True)])[0].all() for chunk in chunks])


def share_missed(ours, expected, without):
    """How far off we are, as a share of what the adapter changes."""
    return float(np.linalg.norm(ours - expected) / np.linalg.norm(expected - without))
