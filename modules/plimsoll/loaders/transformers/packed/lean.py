"""Llama's layers, and those of its closest kin, in half the operations that transformers' code takes.

For one token an operation costs more to start than to do, on a CPU and on a GPU alike.
"""

import torch

from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.caches import Network, Tensor
from plimsoll.loaders.transformers.packed.attention import Reading, attend
from plimsoll.loaders.transformers.packed.layout import Layout, keep_wanted


def can_run_lean(model: Network) -> bool:
    """It passes over the hooks by which accelerate fetches layers and some quantisers unpack them."""
    quantiser = getattr(model, "hf_quantizer", None)
    return (
        model.config.model_type in families.LEAN
        and (quantiser is None or quantiser.quantization_config.quant_method == "bitsandbytes")
        and not any(hasattr(module, "_hf_hook") for module in model.modules())
    )


class LeanNetwork:
    def __init__(self, model: Network, eager: bool) -> None:
        self._body, self._head = model.model, model.lm_head
        self._layers = [_Layer(layer, model.config, eager) for layer in self._body.layers]
        self._norm = _Norm(self._body.norm)

    def logits(self, layout: Layout) -> Tensor:
        hidden = self._body.embed_tokens(layout.tokens)[0]
        cos, sin = self._body.rotary_emb(hidden, layout.positions[None])
        # With the sign in the sines, exchanging a head's halves is one roll.
        first, second = sin.chunk(2, dim=-1)
        cos, sin = cos[0, :, None], torch.cat([-first, second], dim=-1)[0, :, None]
        for layer in self._layers:
            hidden = layer.run(hidden, cos, sin, layout.reading)
        return self._head(self._norm(keep_wanted(hidden[None], layout)))[0]


class _Norm:
    def __init__(self, norm: Network) -> None:
        self._arguments = (norm.weight.shape, norm.weight, norm.variance_epsilon)

    def __call__(self, hidden: Tensor) -> Tensor:
        return torch.rms_norm(hidden, *self._arguments)


class _Layer:
    def __init__(self, layer: Network, config: Network, eager: bool) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._before_attention = _Norm(layer.input_layernorm)
        self._before_mlp = _Norm(layer.post_attention_layernorm)
        self._query, self._key = attention.q_proj.forward, attention.k_proj.forward
        self._value, self._output = attention.v_proj.forward, attention.o_proj.forward
        self._gate, self._up, self._down = mlp.gate_proj.forward, mlp.up_proj.forward, mlp.down_proj.forward
        self._activation = mlp.act_fn.forward
        self._head_norms = [
            _Norm(getattr(attention, name)) for name in ("q_norm", "k_norm") if hasattr(attention, name)
        ]
        self._index, self._width, self._eager = attention.layer_idx, attention.head_dim, eager
        # Qwen's layers each know their window; Mistral's all have the config's; Llama's have none.
        of_all = config.sliding_window if config.model_type == "mistral" else None
        self._settings = {
            "scaling": attention.scaling,
            "sliding_window": getattr(attention, "sliding_window", of_all),
        }

    def run(self, hidden: Tensor, cos: Tensor, sin: Tensor, reading: Reading) -> Tensor:
        """`hidden` and the result are (token, width)."""
        tokens = hidden.shape[0]
        normed, by_head = self._before_attention(hidden), (tokens, -1, self._width)
        queries, keys = self._query(normed).view(by_head), self._key(normed).view(by_head)
        if self._head_norms:
            queries, keys = self._head_norms[0](queries), self._head_norms[1](keys)
        both = torch.cat([queries, keys], dim=1)
        both = torch.addcmul(both * cos, both.roll(self._width // 2, -1), sin)
        queries, keys = both.split_with_sizes([queries.shape[1], keys.shape[1]], dim=1)
        values = self._value(normed).view(by_head)
        reading.pool.write(self._index, reading.new_cells, keys.transpose(0, 1), values.transpose(0, 1))
        attended = attend(reading, self._index, queries, self._eager, self._settings)
        hidden = hidden + self._output(attended.reshape(tokens, -1))
        normed = self._before_mlp(hidden)
        return hidden + self._down(self._activation(self._gate(normed)) * self._up(normed))
