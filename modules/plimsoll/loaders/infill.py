"""Finding a vocabulary's fill-in-the-middle tokens by their well-known names."""

from collections.abc import Collection

from plimsoll.core.prompt import InfillMarkers

_FAMILIES = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen, CodeGemma, Granite 4
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder, Granite 3
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),  # SantaCoder
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek
    ("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),  # GLM
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),  # Code Llama
    ("<PRE>", "<SUF>", "<MID>"),
    ("[PREFIX]", "[SUFFIX]", ""),  # Codestral
)
_ENDS = (
    *("<|fim_pad|>", "<fim_pad>", "<fim-pad>", "▁<EOT>", "<EOT>", "<|endoftext|>"),
    *("<|file_sep|>", "<file_sep>", "<|file_separator|>", "<|repo_name|>", "<repo_name>"),
)


def find_infill(markers: Collection[str], declared: tuple[str, ...] = ()) -> InfillMarkers | None:
    """`markers` are the added tokens. `declared` is the family that the model's file names."""
    for family in (*_FAMILIES, declared):
        if len(family) == 3 and all(marker in markers for marker in family if marker):
            prefix, suffix, middle = family
            ends = (*(end for end in _ENDS if end in markers), *filter(None, family))
            return InfillMarkers(prefix, suffix, middle, ends)
    return None
