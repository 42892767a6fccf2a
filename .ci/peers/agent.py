"""A small agent on the official Python SDK, for a sweep: it lists the tools and calls `pay`."""

import sys

import anyio
from mcp import Client, StdioServerParameters

TIMEOUT_SECONDS = 5


async def main() -> None:
    mode, url_or_program, *arguments = sys.argv[1:]
    server: str | StdioServerParameters = url_or_program
    if arguments:
        server = StdioServerParameters(command=url_or_program, args=arguments)
    async with Client(server, mode=mode, read_timeout_seconds=TIMEOUT_SECONDS) as client:
        tools = await client.list_tools()
        result = await client.call_tool("pay", {"euros": 5})
    print([tool.name for tool in tools.tools], result.content)


if __name__ == "__main__":
    anyio.run(main)
