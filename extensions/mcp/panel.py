"""The panel on the Extensions tab: how each server is, and the JSON that lists them."""

import ipaddress
from html import escape
from typing import TYPE_CHECKING, Any

import gradio as gr

from plimsoll.extension import Problem

from . import config
from .servers import Servers, functions_of

if TYPE_CHECKING:
    from .connection import Connection

_STATES = {"starting": "Starting…", "ready": "Running", "failed": "Not running", "off": "Disabled"}
_NONE = "There are none yet. Paste the JSON from a server's instructions below."
_HELP = (
    "A server is a program, and can do all that you can. Saving starts those that are new or have changed."
)
_ELSEWHERE = (
    "The list starts programs and may hold keys, so it opens only on the computer that runs Plimsoll."
)


def build_panel(servers: Servers) -> None:
    def opened(request: gr.Request) -> tuple[Any, str]:
        try:
            _check_local(request)
            text = config.read(servers.path)
        except Problem as problem:
            return gr.update(value="", placeholder=str(problem), interactive=False), ""
        return gr.update(value=text, interactive=True), config.version(text)

    def save(text: str, over: str, request: gr.Request) -> tuple[str, str, str]:
        try:
            _check_local(request)
            if not text.strip():
                raise Problem('The box is empty. To remove every server, write {"mcpServers": {}}.')
            servers.save(text, over)
        except Problem as problem:
            return _listing(servers), _problem(f"{problem} Nothing was saved."), over
        saved = f'<p class="hint" role="status">Saved in {escape(str(servers.path))}</p>'
        return _listing(servers), saved, config.version(text)

    def restart() -> tuple[str, str]:
        servers.reload(everything=True)
        return _listing(servers), ""

    def refresh(shown: str) -> Any:
        return gr.skip() if (listing := _listing(servers)) == shown else listing

    states = gr.HTML(elem_id="mcp-servers", apply_default_css=False)
    box = gr.Textbox(label="Servers, as JSON", info=_HELP, lines=8, max_lines=24, elem_id="mcp-json")
    version = gr.Textbox(visible=False)
    with gr.Row():
        saving = gr.Button("Save", variant="primary", size="md", scale=0, min_width=110)
        restarting = gr.Button("Restart all", size="md", scale=0, min_width=110)
    outcome = gr.HTML(apply_default_css=False)
    saving.click(save, [box, version], [states, outcome, version], show_progress="hidden")
    restarting.click(restart, None, [states, outcome], show_progress="hidden")
    # With no trigger named, a listener runs when the page loads.
    gr.on(None, opened, None, [box, version], queue=False, show_progress="hidden")
    gr.on(None, lambda: _listing(servers), None, states, queue=False, show_progress="hidden")
    gr.Timer(2).tick(refresh, states, states, queue=False, show_progress="hidden")


def _check_local(request: gr.Request) -> None:
    try:
        is_local = ipaddress.ip_address(request.client.host).is_loopback
    except (AttributeError, ValueError):
        is_local = False
    if not is_local:
        raise Problem(_ELSEWHERE)


def _listing(servers: Servers) -> str:
    rows = "".join(map(_row, servers.connections.values()))
    return _problem(servers.problem) + (f"<ul>{rows}</ul>" if rows else f'<p class="hint">{_NONE}</p>')


def _row(connection: "Connection") -> str:
    state, functions = connection.state, functions_of(connection)
    head = (
        f'<div data-state="{"loading" if state == "starting" else state}"><span class="dot"></span>'
        f'<span class="choice-name">{escape(connection.name)}</span>'
        f'<span class="hint">{_STATES[state]}</span></div>'
    )
    items = "".join(
        f'<li><code>{escape(each.name)}</code> <span class="hint">{escape(each.description)}</span></li>'
        for each in functions
    )
    count = f"{len(functions)} function{'' if len(functions) == 1 else 's'}"
    listed = f'<details><summary class="hint">{count}</summary><ul>{items}</ul></details>' * (
        state == "ready"
    )
    return f'<li class="server">{head}{_problem(connection.problem)}{listed}</li>'


def _problem(text: str) -> str:
    return f'<p class="notice problem" role="alert">{escape(text)}</p>' if text else ""
