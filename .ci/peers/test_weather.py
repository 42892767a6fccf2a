from collections.abc import Callable

import httpx2
import pytest
from mcp import Client


@pytest.mark.anyio
@pytest.mark.parametrize("city", ["Paris", "Oslo", "Lima", "Pune"])
async def test_weather(
    city: str, mock_server: Callable[..., dict[str, str]], control: httpx2.Client
) -> None:
    server = mock_server({"tool": "get_weather", "reply": f"Sunny in {city}", "expect": 1})

    async with Client(server["url"]) as client:  # or the client that you are testing
        result = await client.call_tool("get_weather", {"city": city})

    assert f"Sunny in {city}" in str(result.content)
    calls = control.get(f"{server['id']}/calls", params={"name": "get_weather"}).json()
    assert [call["arguments"] for call in calls] == [{"city": city}]
