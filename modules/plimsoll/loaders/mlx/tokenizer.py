"""The same tokenizer as transformers' loader has, which needs no PyTorch."""

from plimsoll.loaders.transformers.tokenizer import open_tokenizer

__all__ = ["open_tokenizer"]
