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
    def opened(request: gr.Request) -> Any:
        try:
            _check_local(request)
            return gr.update(value=config.read(servers.path), interactive=True)
        except Problem as problem:
            return gr.update(value="", placeholder=str(problem), interactive=False)

    def save(text: str, request: gr.Request) -> tuple[str, str]:
        try:
            _check_local(request)
            if not text.strip():
                raise Problem('The box is empty. To remove every server, write {"mcpServers": {}}.')
            servers.save(text)
        except Problem as problem:
            return _listing(servers), _problem(f"{problem} Nothing was saved.")
        return _listing(servers), f'<p class="hint" role="status">Saved in {escape(str(servers.path))}</p>'

    def restart() -> tuple[str, str]:
        servers.reload(everything=True)
        return _listing(servers), ""

    def refresh(shown: str) -> Any:
        return gr.skip() if (listing := _listing(servers)) == shown else listing

    states = gr.HTML(elem_id="mcp-servers", apply_default_css=False)
    box = gr.Textbox(label="Servers, as JSON", info=_HELP, lines=8, max_lines=24, elem_id="mcp-json")
    outcome = gr.HTML(apply_default_css=False)
    with gr.Row():
        gr.Button("Save", variant="primary", scale=0).click(
            save, box, [states, outcome], show_progress="hidden"
        )
        gr.Button("Restart all", scale=0).click(restart, None, [states, outcome], show_progress="hidden")
    page = gr.context.Context.root_block
    assert page
    page.load(opened, None, box, queue=False, show_progress="hidden")
    page.load(lambda: _listing(servers), None, states, queue=False, show_progress="hidden")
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
