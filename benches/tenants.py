"""Time a step when many tenants, each with a store, take turns in a process with 1,024 file descriptors.

    python benches/tenants.py datasets/public/runs/livemcp-runs

It exits with 1 if a pair of calls was lost.
"""

import itertools
import json
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import toolcue

TENANTS = (1, 64, 2_000)
PAST_SESSIONS = 15
STEPS = 6
# Few tenants have more conversations each, so that every row times as many steps.
CONVERSATIONS = 2_000


def step_seconds(dataset: Path, root: Path, tenants: int) -> tuple[float, int]:
    """The CPU time of a step after a conversation's first, background fits included, and the pairs that were lost."""
    with (dataset / "train.jsonl").open(encoding="utf-8") as lines:
        past = [json.loads(line) for line in itertools.islice(lines, PAST_SESSIONS)]
    toolcue.CoOccurrenceTracker(root / "seed").learn(past)
    adapter = toolcue.Adapter(dataset / "tools.json", store=lambda tenant: root / str(tenant))
    calls = list(adapter.router.catalog)[:STEPS]
    messages: list[dict[str, Any]] = [{"role": "user", "content": past[0]["turns"][0]["query"]}]
    adapter.conversation(context="seed").step(messages)
    for tenant in range(tenants):
        shutil.copytree(root / "seed", root / str(tenant))

    states: dict[int, str | None] = {}
    start = 0.0
    for at, tool in enumerate(calls):
        start = time.process_time() if at == 1 else start
        for number in range(CONVERSATIONS):
            session = adapter.conversation(str(number), context=number % tenants, state=states.get(number))
            session.step(messages)
            session.record(tool)
            states[number] = session.state
        call = {"id": str(at), "function": {"name": tool}}
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": str(at)}]
    seconds = (time.process_time() - start) / (CONVERSATIONS * (STEPS - 1))

    def pairs(store: str) -> int:
        return sum(sum(row.values()) for row in toolcue.CoOccurrenceTracker(root / store).export().values())

    learned = sum(pairs(str(tenant)) for tenant in range(tenants)) - tenants * pairs("seed")
    return seconds, CONVERSATIONS * (STEPS - 1) - learned


def main(dataset: Path) -> bool:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1_024, 1_024))
    print("tenants  ms a step  pairs lost")
    has_lost = False
    for tenants in TENANTS:
        with tempfile.TemporaryDirectory() as root:
            seconds, lost = step_seconds(dataset, Path(root), tenants)
        print(f"{tenants:>7}  {1_000 * seconds:>9.2f}  {lost:>10}", flush=True)
        has_lost |= lost != 0
    return has_lost


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
