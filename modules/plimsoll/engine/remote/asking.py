"""What a server cannot be asked, and asking it for the likeliest next tokens."""

from dataclasses import replace

from plimsoll.core.errors import BadInput
from plimsoll.core.events import Done, Failed
from plimsoll.core.reply_form import Grammar
from plimsoll.engine.job import Request
from plimsoll.engine.remote.dialects.openai import Dialect
from plimsoll.options.sampling import SamplingOptions

_GRAMMARS = {
    "json_schema": "a JSON schema",
    "regex": "a regular expression",
    "gbnf": "a GBNF grammar",
    "lark": "a Lark grammar or a required function call",
}


def checked_sampling(request: Request, grammar: Grammar | None, dialect: Dialect) -> SamplingOptions:
    """A reply that would look right without being so is refused. Raises BadInput."""
    host = dialect.link.address.host
    if grammar and grammar.kind not in dialect.grammars:
        raise BadInput(
            f"{host} cannot hold a reply to {_GRAMMARS[grammar.kind]}. Leave that out, or use a local model."
        )
    if grammar and request.form.written:
        raise BadInput(
            "A remote model cannot continue a reply that follows a schema or grammar. Regenerate it."
        )
    if not (survey := request.survey):
        return request.sampling
    if survey.along or survey.after_samplers:
        raise BadInput(
            "A remote model gives only its own odds of the next token. Use a local model for this."
        )
    return SamplingOptions(max_new_tokens=1, temperature=0, logprobs=survey.count)


def survey_result(done: Done, host: str) -> Done | Failed:
    if not (done.logprobs and done.logprobs[0].alternatives):
        return Failed(f"{host} gave no odds for the next token. Use a local model to see them.")
    return replace(done, reason="end", token_ids=(), explanation="", logprobs=done.logprobs[0].alternatives)
