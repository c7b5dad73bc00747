"""The fields that the generating routes share. Those that no one here knows are passed over."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions

MOST_REPLIES = 128
_WITHOUT_EFFECT = ("negative_prompt", "prompt_lookup_num_tokens", "static_cache", "banned_strings")
_NOT_AN_OPTION_HERE = ("logprobs", "max_new_tokens")  # each protocol has its own word for these
ReplyLimit = Annotated[
    int | None, Field(ge=-1, le=2**63, description="The most tokens in a reply. -1 sets no limit.")
]


class Body(BaseModel):
    """A null means the same as leaving the field out."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return (
            {key: value for key, value in given.items() if value is not None}
            if isinstance(given, dict)
            else given
        )

    @property
    def others(self) -> dict[str, Any]:
        return self.model_extra or {}


def _describe_sampling(schema: dict[str, Any]) -> None:
    kinds = {bool: "boolean", int: "integer", float: "number", str: "string", tuple: "array", dict: "object"}
    for name, option in SamplingOptions.declared().items():
        if name not in _NOT_AN_OPTION_HERE:
            described: dict[str, Any] = {"type": kinds[option.kind], "description": option.about.help}
            limits = {"minimum": option.minimum, "maximum": option.maximum}
            described |= {key: limit for key, limit in limits.items() if limit is not None}
            schema["properties"].setdefault(
                name, described | ({"items": {"type": "string"}} if option.kind is tuple else {})
            )


class Generating(Body):
    model_config = ConfigDict(json_schema_extra=_describe_sampling)

    model: str | None = Field(None, description="A name from /v1/models. Any other means the loaded model.")
    stream: bool = False
    max_tokens: ReplyLimit = None
    preset: str | None = Field(None, description="A preset, in place of the request's sampler fields.")
    truncation_length: int = Field(
        0, ge=0, description="A limit on prompt and reply together; 0 is the context."
    )
    auto_max_new_tokens: bool = Field(False, description="Let the reply fill the context.")
    max_tokens_second: float = Field(0, ge=0, le=1e9, description="Slow the reply down; 0 does not.")

    def reply_limit(self) -> int | None:
        return self.max_tokens

    def sampling_changes(self) -> dict[str, Any]:
        changes = {
            name: value
            for name, value in self.others.items()
            # Front ends send every box that they have, also the empty ones.
            if SamplingOptions.knows(name) and name != "logprobs" and value not in ("", {})
        }
        if isinstance(seed := changes.get("seed"), int) and -(2**63) <= seed < -1:
            changes["seed"] = seed % 2**64
        if (limit := self.reply_limit()) == 0:
            raise PlimsollError("The reply's limit must be at least 1 token. Leave it out to set none.")
        if limit is not None or self.auto_max_new_tokens:
            changes["max_new_tokens"] = None if limit == -1 or self.auto_max_new_tokens else limit
        return changes

    def notices(self) -> list[str]:
        return [f"{name} has no effect in Plimsoll." for name in _WITHOUT_EFFECT if self.others.get(name)]


class Conversing(Generating):
    enable_thinking: bool | None = Field(None, description="False switches a model's reasoning off.")
    preserve_thinking: bool | None = Field(None, description="Passed to the chat template.")
    chat_template_kwargs: dict[str, Any] = Field({}, description="Variables for the chat template.")
