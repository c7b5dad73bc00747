"""Earlier calls and their results, from the form that clients send to the one that templates take."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.described import in_words
from plimsoll.prompts.calls.values import is_plain_json, valid_json
from plimsoll.prompts.chat import ChatMessage


def replayed(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Content is text, arguments are objects, and results follow their calls in the same order."""
    tidy: list[ChatMessage] = []
    # An empty reply would teach the model to say nothing, and some templates refuse one.
    spoken = (m for m in messages if m["role"] != "assistant" or m.get("content") or m.get("tool_calls"))
    for are_results, group in itertools.groupby(map(_tidied, spoken), lambda one: one["role"] == "tool"):
        run = list(group)
        tidy += _matched(run, tidy[-1].get("tool_calls", ()) if tidy else ()) if are_results else run
    return tidy


def for_format(messages: Sequence[ChatMessage], call_format: CallFormat) -> list[ChatMessage]:
    shaped = list(messages)
    if call_format.words_as_reasoning:
        shaped = list(map(_words_as_reasoning, shaped))
    if call_format.separator is None:
        shaped = list(_one_call_at_a_time(shaped))
    if call_format.nine_character_ids:
        shaped = list(map(_with_short_ids, shaped))
    return shaped


def _tidied(message: ChatMessage) -> ChatMessage:
    tidy = {key: value for key, value in message.items() if key != "tool_calls"}
    tidy["content"] = message.get("content") or ""
    if message["role"] == "assistant" and message.get("tool_calls"):
        tidy["tool_calls"] = [_call(call, index) for index, call in enumerate(message["tool_calls"])]
    return tidy


def _call(call: Mapping[str, Any], index: int) -> dict[str, Any]:
    function = {"name": call["function"]["name"], "arguments": _object(call["function"].get("arguments"))}
    return {"id": call.get("id") or f"call_{index}", "type": "function", "function": function}


def _object(arguments: Any) -> Mapping[str, Any]:
    if isinstance(arguments, Mapping):
        return arguments
    text = str(arguments or "").strip() or "{}"
    parsed = json.loads(valid_json(text) or "null")
    # Clients replay a call that was cut off too. The model should see what it wrote.
    return parsed if isinstance(parsed, dict) and is_plain_json(parsed) else {"invalid_arguments": text}


def _matched(results: list[ChatMessage], calls: Sequence[Mapping[str, Any]]) -> list[ChatMessage]:
    """Many templates show no ids, so only the order tells the model which result is which call's."""
    by_place: dict[int, ChatMessage] = {}
    strays = []
    for result in results:
        free = [place for place in range(len(calls)) if place not in by_place]
        given = result.get("tool_call_id")
        places = [place for place in free if not given or calls[place]["id"] == given]
        if places:
            call = calls[places[0]]
            by_place[places[0]] = {**result, "tool_call_id": call["id"], "name": call["function"]["name"]}
        else:
            strays.append(in_words(result))  # templates refuse or drop a result of no call
    return [by_place[place] for place in sorted(by_place)] + strays


def _words_as_reasoning(message: ChatMessage) -> ChatMessage:
    if "tool_calls" not in message or not message["content"]:
        return message
    reasoning = "\n\n".join(filter(None, [message.get("reasoning_content"), message["content"]]))
    return {**message, "content": "", "reasoning_content": reasoning}


def _one_call_at_a_time(messages: Sequence[ChatMessage]) -> Iterator[ChatMessage]:
    waiting = list(reversed(messages))
    while waiting:
        message = waiting.pop()
        if "tool_calls" not in message:
            yield message
        for call in message.get("tool_calls", ()):
            yield {**message, "tool_calls": [call]}
            message = {"role": "assistant", "content": ""}
            if waiting and waiting[-1].get("tool_call_id") == call["id"]:
                yield waiting.pop()


def _with_short_ids(message: ChatMessage) -> ChatMessage:
    if message["role"] == "tool":
        return {**message, "tool_call_id": _short_id(message["tool_call_id"])}
    if "tool_calls" in message:
        calls = [{**call, "id": _short_id(call["id"])} for call in message["tool_calls"]]
        return {**message, "tool_calls": calls}
    return message


def _short_id(given: str) -> str:
    if re.fullmatch("[a-zA-Z0-9]{9}", given):
        return given
    return hashlib.sha256(given.encode(errors="replace")).hexdigest()[:9]
