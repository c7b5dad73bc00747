"""Writing a model as a folder for MLX. It runs in the converter's process."""

import json
import shutil
from pathlib import Path

import mlx.core as mx
from mlx.utils import tree_flatten
from mlx_lm import utils

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.mamba_ssm import is_original_layout
from plimsoll.loaders.mlx import network as networks
from plimsoll.loaders.mlx.config import Config, read_config
from plimsoll.loaders.mlx.tokenizer import open_tokenizer
from plimsoll.loaders.mlx.weights import Weights, read_weights

_SHARD_GIB = 2  # about what is in memory at a time
_COMPANIONS = ("*.json", "*.jinja", "*.model", "*.tiktoken", "vocab.txt", "merges.txt", "LICENSE*", "NOTICE*")


def export(source: ModelFacts, folder: Path, bits: int | None, label: str, work: Work) -> None:
    """Fills the empty `folder`."""
    mx.set_cache_limit(0)
    _copy_companions(source.path, folder)
    with networks.plain_failures(source):
        config = read_config(source.path)
        if networks.is_quantised(config):
            raise PlimsollError(f"{source.name} is already quantised, and MLX loads it as it is.")
        shards = _shards(source.path, config, bits, work)
        _write_shards(shards, folder, label, work)
    # Quantised weights have been through mlx-lm, which drops a vision tower.
    utils.save_config(config, folder / "config.json", keep_vision_config=not bits)


def _shards(source: Path, config: Config, bits: int | None, work: Work) -> list[Weights]:
    """Unquantised weights keep transformers' names and shapes, so that both libraries can load them."""
    weights = read_weights(source, work)
    networks.settle_head(config, weights)
    network = networks.build_network(config, weights)  # fails now if loading would fail later
    if bits:
        config["quantization"] = networks.quantise(network, bits)
        weights = dict(tree_flatten(network.parameters()))
    shards: list[Weights] = utils.make_shards(weights, _SHARD_GIB)
    return shards


def _write_shards(shards: list[Weights], folder: Path, label: str, work: Work) -> None:
    count, total = len(shards), sum(array.nbytes for shard in shards for array in shard.values())
    file_of: dict[str, str] = {}
    done = 0
    for number, shard in enumerate(shards, 1):
        file = f"model-{number:05}-of-{count:05}.safetensors" if count > 1 else "model.safetensors"
        for name, array in shard.items():
            work.report(label, done / total)
            mx.eval(array)
            file_of[name], done = file, done + array.nbytes
        mx.save_safetensors(str(folder / file), shard, metadata={"format": "mlx"})
        shard.clear()
    if count > 1:
        index = {"metadata": {"total_size": total}, "weight_map": file_of}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))


def _copy_companions(source: Path, folder: Path) -> None:
    tokenizer = open_tokenizer(source)  # fails now if there is none
    for file in {file for pattern in _COMPANIONS for file in source.glob(pattern)}:
        if file.is_file() and not file.name.endswith(".index.json"):
            shutil.copyfile(file, folder / file.name)
    if is_original_layout(utils.load_config(source)):  # its tokenizer is elsewhere, or has no settings
        tokenizer._tokenizer.save_pretrained(folder)
