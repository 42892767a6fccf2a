"""The official Python SDK as a small server. server.ts offers the same features.

Over HTTP it listens on a free loopback port and prints its URL as the first line of standard
output. It exits when standard input closes. The SDK cannot turn the handshake era off.
"""

import argparse
import os
import socket
import sys
import threading
from typing import Annotated

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel
from starlette.applications import Starlette

server: MCPServer[None] = MCPServer("python-peer", version="1.0.0", log_level="WARNING")


class Sum(BaseModel):
    sum: float


class Person(BaseModel):
    name: str


# The handlers are coroutines because the SDK sends plain functions to a worker thread.
@server.tool(structured_output=False)
async def echo(message: str) -> str:
    """Repeats the message."""
    return message


@server.tool(name="sum")
async def add(numbers: list[float]) -> Annotated[types.CallToolResult, Sum]:
    """Adds the numbers."""
    total = sum(numbers)
    # Whole numbers print as JavaScript prints them, so that both servers agree.
    total = int(total) if total % 1 == 0 else total
    return types.CallToolResult(
        content=[types.TextContent(text=str(total))], structured_content={"sum": total}
    )


@server.tool(structured_output=False)
async def fail() -> str:
    """Always fails."""
    raise ToolError("declined")


@server.tool(structured_output=False)
async def count(context: Context) -> str:
    """Reports progress up to three."""
    for progress in (1, 2, 3):
        await context.report_progress(progress, total=3)
    return "done"


async def ask_who() -> Elicit[Person]:
    return Elicit("Who is there?", Person)


# A resolver elicits in both eras, which `Context.elicit` does not.
@server.tool(structured_output=False)
async def greet(person: Annotated[Person, Resolve(ask_who)]) -> str:
    """Asks for a name and greets it."""
    return f"Hello, {person.name}"


@server.resource("peer://welcome", mime_type="text/plain")
async def welcome() -> str:
    return "welcome"


@server.resource("peer://items/{id}", mime_type="text/plain")
async def item(id: str) -> str:
    return f"item {id}"


@server.prompt()
async def review(code: str) -> str:
    """Asks for a code review."""
    return f"Review {code}"


@server.completion()  # type: ignore[no-untyped-call, untyped-decorator]
async def complete(
    ref: types.PromptReference | types.ResourceTemplateReference,
    argument: types.CompletionArgument,
    context: types.CompletionContext | None,
) -> types.Completion | None:
    if isinstance(ref, types.PromptReference) and (ref.name, argument.name) == ("review", "code"):
        return types.Completion(values=["rust"])
    return None


def exit_with_stdin() -> None:
    sys.stdin.buffer.read()
    # A graceful shutdown would wait for clients to close their event streams.
    os._exit(0)


def serve_http(app: Starlette, path: str) -> None:
    # asyncio sets TCP_NODELAY only on sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", flush=True)
    threading.Thread(target=exit_with_stdin, daemon=True).start()
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transport", required=True, choices=["http", "sse", "stdio"])
    parser.add_argument("--era", default="both", choices=["both"])
    match parser.parse_args().transport:
        case "http":
            serve_http(server.streamable_http_app(), "/mcp")
        case "sse":
            serve_http(server.sse_app(), "/sse")
        case _:
            server.run("stdio")


if __name__ == "__main__":
    main()
