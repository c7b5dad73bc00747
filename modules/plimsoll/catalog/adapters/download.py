"""Downloads an adapter into the Hugging Face cache. Runs as a subtask."""

from pathlib import Path

from plimsoll.catalog.adapters.finding import files_of_adapter
from plimsoll.catalog.hub import hub_download
from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.catalog.ledger import Ledger
from plimsoll.core.work import Work


def download(hub_id: HubId, cache: Path, token: str | None, ledger: Ledger, work: Work) -> None:
    hub_download.download(hub_id, cache, token, ledger, work, choose=files_of_adapter)
