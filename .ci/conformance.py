#!/usr/bin/env python3
"""Runs the official MCP conformance suite against the listener and the client.

The suite binds every interface, so run this in a network that has only loopback.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NODE = ROOT / "target/peers/bin/node"
SUITE = ROOT / "target/peers/node_modules/@modelcontextprotocol/conformance"
OUTPUT = ROOT / "target/conformance"
BINARIES = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
SERVER = BINARIES / "mcp-testkit"
CLIENT = BINARIES / "examples/conformance_client"
SET_TIMEOUT_SECONDS = 600

# Pinned, so that a list which is misread or has shrunk cannot pass.
TOTALS = {
    ("server", "2025-11-25"): 30,
    ("server", "2026-07-28"): 37,
    ("client", "2025-11-25"): 18,
    ("client", "2026-07-28"): 32,
}
# A scenario of this set times a reconnect, so the other sets run at a lower priority.
TIMED_SET = ("client", "2025-11-25")
# The suite runs these without scoring them.
CLIENT_CREDENTIALS = ["auth/client-credentials-basic", "auth/client-credentials-jwt"]
UNSCORED = {
    ("server", "2026-07-28"): [
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
        # The suite skips every check of its tenth, `tasks-status-notifications`.
        "tasks-lifecycle",
        "tasks-capability-negotiation",
        "tasks-wire-fields",
        "tasks-request-state-removal",
        "tasks-mrtr-input",
        "tasks-request-headers",
        "tasks-dispatch-and-envelope",
        "tasks-required-task-error",
        "tasks-mrtr-composition",
    ],
    ("client", "2025-11-25"): CLIENT_CREDENTIALS,
    ("client", "2026-07-28"): CLIENT_CREDENTIALS,
}


def scored_scenarios(side: str, revision: str) -> list[str]:
    """Reads the names that the suite requires of one side."""
    lines = (SUITE / f"requirements/{revision}.yaml").read_text().splitlines()
    section = lines[lines.index(f"{side}:") + 1 :]
    items = itertools.takewhile(lambda line: line.startswith("  - "), section)
    names = [item.removeprefix("  - ") for item in items]
    if len(set(names)) != TOTALS[side, revision]:
        sys.exit(f"{side} {revision}: {len(set(names))} scenarios, not {TOTALS[side, revision]}")
    return names


@contextmanager
def serving(log: Path) -> Iterator[str]:
    """Serves the `everything` fixture and gives its URL."""
    command = [str(SERVER), "serve", "--fixture", "everything", "--no-auth"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as server,
    ):
        try:
            first_line = server.stdout.readline() if server.stdout else ""
            if not first_line:
                sys.exit(f"the server did not start:\n{log.read_text()}")
            yield json.loads(first_line)["mcpServers"]["mcp-testkit"]["url"]
        finally:
            server.kill()


def run_suite(arguments: list[str], revision: str, output: Path) -> None:
    """Runs one set. Its exit status is ignored, since it passes scenarios that checked nothing."""
    command = [
        *([] if (arguments[0], revision) == TIMED_SET else ["nice", "-n", "19"]),
        str(NODE),
        str(SUITE / "dist/index.js"),
        *arguments,
        "--requirements",
        revision,
        "-o",
        str(output),
    ]
    with (output / "suite.log").open("w") as log:
        subprocess.run(
            command, stdout=log, stderr=subprocess.STDOUT, timeout=SET_TIMEOUT_SECONDS, check=False
        )


def results_of(scenario: str, output: Path) -> Path | None:
    """Finds a scenario's checks, in a folder named for it and the time."""
    name = re.compile(rf"(server-)?{re.escape(scenario)}-\d{{4}}-\d\d-\d\dT[^/]*/checks\.json")
    files = output.rglob("checks.json")
    return next(
        (file for file in files if name.fullmatch(file.relative_to(output).as_posix())), None
    )


def judge(scenario: str, output: Path) -> bool:
    """Tells whether a check succeeded and none failed, and prints what is amiss."""
    file = results_of(scenario, output)
    if file is None:
        print(f"  {scenario}: no results; see {output / 'suite.log'}")
        return False
    checks = json.loads(file.read_text())
    for check in checks:
        if check["status"] in {"FAILURE", "WARNING"}:
            message = check.get("errorMessage") or check.get("description")
            print(f"  {scenario}: {check['status']} {check['id']}: {message}")
    statuses = {check["status"] for check in checks}
    if "SUCCESS" not in statuses:
        print(f"  {scenario}: no check succeeded")
    passed = "SUCCESS" in statuses and "FAILURE" not in statuses
    stderr = file.with_name("stderr.txt")
    if not passed and stderr.exists():
        for line in stderr.read_text(errors="replace").splitlines():
            print(f"    stderr: {line}")
    return passed


def tally(title: str, scenarios: list[str], output: Path) -> bool:
    """Prints the score, and tells whether it is full."""
    passed = sum(judge(scenario, output) for scenario in scenarios)
    print(f"{title}: {passed} of {len(scenarios)}", flush=True)
    return passed == len(scenarios)


def output_of(side: str, revision: str) -> Path:
    """Gives the folder for the results of one set."""
    return OUTPUT / f"{side}-{revision}"


def run_set(side: str, revision: str) -> None:
    """Runs one side at one revision."""
    binary = SERVER if side == "server" else CLIENT
    if not binary.exists():
        sys.exit(f"{binary} is missing: cargo build --workspace --all-features --bins --examples")
    output = output_of(side, revision)
    if output.exists():
        shutil.rmtree(output)
    output.mkdir(parents=True)

    if side == "server":
        with serving(output / "server.log") as url:
            run_suite(["server", "--url", url], revision, output)
    else:
        run_suite(["client", "--command", shlex.quote(str(CLIENT))], revision, output)


def judge_set(side: str, revision: str) -> bool:
    """Prints the scores of a set that has run, and tells whether all of it passed."""
    output = output_of(side, revision)
    passed = tally(f"{side} {revision}", scored_scenarios(side, revision), output)
    if unscored := UNSCORED.get((side, revision)):
        passed &= tally(f"{side} {revision}, unscored", unscored, output)
    return passed


def main() -> int:
    """Runs the sets that the arguments select, side by side."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="server or client, and a revision; all four sets by default"
    )
    only = set(parser.parse_args().only)
    sets = [key for key in TOTALS if only <= set(key)]
    if not sets:
        parser.error(f"the sets are: {', '.join(' '.join(key) for key in TOTALS)}")
    with ThreadPoolExecutor(len(sets)) as pool:
        for run in [pool.submit(run_set, side, revision) for side, revision in sets]:
            run.result()
    verdicts = [judge_set(side, revision) for side, revision in sets]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
