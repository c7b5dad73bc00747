"""The `rope_scaling` option for a folder, as a change to transformers' `rope_parameters`."""

from collections.abc import Mapping
from typing import Any

from plimsoll.options.load import LoadOptions

Rope = Mapping[str, Any]

_GLOBAL_LAYERS = "full_attention"


def stretch_rope(rope: Rope | None, options: LoadOptions, trained: int | None) -> tuple[Rope | None, str]:
    """The new `rope_parameters`, or None to leave them; and a notice if what was asked for cannot be had."""
    kind, n_ctx = options.rope_scaling, options.n_ctx or 0
    if kind == "none" or (trained and n_ctx <= trained):
        return None, ""
    rope = rope or {}
    # Where sliding-window layers have settings of their own, they never look further than in training.
    by_layer = isinstance(rope.get(_GLOBAL_LAYERS), dict)
    own = rope[_GLOBAL_LAYERS] if by_layer else rope
    if not own.get("rope_theta"):
        return None, "This model has no rotary positions to stretch, so RoPE scaling is not applied."
    if not trained:
        return None, "This model does not say what length it was trained on, so RoPE scaling is not applied."
    present = own.get("rope_type") or own.get("type") or "default"
    if present not in ("default", kind):
        return None, (
            f"This model has a RoPE scaling of its own ({present}), which cannot be combined with {kind}. "
            f"Text beyond {trained:,} tokens may turn to nonsense."
        )
    stretched = {**own, "rope_type": kind, "factor": n_ctx / trained}
    if present == kind:
        original = own.get("original_max_position_embeddings") or trained
        stretched["factor"] *= own.get("factor") or trained / original
    if kind == "yarn":
        stretched.setdefault("original_max_position_embeddings", trained)
    stretched.pop("type", None)
    return {**rope, _GLOBAL_LAYERS: stretched} if by_layer else stretched, ""
