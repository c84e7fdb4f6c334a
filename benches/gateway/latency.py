"""What does the gateway add to a call to mcp-server-time? Direct and relayed calls take turns.

The gateway runs with its defaults, so it checks, records and predicts on every call."""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
from client import TOOLCUE, BareClient, Json, serve
from mcp import Client, StdioServerParameters

TIME_SERVER = [sys.executable, "-m", "mcp_server_time"]
WARM_UP = 200
CALLS: list[tuple[str, Json]] = [
    ("get_current_time", {"timezone": "Asia/Tokyo"}),
    ("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}),
]

Caller = Callable[[str, Json], Awaitable[None]]
Connect = Callable[[list[str], AsyncExitStack], Awaitable[Caller]]


async def official_client(command: list[str], stack: AsyncExitStack) -> Caller:
    server = StdioServerParameters(command=command[0], args=command[1:])
    client = await stack.enter_async_context(Client(server))

    async def call(name: str, arguments: Json) -> None:
        if (result := await client.call_tool(name, arguments)).is_error:
            sys.exit(f"a call failed: {result}")

    return call


async def bare_client(command: list[str], stack: AsyncExitStack) -> Caller:
    client = BareClient(command)
    stack.callback(client.close)

    async def call(name: str, arguments: Json) -> None:
        client.tool(name, arguments)

    return call


async def relayed(gateway: Caller) -> Caller:
    await gateway("search_tools", {"query": "what time is it in Tokyo"})
    return lambda name, arguments: gateway("call_tool", {"name": f"time__{name}", "arguments": arguments})


async def median_times(connect: Connect, gateways: list[list[str]], calls: int) -> list[float]:
    """In milliseconds: of a direct call, then of a call through each gateway."""
    async with AsyncExitStack() as stack:
        callers = [await connect(TIME_SERVER, stack)]
        callers += [await relayed(await connect(gateway, stack)) for gateway in gateways]
        times: list[list[float]] = [[] for _ in callers]
        # Every order comes equally often with each call, so that no side gains by its place.
        orders = itertools.permutations(zip(callers, times, strict=True))
        rounds = itertools.cycle(itertools.product(orders, CALLS))
        for sides, (name, arguments) in itertools.islice(rounds, WARM_UP + calls):
            for call, seconds in sides:
                start = time.perf_counter()
                await call(name, arguments)
                seconds.append(time.perf_counter() - start)
    return [1e3 * statistics.median(seconds[WARM_UP:]) for seconds in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--against", help="another build of toolcue, which takes turns too")
    options = parser.parse_args()
    programs = [TOOLCUE, *filter(None, [options.against])]
    columns = ["Client", "Direct", "Through the gateway", "Added"]
    if options.against:
        columns += ["Through the other", "Ratio to it"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for label, connect in {
        "The official Python client": official_client,
        "Bare JSON lines": bare_client,
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "servers.json")
            entry = {"command": TIME_SERVER[0], "args": TIME_SERVER[1:]}
            config.write_text(json.dumps({"mcpServers": {"time": entry}}))
            gateways = [
                [program, *serve(config, Path(folder, f"store-{place}"))[1:]]
                for place, program in enumerate(programs)
            ]
            direct, own, *others = anyio.run(median_times, connect, gateways, options.calls)
        cells = [label, f"{direct:.3f} ms", f"{own:.3f} ms", f"{own / direct - 1:.0%}"]
        for other in others:
            cells += [f"{other:.3f} ms", f"{own / other:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
