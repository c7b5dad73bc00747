"""Each of our parsers as a function of bytes, with good inputs for it."""

import json
from contextlib import closing, contextmanager, suppress

from plimsoll.batches.rows import parse_rows, read_text
from plimsoll.catalog.inspecting.model_file import inspect_file
from plimsoll.catalog.inspecting.model_folder import inspect_folder
from plimsoll.characters.fields import character_from
from plimsoll.characters.formats import read_fields
from plimsoll.chats.archive import import_into, records_of
from plimsoll.chats.database import Database
from plimsoll.chats.store import ChatStore
from plimsoll.core.errors import PlimsollError
from plimsoll.options.preset_file import read_preset
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.renderer import Renderer
from plimsoll.textgen.importing.chat_log import read_chat_log
from tests.catalog.builders import CONFIG, LLAMA, folder_files, ggml, gguf, write, write_files
from tests.characters.cards import SEFA
from tests.chats.stored import as_export
from tests.prompts.exchanges import CALLS, FAMILIES, QUESTION, TOOLS, info, read_parts


def contents(folder, *patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(folder.glob(pattern))]


@contextmanager
def model_files(samples, folder):
    vocabulary = {"tokenizer.ggml.tokens": ["ab"] * 1030, "tokenizer.ggml.eos_token_id": 2}
    examples = [gguf(width=1), gguf(LLAMA | vocabulary, width=1), ggml()[:200]]
    yield lambda content: inspect_file(write(folder / "m.gguf", content)), examples


@contextmanager
def model_configs(samples, folder):
    write_files(folder, folder_files())
    quantised = CONFIG | {"quantization_config": {"quant_method": "awq", "bits": 4}, "text_config": CONFIG}
    examples = [json.dumps(config).encode() for config in (CONFIG, quantised)]
    yield lambda content: inspect_folder(write(folder / "config.json", content).parent), examples


@contextmanager
def cards(samples, folder):
    examples = contents(samples / "textgen", "characters/*", "made/characters/*", "made/cards/*")
    yield lambda content: character_from(read_fields(content)), [*examples, json.dumps(SEFA).encode()]


@contextmanager
def presets(samples, folder):
    examples = contents(samples / "textgen", "presets-*/*.yaml")
    yield lambda content: read_preset("p", write(folder / "p.yaml", content)), examples


@contextmanager
def textgen_logs(samples, folder):
    yield read_chat_log, contents(samples / "textgen/made/logs", "gen[12]/*", "gen[34]/*/**/*.json")


@contextmanager
def exports(samples, folder):
    with closing(Database(folder / "chats.db")) as database:
        store = ChatStore(database)
        assert import_into(store, as_export("Ahoy", "Ahoy")).chat_ids
        yield lambda content: import_into(store, content), [json.dumps(list(records_of(store))).encode()]


@contextmanager
def batches(samples, folder):
    def parse(content):
        for name in ("a.jsonl", "a.csv", "a.txt"):
            with suppress(PlimsollError):
                parse_rows(read_text(write(folder / name, content)), name, "prompt")

    yield (
        parse,
        [b'{"prompt": "a", "seed": 1}', json.dumps({"messages": [QUESTION]}).encode(), b'id,prompt\n1,"a"\n'],
    )


@contextmanager
def function_calls(samples, folder):
    """Each input names its family in its first byte, and arrives in pieces of a token's length."""

    def parse(content):
        text = content[1:].decode(errors="replace")
        pieces = [text[start : start + 4] for start in range(0, len(text), 4)]
        read_parts(exchanges[sum(content[:1]) % len(exchanges)], pieces)

    with closing(Renderer()) as renderer:
        paths = [samples / "chat-templates" / f"{FAMILIES[family]}.jinja" for family in CALLS]
        templates = [info(path.read_text(encoding="utf-8")) for path in paths]
        exchanges = [prepare_exchange(renderer, each, [QUESTION], tools=TOOLS) for each in templates]
        yield parse, [bytes([number]) + call.encode() for number, call in enumerate(CALLS.values())]


PARSERS = {
    each.__name__: each
    for each in (model_files, model_configs, cards, presets, textgen_logs, exports, batches, function_calls)
}
