"""The worker's way in."""

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Model
from plimsoll.loaders.mlx.library import import_mlx_lm
from plimsoll.options.load import LoadOptions


def load_model(facts: ModelFacts, options: LoadOptions, hardware: Hardware, work: Work) -> Model:
    import_mlx_lm()
    from plimsoll.loaders.mlx.loading import load

    return load(facts, options, hardware, work)
