"""A model's own tower for pictures."""

import inspect
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.loaders.sight import Block, Layout, Size, image_seen
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.caches import Network
from plimsoll.loaders.transformers.devices import input_device
from plimsoll.loaders.transformers.separate import SeparateCaches


def open_processor(folder: Path, config: Any) -> Any:
    """Without its parts for video and sound, which need libraries that pictures do not."""
    whole = getattr(transformers, families.SEEING[config.model_type])

    class ForPictures(whole):  # type: ignore[misc, valid-type]
        def check_argument_for_proper_class(self, argument_name: str, argument: object) -> None:
            """Those that are left out would fail it."""

    parts = dict.fromkeys(whole.get_attributes()) | {
        "image_processor": transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False),
        "tokenizer": transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False),
    }
    saved, known = whole.get_processor_dict(folder)[0], inspect.signature(whole.__init__).parameters
    return ForPictures(**{name: value for name, value in saved.items() if name in known} | parts)


class Tower:
    def __init__(self, model: Network, processor: Any, caches: SeparateCaches) -> None:
        self._model = model
        self._processor = processor
        self._caches = caches
        self._is_tiled = model.config.model_type in families.SEES_IN_TILES
        self._cut: tuple[str, Any] | None = None  # the inputs of the picture that is being read
        around = [getattr(model.config, f"vision_{edge}_token_id", None) for edge in ("start", "end")]
        before, after = ("" if token is None else processor.tokenizer.decode([token]) for token in around)
        self._text = before + processor.image_token + after

    def lay_out(self, size: Size) -> Layout:
        tokens = self._inputs(Image.new("RGB", size, "white"))["input_ids"][0].tolist()
        layout: list[int | Block] = []
        end = 0
        for block in self._blocks(tokens):
            layout += [*tokens[end : block.start], Block(block.stop - block.start)]
            end = block.stop
        return (*layout, *tokens[end:])

    def read(self, seq: int, picture: Picture, block: int) -> None:
        if not self._cut or self._cut[0] != picture.digest:
            self._cut = (picture.digest, self._inputs(image_seen(picture)))
        whole = self._cut[1]
        blocks = self._blocks(whole["input_ids"][0].tolist())
        tokens = whole["input_ids"][:, blocks[block]]
        inputs = {
            name: (value[:, block : block + 1] if self._is_tiled else value)
            for name, value in whole.items()
            if name.startswith(("pixel_", "image_"))
        }
        with torch.inference_mode():
            positions = torch.arange(tokens.shape[1])[None]
            if hasattr(self._model.model, "get_rope_index"):  # by row and column
                grid = inputs["image_grid_thw"]
                positions = self._model.model.get_rope_index(tokens, torch.ones_like(tokens), grid)[0]
            if "token_type_ids" in whole:  # its cells attend both ways; the mask goes by the whole sequence
                earlier = self._caches.length(seq)
                inputs["token_type_ids"] = torch.nn.functional.pad(torch.ones_like(tokens), (earlier, 0))
            self._caches.read_block(seq, tokens[0].tolist(), positions, self._placed(inputs))
        if block == len(blocks) - 1:
            self._cut = None

    def _inputs(self, image: Image.Image) -> Any:
        try:
            return self._processor(
                text=self._text, images=[image], return_tensors="pt", add_special_tokens=False
            )
        except ValueError as error:
            raise PlimsollError(
                f"The model cannot take a picture of {image.width} by {image.height} pixels ({error}). "
                "Send it in a more usual size."
            ) from None

    def _blocks(self, tokens: list[int]) -> list[slice]:
        cell = self._model.config.image_token_id
        places = [at for at, token in enumerate(tokens) if token == cell]
        if not self._is_tiled:
            return [slice(places[0], places[-1] + 1)]
        length = self._processor.image_seq_len
        return [slice(start, start + length) for start in places[::length]]

    def _placed(self, inputs: dict[str, Any]) -> dict[str, Any]:
        device, dtype = input_device(self._model), self._model.dtype
        return {
            name: value.to(device, dtype if value.is_floating_point() else value.dtype)
            for name, value in inputs.items()
        }
