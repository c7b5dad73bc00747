"""A real MCP server. With a file descriptor as its argument it serves HTTP on that socket, else stdio."""

import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("local", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


if not os.environ.get("ONLY_ADD"):

    @server.tool()
    def whoami(context: Context) -> str:
        """Gives <b>its</b> process and the key that it was sent."""
        return f"{os.getpid()} {(context.headers or {}).get('x-key') or os.environ.get('KEY')}"

    @server.tool()
    def refuse() -> str:
        raise ToolError("Not on a Sunday")

    @server.tool()
    def picture() -> Image:
        return Image(data=b"x", format="png")

    @server.tool()
    async def hang(trace: str) -> str:
        Path(trace).write_text("begun")
        try:
            await anyio.sleep(600)
        finally:
            Path(trace).write_text("cancelled")
        return ""

    @server.tool()
    def grow() -> str:
        server.add_tool(lambda: "new", name="sprout")
        return "grown"

    @server.tool()
    def crash() -> str:
        print("Out of cheese", file=sys.stderr, flush=True)
        os._exit(3)


if sys.argv[1:]:
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="warning")
else:
    server.run()
