"""Reading the API's answers, and holding them to OpenAI's published description."""

import json
from dataclasses import dataclass
from pathlib import Path

import jsonschema
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import Server

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
WEATHER_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 20}, "unit": {"enum": ["C", "F"]}},
    "required": ["city", "unit"],
    "additionalProperties": False,
}
WEATHER = {"name": "get_weather", "description": "The weather in a city.", "parameters": WEATHER_SCHEMA}


@dataclass
class ApiServer:
    running: Server
    data: Path

    @property
    def url(self):
        return self.running.url


def events(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/event-stream")
    lines = [line.removeprefix("data: ") for line in response.text.split("\n") if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def metric(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


class OpenAiSpec:
    def __init__(self, path):
        self._components = _with_nulls(json.loads(path.read_text(encoding="utf-8"))["components"])

    def check(self, name, value):
        schema = {"$ref": f"#/components/schemas/{name}", "components": self._components}
        jsonschema.Draft202012Validator(schema).validate(value)
        return value


def _with_nulls(node):
    """The document still uses OpenAPI 3.0's `nullable` in places."""
    if isinstance(node, list):
        return [_with_nulls(item) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {key: _with_nulls(value) for key, value in node.items()}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain
