"""The facts of a file in a format that only an extension's loader knows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from plimsoll.catalog.discovery import may_be_model
from plimsoll.catalog.inspecting.inspection import Inspection, Unusable, faulty, read_opening
from plimsoll.catalog.paths import is_folder
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts, ModelFormat
from plimsoll.loaders.extension import ExtensionLoader


def inspect_foreign(path: Path, ours: Inspection, loaders: Sequence[ExtensionLoader]) -> Inspection:
    """`ours` is what our own formats made of it. That stands unless a loader claims the file."""
    name = path.name.lower()
    takers = [(loader, ending) for loader in loaders for ending in loader.endings if name.endswith(ending)]
    if is_folder(path) or (not takers and (may_be_model(name) or ours.facts.architecture)):
        return ours
    if not takers:  # such as the remembered model, once its extension is off
        problem = f"{ours.facts.problem} If it is for an extension's loader, switch that extension on."
        return replace(ours, facts=replace(ours.facts, problem=problem)) if path.suffix else ours
    refused = None
    for loader, ending in takers:
        facts = ModelFacts(path.name, path, cast(ModelFormat, ending))
        try:
            facts = replace(facts, size_bytes=path.stat().st_size)
            read_opening(path)
            if needs := loader.needs(path):
                return Inspection(replace(facts, trained_context=needs.context))
        except (Unusable, OSError) as error:
            return faulty(facts, error)
        except PlimsollError as error:
            refused = refused or Inspection(replace(facts, problem=str(error)))
    if refused or may_be_model(name):
        return refused or ours
    problem = f"The {takers[0][0].name} loader does not read this file. Choose another model."
    return Inspection(replace(ours.facts, problem=problem), listed=False)
