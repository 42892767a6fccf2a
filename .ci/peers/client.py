"""The official Python SDK as a scripted client. The contract is at the top of client.ts."""

import argparse
import json
import os
import sys
import warnings
from contextlib import AsyncExitStack
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client import Transport
from mcp.client.oauth import BearerAuth, Challenge, InMemoryOAuthStore, OAuthApp, UserAuth
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPDeprecationWarning
from pydantic import BaseModel

Json = dict[str, Any]

MODES = {"handshake": "legacy", "stateless": "2026-07-28", "auto": "auto"}

# Nothing listens here: the redirect is read, never followed. The SDK fills in the placeholder.
REDIRECT_URI = "http://127.0.0.1:8976/{issuer_hash}/callback"

# The SDK would wait forever. This is the TypeScript SDK's default.
TIMEOUT_SECONDS = 60


async def elicit(context: object, params: object) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def sample(context: object, params: object) -> types.CreateMessageResult:
    content = types.TextContent(text="sampled")
    return types.CreateMessageResult(role="assistant", content=content, model="peer")


async def list_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult.model_validate({"roots": [{"uri": "file:///peer"}]})


async def approve(auth: UserAuth, challenge: Challenge | None) -> None:
    """Stands in for a user who approves at once. The SDK checks `state` and `iss`."""
    request = await auth.start_authorization(challenge)
    async with httpx2.AsyncClient(follow_redirects=False) as browser:
        response = await browser.get(request.url)
    if "location" not in response.headers:
        raise RuntimeError(
            f"authorization gave {response.status_code} and no redirect: {response.text}"
        )
    await auth.finish_authorization(response.headers["location"])


def new_auth(options: argparse.Namespace) -> httpx2.Auth | None:
    if options.bearer is not None:
        return BearerAuth(options.bearer)
    if not options.oauth:
        return None
    app = OAuthApp(
        "python-peer",
        store=InMemoryOAuthStore(),
        redirect_uri=REDIRECT_URI,
        authorization_handler=approve,
    )
    return app.auth(options.target[0], user_id="peer")


async def new_transport(options: argparse.Namespace, stack: AsyncExitStack) -> Transport:
    first, *args = options.target
    if options.transport == "stdio":
        # By default the SDK hands down only a few variables, and tests configure servers by others.
        return stdio_client(StdioServerParameters(command=first, args=args, env=dict(os.environ)))
    if options.transport == "sse":
        return sse_client(first, auth=new_auth(options))
    http = httpx2.AsyncClient(auth=new_auth(options), timeout=TIMEOUT_SECONDS)
    return streamable_http_client(first, http_client=await stack.enter_async_context(http))


async def send(client: Client, step: Json, seen: list[float]) -> BaseModel:
    async def record(progress: float, total: float | None, message: str | None) -> None:
        # Whole numbers print as JavaScript prints them, so that both clients agree.
        seen.append(int(progress) if progress % 1 == 0 else progress)

    params: Json = step.get("params") or {}
    match step["method"]:
        case "tools/list":
            return await client.list_tools(cursor=params.get("cursor"))
        case "tools/call":
            return await client.call_tool(
                params["name"], params.get("arguments"), progress_callback=record
            )
        case "resources/list":
            return await client.list_resources(cursor=params.get("cursor"))
        case "resources/templates/list":
            return await client.list_resource_templates(cursor=params.get("cursor"))
        case "resources/read":
            return await client.read_resource(params["uri"])
        case "prompts/list":
            return await client.list_prompts(cursor=params.get("cursor"))
        case "prompts/get":
            return await client.get_prompt(params["name"], params.get("arguments"))
        case "completion/complete":
            asked = types.CompleteRequestParams.model_validate(params)
            known = asked.context.arguments if asked.context else None
            return await client.complete(asked.ref, params["argument"], known)
        case "ping":
            return await client.send_ping()
        case unknown:
            raise ValueError(f"no such step: {unknown}")


async def run(client: Client, step: Json) -> Json:
    progress: list[float] = []
    try:
        result = await send(client, step, progress)
    except MCPError as error:
        return {"error": {"code": error.code, "message": error.message}}
    except Exception as error:
        return {"error": {"code": 0, "message": f"{type(error).__name__}: {error}"}}
    # Leaving out unset fields keeps the SDK's defaults from passing for what the server sent.
    wire = result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)
    return {"result": wire, "progress": progress}


async def play(options: argparse.Namespace, script: list[Json]) -> Json:
    async with AsyncExitStack() as stack:
        client = Client(
            await new_transport(options, stack),
            mode=MODES[options.era],
            client_info=types.Implementation(name="python-peer", version="1.0.0"),
            read_timeout_seconds=TIMEOUT_SECONDS,
            elicitation_callback=elicit,
            sampling_callback=sample,
            list_roots_callback=list_roots,
        )
        await stack.enter_async_context(client)
        if options.era == "stateless":
            # A pinned client sends nothing on connecting, so a bad server would go unnoticed.
            await client.session.send_discover(MODES["stateless"])
        steps = [await run(client, step) for step in script]
        report = {"revision": client.protocol_version, "steps": steps}
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transport", required=True, choices=["http", "sse", "stdio"])
    parser.add_argument("--era", required=True, choices=MODES)
    parser.add_argument("--bearer", metavar="TOKEN")
    parser.add_argument("--oauth", action="store_true")
    parser.add_argument("target", nargs="+", help="a URL, or a command and its arguments")
    # The peers exist to exercise old protocol features too.
    warnings.simplefilter("ignore", MCPDeprecationWarning)
    print(json.dumps(anyio.run(play, parser.parse_args(), json.load(sys.stdin))))


if __name__ == "__main__":
    main()
