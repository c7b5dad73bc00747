"""Small models as folders, with a tokenizer of single bytes."""

import json

import tokenizers
import torch
import transformers

from tests.loaders.transformers_loader.networks import small_network

END = "<|endoftext|>"
VOCABULARY = 257


def byte_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    names = {name: token for token, name in enumerate([END, *alphabet])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(names, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens([END])
    return tokenizer


def save(network, folder):
    network.save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=byte_tokenizer()).save_pretrained(folder)
    return network


def save_small(family, folder, **changes):
    return save(small_network(family, **changes), folder)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def generated(network, prompt, count=8, **settings):
    ids = torch.tensor([prompt])
    output = network.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, **settings
    )
    return output[0, 1 if network.config.is_encoder_decoder else len(prompt) :].tolist()
