"""What decides a model's need for memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

MOST_LAYERS = 1024  # a file that claims more is not believed


@dataclass(frozen=True)
class Layer:
    weight_bytes: int  # its experts included
    expert_bytes: int = 0
    cache_values: int = 0  # keys and values kept for each token
    window: int | None = None  # the most tokens that it attends to
    state_values: int = 0  # recurrent state kept for each sequence


@dataclass(frozen=True)
class ModelShape:
    layers: tuple[Layer, ...]
    input_bytes: int  # the token embeddings
    output_bytes: int  # all else outside the layers
    tied: bool = False  # the token embeddings serve as the output layer too
    input_type: str = ""
    parameters: int = 0
    # The layers' and the output's matrices, by number format as the file names it, such as Q4_K or BF16.
    bytes_by_type: Mapping[str, int] = field(default_factory=dict)
    largest_tensor_bytes: int = 0
    hidden: int = 0
    feed_forward: int = 0  # the width that one token passes through
    heads: int = 0
    vocabulary: int = 0
    cache_quantises: bool = True  # its heads are a whole number of the blocks that a quantised cache has
    on_demand_bytes: int = 0  # of `input_bytes`, what stays on disk and is read a row at a time
    declared_window: int = 0  # a GGUF file's sliding window; it does not say which layers have it
    rough: bool = False  # guessed from the size of its files
    # The rest is known only of a folder.
    family: str = ""  # the language model's `model_type`
    dtype: str = "bfloat16"  # of the weights that are not quantised
    quantisation: str = ""  # "mlx", or the `quant_method` that it is stored in
    senses_bytes: int = 0  # towers for images and sound, which `weight_bytes` leaves out
    expanded_values: int = 0  # with latent attention: one token's keys and values in a layer, for all heads
    scan_values: int = 0  # what a recurrent layer works with for each token of a batch

    @classmethod
    def guess(cls, size_bytes: int, n_layers: int | None) -> "ModelShape":
        """For a model whose files do not tell: the proportions of a usual one."""
        count = n_layers if n_layers and n_layers <= MOST_LAYERS else 32
        layers = (Layer(size_bytes // count, cache_values=2048),) * count
        return cls(
            layers,
            0,
            size_bytes % count,
            hidden=4096,
            feed_forward=14336,
            heads=32,
            vocabulary=128_000,
            rough=True,
        )

    @property
    def weight_bytes(self) -> int:
        return self.input_bytes + self.output_bytes + sum(layer.weight_bytes for layer in self.layers)

    @property
    def cache_values(self) -> int:
        return sum(layer.cache_values for layer in self.layers)

    @property
    def state_values(self) -> int:
        return sum(layer.state_values for layer in self.layers)

    def with_weights_scaled(self, factor: float) -> "ModelShape":
        """The same model in another quant."""
        return replace(
            self,
            layers=tuple(
                replace(
                    layer,
                    weight_bytes=int(layer.weight_bytes * factor),
                    expert_bytes=int(layer.expert_bytes * factor),
                )
                for layer in self.layers
            ),
            input_bytes=int(self.input_bytes * factor),
            output_bytes=int(self.output_bytes * factor),
            bytes_by_type={name: int(size * factor) for name, size in self.bytes_by_type.items()},
        )

    def with_caches(self, cache_values: int, state_values: int) -> "ModelShape":
        """Corrected by a dry run's totals, which are spread as the files suggest, or else evenly."""

        def spread(total: int, shares: list[int]) -> list[int]:
            shares = shares if any(shares) else [1] * len(shares)
            return [round(total * share / sum(shares)) for share in shares]

        caches = spread(cache_values, [layer.cache_values for layer in self.layers])
        states = spread(state_values, [layer.state_values for layer in self.layers])
        layers = zip(self.layers, caches, states, strict=True)
        return replace(
            self, layers=tuple(replace(layer, cache_values=c, state_values=s) for layer, c, s in layers)
        )
