"""The hub, the disk and conversions, in the words and shapes that the page shows."""

from typing import Any

from plimsoll.app import App
from plimsoll.catalog.converting.targets import Target, can_convert, targets
from plimsoll.catalog.hub.files import Gated
from plimsoll.catalog.hub.hub_id import parse_hub_id
from plimsoll.catalog.hub.search import HubModel
from plimsoll.core.units import format_bytes
from plimsoll.engine.hub import Offer
from plimsoll.web.live.views import FORMAT_NAMES

View = dict[str, Any]

_VERDICTS = {"fits": "Fits", "tight": "Tight fit", "too_big": "Will not fit", None: "Cannot be loaded here"}


def sources(app: App) -> View:
    listed, disk = app.catalog.list(), app.hub.disk_use()
    ours = disk.downloaded_bytes + disk.converted_bytes
    # With nothing of ours on the disk, no model's files need be looked at.
    deletable = filter(app.hub.can_delete, listed) if ours else ()
    return {
        "token": app.hub.token_source(),
        "disk": {
            "used": format_bytes(ours + disk.unfinished_bytes),
            "free": format_bytes(disk.free_bytes),
            "downloaded": format_bytes(disk.downloaded_bytes),
            "converted": format_bytes(disk.converted_bytes),
            "unfinished": format_bytes(disk.unfinished_bytes) if disk.unfinished_bytes else None,
        },
        "deletable": [
            {"name": facts.name, "size": format_bytes(facts.size_bytes)}
            for facts in sorted(deletable, key=lambda facts: -facts.size_bytes)
        ],
        "convertible": [facts.name for facts in listed if can_convert(facts)],
    }


def prompt_cache(app: App) -> View:
    use = app.saved_prompts.use()
    used = format_bytes(use.used_bytes) if use.used_bytes else None
    return {"used": used, "limit": use.limit_gib, "problem": use.problem}


def look_up(app: App, text: str) -> View:
    """A repository's quants, the one quant that was named, or else the results of a search."""
    hub_id = parse_hub_id(text)
    if hub_id is None:
        return {"results": [_result(model) for model in app.hub.search(text)]}
    try:
        offers = [app.hub.offer(text)] if hub_id.choice else app.hub.offers(text)
    except Gated as error:
        return {"problem": str(error), "needsToken": True}
    return {
        "repository": hub_id.repository,
        "narrowed": bool(hub_id.choice),
        "offers": [_offer(offer) for offer in offers],
    }


def conversions(app: App, name: str) -> list[View]:
    found = targets(app.catalog.find(name), app.folders.models, app.loaders.state("mlx").usable)
    return [_target(target) for target in found]


def _result(model: HubModel) -> View:
    downloads = f"{model.downloads:,} download{'' if model.downloads == 1 else 's'} a month"
    return {"id": model.id, "details": [FORMAT_NAMES[model.kind], downloads], "gated": model.gated}


def _offer(offer: Offer) -> View:
    memory = f"{'about ' if offer.rough else ''}{format_bytes(offer.total_bytes)} of memory"
    context = [f"{offer.n_ctx:,} tokens"] if offer.n_ctx else []
    return {
        "spec": offer.spec,
        "label": offer.label,
        "size": format_bytes(offer.size_bytes),
        "verdict": offer.verdict,
        "words": _VERDICTS[offer.verdict],
        "need": [memory, *context] if offer.verdict else [],
        "budget": format_bytes(offer.budget_bytes) if offer.verdict else None,
        "problem": offer.problem,
        "recommended": offer.recommended,
        "downloaded": offer.downloaded,
    }


def _target(target: Target) -> View:
    note = "made already" if target.exists else f"about {format_bytes(target.size_bytes)}"
    return {
        "format": target.format,
        "quant": target.quant,
        "label": f"{FORMAT_NAMES[target.format]} {target.quant or 'at the same precision'} ({note})",
        "usual": target.usual,
        "exists": target.exists,
        "requantises": target.requantises,
    }
