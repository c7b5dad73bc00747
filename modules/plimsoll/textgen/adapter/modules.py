"""textgen's package `modules`, as far as extensions commonly use it. Each script gets its own."""

import argparse
import contextlib
import functools
import logging
import re
from collections.abc import Callable
from typing import Any

from plimsoll.characters.library import Library
from plimsoll.textgen.adapter.generation import Generation
from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.importing import running_scripts
from plimsoll.textgen.adapter.namespace import Namespace, lacking
from plimsoll.textgen.adapter.old_gradio import OldGradio
from plimsoll.textgen.adapter.stand_ins import StandIns
from plimsoll.textgen.adapter.state import State, with_names

_REDRAW_KEYS = ("history", "name1", "name2", "mode", "chat_style", "character_menu")
_MODEL_TAB = "models are loaded and unloaded on the Model tab"
_STORED_CHAT = "an extension cannot change a stored chat"


def textgen_modules(host: Host, gradio: OldGradio, stand_ins: StandIns) -> Namespace:
    generation = Generation(host)

    def idle(name: str, reason: str, result: Any = None) -> Callable[..., Any]:
        def function(*arguments: Any, **named: Any) -> Any:
            host.notify(f"Its call of {name} does nothing: {reason}.")
            return result

        return function

    def gather_interface_values(*values: Any) -> State:
        return host.state() | dict(zip(stand_ins.input_elements, values, strict=False))

    modules: dict[str, dict[str, Any]] = {
        "chat": {
            "generate_chat_prompt": generation.generate_chat_prompt,
            "replace_character_names": with_names,
            "redraw_html": lambda *arguments, **named: "",  # its place, `display`, gives the notice
            "save_history": idle("save_history", _STORED_CHAT),
            "save_persistent_history": idle("save_persistent_history", _STORED_CHAT),
        },
        "extensions": {"apply_extensions": _apply_extensions},
        "html_generator": {"fix_newlines": lambda string: re.sub(r"\n+", "\n\n", string).strip()},
        "logging_colors": {"logger": logging.getLogger(f"plimsoll.extensions.{host.folder.name}")},
        "models": {
            "load_model": idle("load_model", _MODEL_TAB, (None, None)),
            "reload_model": idle("reload_model", _MODEL_TAB),
            "unload_model": idle("unload_model", _MODEL_TAB),
        },
        "text_generation": {
            "encode": generation.encode,
            "decode": generation.decode,
            "generate_reply": generation.generate_reply,
            "generate_reply_HF": generation.generate_reply_custom,
            "generate_reply_custom": generation.generate_reply_custom,
            "get_encoded_length": generation.get_encoded_length,
            "get_max_prompt_length": generation.get_max_prompt_length,
            "stop_everything_event": generation.stop_everything_event,
        },
        "ui": {
            "create_refresh_button": functools.partial(_create_refresh_button, gradio),
            "gather_interface_values": gather_interface_values,
            "list_interface_input_elements": lambda: list(stand_ins.input_elements),
            "refresh_symbol": "↻",
        },
        "ui_chat": {"reload_arr": _REDRAW_KEYS},
        "utils": {
            "gradio": stand_ins.several,
            "get_available_characters": lambda: list(Library(host.data_folder).characters.list().items),
        },
        "web_search": {"safe_get": _safe_get},
    }
    made = {name: Namespace(f"modules.{name}", host.notify, names) for name, names in modules.items()}
    return Namespace("modules", host.notify, made | {"shared": _shared(host, generation, stand_ins)})


def _shared(host: Host, generation: Generation, stand_ins: StandIns) -> Namespace:
    handle = host.handle

    def encode(text: str, add_special_tokens: bool = True) -> list[int]:
        return handle.encode(text, add_special_tokens)

    def decode(token_ids: Any, skip_special_tokens: bool = False) -> str:
        return generation.decode(token_ids, skip_special_tokens)

    model = Namespace("shared.model", host.notify, {})
    tokenizer = Namespace("shared.tokenizer", host.notify, {"encode": encode, "decode": decode})
    fixed = {
        "gradio": stand_ins,
        "input_elements": stand_ins.input_elements,
        "is_chat": lambda: True,
        "is_seq2seq": False,
        "processing_message": "*Is typing...*",
    }
    live: dict[str, Callable[[], Any]] = {
        "args": functools.cache(lambda: _arguments(host)),
        "settings": lambda: _Settings(host),
        "model": lambda: handle.model and model,
        "tokenizer": lambda: handle.model and tokenizer,
        "model_name": lambda: loaded.name if (loaded := handle.model) else "None",
        "lora_names": lambda: list(loaded.adapters) if (loaded := handle.model) else [],
        "stop_everything": lambda: bool(host.reply and host.reply.context.stop.is_set()),
        "user_data_dir": lambda: host.data_folder,
    }
    return Namespace("modules.shared", host.notify, fixed, live)


def _arguments(host: Host) -> Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in ("listen", "api", "nowebui", "verbose", "cpu", "trust-remote-code"):
        parser.add_argument(f"--{name}", action="store_true")
    for name, kind in (("listen-host", str), ("listen-port", int), ("api-port", int)):
        parser.add_argument(f"--{name}", f"--{name.replace('-', '_')}", type=kind)
    flags = parser.parse_args([])
    with contextlib.suppress(argparse.ArgumentError):
        flags = parser.parse_known_args()[0]
    off = dict.fromkeys(("share", "public_api", "multi_user", "portable", "notebook", "no_stream"), False)
    live: dict[str, Callable[[], Any]] = {
        "model": lambda: (model := host.handle.model) and model.name,
        "loader": lambda: (model := host.handle.model) and model.loader,
        "model_dir": lambda: str(host.data_folder / "models"),
        "extensions": lambda: [script.name for script in running_scripts()],
    }
    return Namespace("shared.args", host.notify, vars(flags) | off | {"chat": True}, live)


class _Settings(dict[str, Any]):
    """A copy, as things are now."""

    def __init__(self, host: Host) -> None:
        own = {f"{host.folder.name}-{key}": value for key, value in host.handle.settings.items()}
        state = host.state()
        super().__init__(state | own, character=state["character_menu"])
        self._notify = host.notify

    def __missing__(self, key: str) -> Any:
        raise KeyError(lacking(f"shared.settings[{key!r}]"))

    def __setitem__(self, key: str, value: Any) -> None:
        self._notify(f"It sets shared.settings[{key!r}], which changes nothing in Plimsoll.")
        super().__setitem__(key, value)


def _apply_extensions(kind: str, *given: Any, **named: Any) -> Any:
    scripts = running_scripts()
    if kind in ("css", "js"):
        return "".join(script.text(f"custom_{kind}") for script in scripts)
    if kind not in ("input", "output", "bot_prefix", "chat_input", "state", "history"):
        raise ValueError(lacking(f"apply_extensions({kind!r})"))
    value, *rest = given
    for script in scripts:
        if kind == "chat_input":
            value, rest[0] = script.modify_chat_input(value, *rest, **named)
        elif kind in ("state", "history"):
            value = script.modify_dict(f"{kind}_modifier", value)
        else:
            value = script.modify_text(f"{kind}_modifier", value, *rest, **named)
    return (value, rest[0]) if kind == "chat_input" else value


def _create_refresh_button(
    gradio: OldGradio,
    refresh_component: Any,
    refresh_method: Callable[[], object],
    refreshed_args: Any,
    elem_class: str = "",
    interactive: bool = True,
) -> Any:
    def refresh() -> Any:
        refresh_method()
        return gradio.update(**((refreshed_args() if callable(refreshed_args) else refreshed_args) or {}))

    classes = [elem_class] if isinstance(elem_class, str) else list(elem_class)
    button = gradio.Button("Refresh", elem_classes=["textgen-refresh", *classes], interactive=interactive)
    button.click(refresh, None, refresh_component)
    return button


def _safe_get(*arguments: Any, **named: Any) -> Any:
    from plimsoll.textgen.adapter.fetching import safe_get  # here, since its library is slow to import

    return safe_get(*arguments, **named)
