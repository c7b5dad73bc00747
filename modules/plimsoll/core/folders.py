"""Where things are kept."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Folders:
    data: Path  # the user's things
    cache: Path  # what can be fetched or built again; shared by all data folders
    checkout: Path | None = None  # None when installed from a wheel
    more_adapters: Path | None = None  # of --lora-dir

    @classmethod
    def locate(cls, user_data_dir: Path | None = None) -> "Folders":
        root = Path(__file__).resolve().parents[3]
        return cls(
            data=(user_data_dir or platformdirs.user_data_path("plimsoll")).absolute(),
            cache=Path(os.environ.get("PLIMSOLL_CACHE_DIR") or platformdirs.user_cache_path("plimsoll")),
            checkout=root if (root / "start.sh").is_file() else None,
        )

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def projectors(self) -> Path:
        return self.data / "mmproj"

    @property
    def adapters(self) -> Path:
        return self.data / "loras"

    @property
    def presets(self) -> Path:
        return self.data / "presets"

    @property
    def shipped_presets(self) -> Path:
        return _shipped("presets")

    @property
    def extensions(self) -> Path:
        return self.data / "extensions"

    @property
    def bundled_extensions(self) -> Path:
        return _shipped("extensions")

    @property
    def extension_storage(self) -> Path:
        return self.data / "extension-data"

    @property
    def database(self) -> Path:
        return self.data / "plimsoll.db"

    @property
    def prompt_cache(self) -> Path:
        """Not in `cache`, since it holds the text of this data folder's chats."""
        return self.data / "prompt-cache"

    @property
    def settings(self) -> Path:
        return self.data / "settings.yaml"


def _shipped(name: str) -> Path:
    """A wheel has it inside the package, and a checkout at its top."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name
