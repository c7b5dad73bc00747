"""What the API tab shows."""

from typing import Any

from plimsoll.core.installation import Installation
from plimsoll.core.traffic import Traffic, Visit


def describe_traffic(traffic: Traffic) -> dict[str, Any]:
    return {
        "address": traffic.address,
        "command": Installation.locate().command("--api"),
        "needsKey": traffic.needs_key,
        "requests": [_request(visit) for visit in traffic.recent()],
    }


def _request(visit: Visit) -> dict[str, Any]:
    usages = visit.usages
    seconds = sum(usage.reply_seconds for usage in usages)
    return {
        "route": f"{visit.method} {visit.path}",
        "at": visit.at,
        "client": visit.client,
        "model": visit.model,
        "status": visit.status,
        "seconds": visit.seconds,
        "promptTokens": sum(usage.prompt_tokens for usage in usages),
        "cachedTokens": sum(usage.cached_tokens for usage in usages),
        "replyTokens": sum(usage.reply_tokens for usage in usages),
        "speed": sum(usage.reply_steps for usage in usages) / seconds if seconds else None,
        "problem": visit.problem,
        "notices": visit.notices,
    }
