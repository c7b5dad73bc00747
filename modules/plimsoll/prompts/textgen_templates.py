"""The two forms of textgen's YAML templates, as Jinja that means the same here."""

import json
import re
from collections.abc import Mapping
from typing import Any

_TURN = re.compile(r"(?>(.*?)<\|user-message\|>)(.*?)<\|bot-message\|>(.*)", re.DOTALL)
# ChatML has no BOS, and the others write it themselves.
_NEEDS_NO_BOS = re.compile(r"""bos_token|<\|im_start\|>|<\|begin_of_text\|>|<bos>|<BOS_TOKEN>|['"]<s>""")
_EXCHANGES = """\
{%- for message in turns -%}
    {%- if message.role != loop.cycle('user', 'assistant') -%}
        {{- raise_exception('The user and the assistant must take turns.') -}}
    {%- elif message.role == 'user' -%}
        {{- before_user + message.content -}}
    {%- else -%}
        {{- before_reply + message.content + after_reply -}}
    {%- endif -%}
{%- endfor -%}
{%- if add_generation_prompt -%}
    {{- before_reply.rstrip(' ') -}}
{%- endif -%}
"""


def template_in(fields: Mapping[str, Any]) -> str | None:
    source = fields.get("instruction_template")
    if not isinstance(source, str):
        source = _from_turns(fields)
    # textgen leaves BOS to the tokenizer, and we leave it to the template.
    return source and (source if _NEEDS_NO_BOS.search(source) else "{{ bos_token }}" + source)


def _from_turns(fields: Mapping[str, Any]) -> str | None:
    def text(key: str) -> str:
        return "" if fields.get(key) is None else str(fields[key])

    if not (turn := _TURN.fullmatch(text("turn_template").replace("\\n", "\n"))):
        return None
    parts = (part.replace("<|user|>", text("user")).replace("<|bot|>", text("bot")) for part in turn.groups())
    lines = [
        f"{{%- set {name} = {_quoted(part)} -%}}"
        for name, part in zip(("before_user", "before_reply", "after_reply"), parts, strict=True)
    ]
    before, slot, after = text("context").partition("<|system-message|>")
    if slot:
        system = f"messages[0].content if has_system else {_quoted(text('system_message'))}"
        lines += [
            "{%- set has_system = messages[0].role == 'system' -%}",
            "{%- set turns = messages[1:] if has_system else messages -%}",
            f"{{{{- {_quoted(before)} + ({system}) + {_quoted(after)} -}}}}",
        ]
    else:  # a system prompt is then refused, and so the renderer puts it in the first message
        lines += ["{%- set turns = messages -%}", f"{{{{- {_quoted(before)} -}}}}"]
    return "\n".join([*lines, _EXCHANGES])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
