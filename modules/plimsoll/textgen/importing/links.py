"""textgen's vision projectors and adapters. They are large, so the data folder gets links to them."""

import os
from pathlib import Path

from plimsoll.catalog.adapters.finding import adapters_in
from plimsoll.catalog.paths import visible_children
from plimsoll.core.errors import PlimsollError
from plimsoll.textgen.importing.ledger import digest
from plimsoll.textgen.importing.move import Move
from plimsoll.textgen.importing.source import Source


def link_projectors(move: Move) -> None:
    for path in move.source.children("mmproj"):
        with move.report.trying(move.source.name_of(path)):
            if path.suffix.lower() != ".gguf" or not path.is_file():
                raise PlimsollError("It is not a GGUF file.")
            _link(move, "Vision projectors", path, move.home.folders.projectors)


def link_adapters(move: Move) -> None:
    for folder in move.source.folders_of("loras", "--lora-dir"):
        inside = {name.partition("/")[0] for name in adapters_in(folder)}
        for path in (Path(child) for child in visible_children(folder)):
            with move.report.trying(move.source.name_of(path)):
                if path.name in inside:
                    _link(move, "Adapters", path, move.home.folders.adapters)
                elif not path.name.startswith("place-your-"):
                    raise PlimsollError("It is neither a folder with adapter_config.json nor a GGUF file.")


def projector_path(source: Source, named: str) -> str:
    """textgen names one from its own folder or from mmproj/, and neither means anything here."""
    places = (source.root, *(home / "mmproj" for home in source.homes))
    return next((str(place / named) for place in places if os.path.isfile(place / named)), named)  # noqa: PTH113


def _link(move: Move, kind: str, path: Path, folder: Path) -> None:
    link, key = folder / path.name, digest(kind, str(path.resolve()))
    if key in move.ledger or (link.exists() and link.resolve() == path.resolve()):
        move.report.add_earlier(kind)
        return
    if link.exists():
        raise PlimsollError(f"Another of that name is in {folder}. Rename one, and import again.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # one that leads nowhere, since textgen's folder has moved
        link.symlink_to(path)
    except OSError as error:
        raise PlimsollError(f"No link to it could be made in {folder}: {error.strerror}.") from None
    move.ledger.add(key)
    move.report.add(f"{kind}, used where they lie", path.name)
