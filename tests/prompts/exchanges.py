"""What the tests of exchanges share."""

import json
import random

from plimsoll.core.prompt import TokenizerInfo
from plimsoll.prompts.calls.families import GPT_OSS, MISTRAL_LIST
from plimsoll.prompts.calls.replay import for_format, replayed
from plimsoll.prompts.pieces import CallArguments, CallStart, join_pieces

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
FAMILIES = {
    "hermes": "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
    "qwen": "Qwen-Qwen3-0.6B",
    "qwen-coder": "Qwen3-Coder",
    "qwen3.5": "Qwen3.5-4B",
    "glm": "GLM-4.7-Flash",
    "llama": "meta-llama-Llama-3.1-8B-Instruct",
    "nemo": "mistralai-Mistral-Nemo-Instruct-2407",
    "mistral-small": "Mistral-Small-3.2-24B-Instruct-2506",
    "ministral": "mistralai-Ministral-3-14B-Reasoning-2512",
    "gemma": "google-gemma-4-31B-it",
    "gpt-oss": "openai-gpt-oss-120b",
    "functionary": "meetkai-functionary-medium-v3.1",
    "gemma-2": "google-gemma-2-2b-it",
}
HERMES = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
CODER = "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>"
LLAMA = '{"name": "weather", "parameters": {"city": "Oslo"}}'
GEMMA = '<|tool_call>call:weather{city:<|"|>Oslo<|"|>}<tool_call|>'
NEXT = "<|end|><|start|>assistant"
HARMONY = '<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{"city":"Oslo"}'
CALLS = {
    "qwen": HERMES,
    "qwen3.5": f"</think>{CODER}",
    "glm": "</think><tool_call>weather<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>",
    "llama": LLAMA,
    "nemo": f"[TOOL_CALLS][{LLAMA}]",
    "ministral": '[TOOL_CALLS]weather[ARGS]{"city": "Oslo"}',
    "gemma": GEMMA,
    "gpt-oss": HARMONY,
}
QUESTION = {"role": "user", "content": "What is the weather?"}


def tool(name, required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    function = {"name": name, "description": f"The {name} function", "parameters": parameters}
    return {"type": "function", "function": function}


WEATHER = tool(
    "weather",
    required=["city"],
    city={"type": "string", "description": "Its name"},
    days={"type": "integer", "description": "How many"},
    exact={"type": "boolean", "description": "No rounding"},
    hours={"type": "array", "items": {"type": "number"}, "description": "Which"},
    style={"type": "object", "properties": {"tone": {"type": "string"}}, "description": "How"},
    unit={"type": "string", "enum": ["C", "F"], "description": "Of heat"},
)
TOOLS = [WEATHER, tool("clock")]


def info(template, **markers):
    return TokenizerInfo(template, {"bos_token": "<s>", "eos_token": "</s>"}, **markers)


def calling(*calls, content=None, first_id=0):
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [
            {
                "id": f"call_{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(given)},
            }
            for n, (name, given) in enumerate(calls, first_id)
        ],
    }


def result(number, content):
    return {"role": "tool", "tool_call_id": f"call_{number}", "content": content}


def read_parts(exchange, parts):
    parser = exchange.new_parser()
    pieces = [piece for part in parts for piece in parser.feed(part)] + parser.finish()
    started = -1
    for piece in pieces:
        started += isinstance(piece, CallStart)
        assert not isinstance(piece, CallStart | CallArguments) or piece.index == started
    return join_pieces(pieces)


def read(exchange, text):
    """The reply, which must be the same whole, character by character, and in random parts."""
    whole = read_parts(exchange, [text])
    cuts = sorted(random.Random(text).choices(range(len(text) + 1), k=len(text) // 6))
    assert read_parts(exchange, [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]) == whole
    assert read_parts(exchange, text) == whole
    return whole


def calls_of(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.calls]


def written_calls(renderer, template, calls):
    """What the template shows the model writing, from the first call's start to the last one's end."""
    call_format = renderer.habits(info(template)).call_format
    messages = for_format(replayed([QUESTION, calling(*calls)]), call_format)
    text = renderer.render(info(template), messages, TOOLS, add_generation_prompt=False).prompt.text
    text = text[text.rindex(QUESTION["content"]) :]
    text = text[text.index(" to=" if call_format is GPT_OSS else call_format.opens.strip() or "{") :]
    last = call_format.closes.strip() or ("]" if call_format is MISTRAL_LIST else "}")
    return text[: text.rindex(last) + len(last)]
