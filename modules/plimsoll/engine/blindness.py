"""Why a loaded model cannot look at pictures, and the way out."""

from plimsoll.catalog.projectors import projector_name
from plimsoll.core.model import ModelFacts
from plimsoll.engine.backend import BLIND
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.transformers.families import SEEING


def can_be_shown_pictures(facts: ModelFacts) -> bool:
    """By some loader, as its files are. MLX shows none, and transformers only to the families listed."""
    if facts.format in ("safetensors", "pytorch"):
        return facts.sees and facts.architecture in SEEING
    return facts.sees and facts.format != "mlx"


def blindness(facts: ModelFacts, loader: str, report: LoadReport) -> str | None:
    if report.sees:
        return None
    if report.why_blind:
        return f"This model cannot see pictures. {report.why_blind}"
    if (report.options.mmproj or "").lower() == "none":
        return "This model was loaded without its vision projector. Set that to automatic and load it again."
    if facts.sees:
        other = "a GGUF file of it" if facts.format == "mlx" else "it with transformers, or a GGUF file of it"
        return f"The {loader} loader cannot show pictures to a model. Load {other}."
    if facts.format == "gguf" and facts.path.suffix.lower() == ".gguf":  # Ollama's files have no names
        beside = f"put its projector beside it as {projector_name(facts.path.name, None)}"
        return f"{BLIND} If this one should, {beside}, or name that with --mmproj."
    return BLIND
