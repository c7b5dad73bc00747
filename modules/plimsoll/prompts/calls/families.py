"""The formats that are known, and how to tell which one a template writes."""

from dataclasses import replace

from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.channels import CHANNEL, ChannelCalls
from plimsoll.prompts.calls.gemma import GemmaCalls
from plimsoll.prompts.calls.json_formats import NamedCalls, ObjectCalls
from plimsoll.prompts.calls.tagged import TaggedCalls

HERMES = ObjectCalls(opens="<tool_call>\n", closes="\n</tool_call>", separator="\n")
LLAMA = ObjectCalls(opens="", optional_opener="<|python_tag|>", key="parameters", separator=None)
MISTRAL = NamedCalls(opens="[TOOL_CALLS]", before_arguments="[ARGS]", nine_character_ids=True)
MISTRAL_LIST = ObjectCalls(opens="[TOOL_CALLS]", listed=True, separator=", ", nine_character_ids=True)
QWEN_CODER = TaggedCalls(
    opens="<tool_call>\n",
    before_name="<function=",
    after_name=">",
    before_key="<parameter=",
    after_key=">",
    after_value="</parameter>",
    after_arguments="</function>",
    closes="\n</tool_call>",
    line_break="\n",
    separator="\n",
)
GLM = TaggedCalls(
    opens="<tool_call>",
    before_key="<arg_key>",
    after_key="</arg_key>",
    before_value="<arg_value>",
    after_value="</arg_value>",
    closes="</tool_call>",
)
GEMMA = GemmaCalls(
    opens="<|tool_call>",
    closes="<tool_call|>",
    quote='<|"|>',
    stop=("<|tool_response>",),
    words_as_reasoning=True,
)
GPT_OSS = ChannelCalls(opens=CHANNEL, separator=None, stop=("<|call|>",), words_as_reasoning=True)

# By how the template writes a call of `probe` with the argument `key`, less its white space.
_SIGNS: tuple[tuple[str, CallFormat], ...] = (
    ('<tool_call>{"name":"probe","arguments":{"key"', HERMES),
    ("<tool_call><function=probe><parameter=key>", QWEN_CODER),
    ("<tool_call>probe<arg_key>key", GLM),
    ('{"name":"probe","parameters":{"key"', LLAMA),
    ("[TOOL_CALLS]probe[ARGS]", MISTRAL),
    ("[TOOL_CALLS]probe[CALL_ID]", replace(MISTRAL, before_id="[CALL_ID]")),
    ('[TOOL_CALLS][{"name":"probe"', MISTRAL_LIST),
    ("<|tool_call>call:probe{key:", GEMMA),
    ("to=functions.probe<|channel|>", GPT_OSS),
    ('<function=probe>{"key"', NamedCalls(opens="<function=", before_arguments=">", closes="</function>")),
    (
        '<tool_calls>[{"name":"probe","arguments"',
        ObjectCalls(opens="<tool_calls>", closes="</tool_calls>", listed=True, separator=", "),
    ),
)


def format_in(rendered_probe: str) -> CallFormat | None:
    dense = "".join(rendered_probe.split())
    return next((call_format for sign, call_format in _SIGNS if sign in dense), None)
