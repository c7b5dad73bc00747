"""The log line after each reply, in the form that textgen's users and their scripts know."""

import logging

from plimsoll.core.events import Done, Failed

_log = logging.getLogger(__name__)


def log_ending(event: Done | Failed) -> None:
    if isinstance(event, Failed):
        _log.warning("%s", event.message)
        return
    if event.logprobs and not event.token_ids:  # only the next token's odds were asked for
        return
    usage = event.usage
    seconds = usage.prompt_seconds + usage.reply_seconds
    _log.info(
        "Output generated in %.2f seconds (%.2f tokens/s, %d tokens, context %d, seed %d)",
        seconds,
        usage.reply_tokens / seconds if seconds else 0,
        usage.reply_tokens,
        usage.prompt_tokens,
        event.seed,
    )
    if event.explanation and not usage.reply_tokens:
        _log.info("%s", event.explanation)
