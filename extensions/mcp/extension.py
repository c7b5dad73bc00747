"""Lets the model call the functions of MCP servers, which you list in the usual mcpServers JSON."""

from collections.abc import Callable
from functools import cache
from typing import cast

from plimsoll.extension import Function, Handle, Setting, View, hook

from .servers import Servers

_servers = cast(Callable[[Handle], Servers], cache(Servers))  # one for each time that it is switched on


@hook
def settings() -> list[Setting]:
    return [
        Setting(
            "start_seconds", 60, "Seconds for a server to start", "A first start may have to download it."
        ),
        Setting("call_seconds", 120, "Seconds for a call", "After that the model is told that it failed."),
    ]


@hook
def setup(app: Handle) -> None:
    _servers(app).reload()


@hook
def teardown(app: Handle) -> None:
    _servers(app).close()


@hook
def functions(app: Handle) -> list[Function]:
    return _servers(app).functions()


@hook
def views(app: Handle) -> list[View]:
    from .panel import build_panel  # here, so that commands without a page do not wait for Gradio

    return [View("MCP servers", lambda: build_panel(_servers(app)), place="panel")]


@hook
def css() -> str:
    return """
    #shell #mcp-servers ul { margin: 0; padding: 0; list-style: none; }
    #shell #mcp-servers .server { display: grid; gap: 6px; padding: 10px 0; }
    #shell #mcp-servers .server + .server { border-top: 1px solid var(--line); }
    #shell #mcp-servers .server > div { display: flex; gap: 8px; align-items: center; }
    #shell #mcp-servers summary { width: fit-content; margin-left: 16px; cursor: pointer; }
    #shell #mcp-servers details li { margin: 6px 0 0 16px; overflow-wrap: anywhere; }
    #shell :is(#mcp-servers code, #mcp-json textarea) { font: 13px/1.5 var(--font-mono); }
    """
