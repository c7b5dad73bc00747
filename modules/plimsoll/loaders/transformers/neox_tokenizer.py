"""GPT-NeoX's tokenizer, for checkpoints in mamba_ssm's layout that have none of their own."""

import os
from pathlib import Path

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.mamba_ssm import TOKENIZER_REPOSITORY
from plimsoll.loaders.transformers import USERS_OFFLINE_SETTING
from plimsoll.processes.service import Service

_FILE = "tokenizer.json"
_TIME_LIMIT_SECONDS = 120


def find_neox_tokenizer(model_folder: Path) -> Path:
    """Its tokenizer.json, from the Hugging Face cache or else the hub."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(TOKENIZER_REPOSITORY, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    # This process is kept off the network, so another fetches it, unless the user has forbidden that.
    offline = os.environ.get(USERS_OFFLINE_SETTING, os.environ.get("HF_HUB_OFFLINE", "0"))
    fetcher = Service(f"{__name__}:_Fetcher", role="The download", environment={"HF_HUB_OFFLINE": offline})
    try:
        return Path(fetcher.call("fetch", timeout=_TIME_LIMIT_SECONDS))
    except (PlimsollError, TimeoutError) as error:
        raise PlimsollError(
            f"{model_folder} has no tokenizer, and the one that Mamba was trained with could not be fetched "
            f"({str(error) or 'no answer in two minutes'}). Copy {_FILE} from "
            f"https://huggingface.co/{TOKENIZER_REPOSITORY} into that folder."
        ) from None
    finally:
        fetcher.close()


class _Fetcher:
    def fetch(self) -> str:
        from huggingface_hub import constants, hf_hub_download

        if constants.HF_HUB_OFFLINE:
            raise PlimsollError("HF_HUB_OFFLINE is set")
        try:
            return hf_hub_download(TOKENIZER_REPOSITORY, _FILE)
        except Exception as error:
            response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            cause = f"the hub answered {response.status_code}" if response else "the hub cannot be reached"
            raise PlimsollError(cause) from None
