"""A sentence-transformers folder, run by transformers. It lives in a child process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.embedding.pooling import load_step, pool
from plimsoll.loaders.embedding.recipe import read_recipe
from plimsoll.options.load import LoadOptions


class Encoder:
    def __init__(self, facts: ModelFacts, options: LoadOptions) -> None:
        torch.set_num_threads(options.threads or 1)
        self._recipe = read_recipe(facts.path)
        self._steps = [load_step(step) for step in self._recipe.steps]
        self._network = _load_network(facts)
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(facts.path, trust_remote_code=False)

    def vocabulary_size(self) -> int:
        return int(self._network.get_input_embeddings().weight.shape[0])

    def encode(self, texts: Sequence[str], purpose: str | None) -> list[list[int]]:
        return self._tokenize([self._recipe.prompts[purpose] + text for text in texts])

    def embed(self, inputs: Sequence[Sequence[int]], purpose: str | None) -> NDArray[np.float32]:
        longest, padding = max(map(len, inputs)), self._tokenizer.pad_token_id or 0
        ids = torch.tensor([[*tokens, *[padding] * (longest - len(tokens))] for tokens in inputs])
        mask = torch.arange(longest) < torch.tensor([[len(tokens)] for tokens in inputs])
        states = self._network(input_ids=ids, attention_mask=mask.long())[0]
        skipped = self._tokens_not_pooled(purpose)
        vectors = torch.stack(
            [
                torch.cat([pool(mode, rows[: len(tokens)], skipped) for mode in self._recipe.poolings])
                for rows, tokens in zip(states, inputs, strict=True)
            ]
        )
        for step in self._steps:
            vectors = step(vectors)
        return np.asarray(vectors[:, : self._recipe.dimensions], np.float32)

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        texts = [text.lower() for text in texts] if self._recipe.lower_case else texts
        encoded: list[list[int]] = self._tokenizer(texts, truncation=False, verbose=False)["input_ids"]
        return encoded

    def _tokens_not_pooled(self, purpose: str | None) -> int:
        if self._recipe.pools_prompt or not (prompt := self._recipe.prompts[purpose]):
            return 0
        (tokens,) = self._tokenize([prompt])
        return len(tokens) - (tokens[-1] in self._tokenizer.all_special_ids)


def _load_network(facts: ModelFacts) -> Any:
    if facts.architecture not in transformers.CONFIG_MAPPING:
        raise PlimsollError(
            f"transformers {transformers.__version__} does not know the architecture of {facts.name} "
            f"({facts.architecture}), and Plimsoll runs no code from a model's folder. "
            f"Try `{Installation.locate().upgrading('transformers')}`, "
            "or use a GGUF file of it, or another model."
        )
    config = transformers.AutoConfig.from_pretrained(facts.path, trust_remote_code=False)
    config.use_cache = False
    has_decoder = config.is_encoder_decoder or facts.architecture in ("t5", "mt5", "umt5")
    auto_class = transformers.AutoModelForTextEncoding if has_decoder else transformers.AutoModel
    network, loading = auto_class.from_pretrained(
        facts.path, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    # transformers would fill them with random numbers. BERT's own pooler is never used.
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise PlimsollError(
            f"{facts.name} lacks weights that a {facts.architecture} needs, such as {missing[0]}. "
            "It may be made for code of its own, which Plimsoll does not run. Use a GGUF file of it."
        )
    return network.eval().requires_grad_(False)
