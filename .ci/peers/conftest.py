import json
import subprocess
from collections.abc import Callable, Iterator

import httpx2
import pytest


@pytest.fixture(scope="session")
def control() -> Iterator[httpx2.Client]:
    command = ["mcp-testkit", "serve", "--control"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        api = json.loads(process.stdout.readline())["control"]
        headers = {"Authorization": f"Bearer {api['token']}"}
        yield httpx2.Client(base_url=api["url"], headers=headers, timeout=None, trust_env=False)
        process.terminate()


@pytest.fixture
def mock_server(control: httpx2.Client) -> Iterator[Callable[..., dict[str, str]]]:
    """Starts servers with the given mocks, and verifies them when the test ends."""
    servers: list[dict[str, str]] = []

    def start(*mocks: object) -> dict[str, str]:
        response = control.post("", json={"version": 1, "mocks": mocks})
        assert response.status_code == 201, response.text
        servers.append(response.json())
        return servers[-1]

    yield start
    for server in servers:
        verdict = control.get(f"{server['id']}/verify").json()
        control.delete(server["id"])
        assert verdict["ok"], "\n".join(verdict["problems"])
