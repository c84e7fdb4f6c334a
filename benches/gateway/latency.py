"""What does the gateway add to a call to mcp-server-time? Direct and relayed calls take turns.

The gateway runs with its defaults, so it checks, records and predicts on every call."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from client import BareClient, Json, serve
from mcp import Client, StdioServerParameters

TIME_SERVER = [sys.executable, "-m", "mcp_server_time"]
WARM_UP = 200
CALLS: list[tuple[str, Json]] = [
    ("get_current_time", {"timezone": "Asia/Tokyo"}),
    ("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}),
]

Caller = Callable[[str, Json], Awaitable[None]]


async def compare(label: str, direct: Caller, relayed: Caller, calls: int) -> None:
    await relayed("search_tools", {"query": "what time is it in Tokyo"})
    times: tuple[list[float], list[float]] = ([], [])
    for number in range(WARM_UP + calls):
        name, arguments = CALLS[number % len(CALLS)]
        order = {"name": f"time__{name}", "arguments": arguments}
        sides = [(times[0], direct, name, arguments), (times[1], relayed, "call_tool", order)]
        for seconds, call, tool, given in sides if number // len(CALLS) % 2 else reversed(sides):
            start = time.perf_counter()
            await call(tool, given)
            seconds.append(time.perf_counter() - start)
    alone, through = (1e3 * statistics.median(seconds[WARM_UP:]) for seconds in times)
    print(f"| {label} | {alone:.3f} | {through:.3f} | {through - alone:.3f} | {through / alone - 1:.1%} |")


async def with_official_client(gateway: list[str], calls: int) -> None:
    def connect(command: list[str]) -> Client:
        return Client(StdioServerParameters(command=command[0], args=command[1:]))

    def caller(client: Client) -> Caller:
        async def call(name: str, arguments: Json) -> None:
            if (result := await client.call_tool(name, arguments)).is_error:
                sys.exit(f"a call failed: {result}")

        return call

    async with connect(TIME_SERVER) as direct, connect(gateway) as relayed:
        await compare("official Python client", caller(direct), caller(relayed), calls)


async def with_bare_client(gateway: list[str], calls: int) -> None:
    def caller(client: BareClient) -> Caller:
        async def call(name: str, arguments: Json) -> None:
            client.tool(name, arguments)

        return call

    direct, relayed = BareClient(TIME_SERVER), BareClient(gateway)
    await compare("bare JSON lines", caller(direct), caller(relayed), calls)
    direct.close()
    relayed.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    calls = parser.parse_args().calls
    print("| Client | Direct, ms | Through the gateway, ms | Added, ms | Added |\n|---|---|---|---|---|")
    for measure in (with_official_client, with_bare_client):
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "servers.json")
            entry = {"command": TIME_SERVER[0], "args": TIME_SERVER[1:]}
            config.write_text(json.dumps({"mcpServers": {"time": entry}}))
            anyio.run(measure, serve(config, Path(folder, "store")), calls)


if __name__ == "__main__":
    main()
