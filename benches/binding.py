"""What the Python binding adds to a top-10 route. Run it against a release wheel.

The same requests are routed by a loop in Rust and by a loop in Python, in turns, and the median of
the differences is printed.
"""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import toolcue

STARTER = Path(__file__).parents[1] / "datasets" / "starter"
ROUNDS = 300


def seconds_each(route: Callable[[str], object], requests: list[str]) -> float:
    start = time.perf_counter()
    for request in requests:
        route(request)
    return (time.perf_counter() - start) / len(requests)


def measure(router: toolcue.Router, requests: list[str]) -> None:
    full = [request for request in requests if len(router.route(request, k=10)) == 10]
    forms: dict[str, Callable[[str], object]] = {
        "route": lambda request: router.route(request, k=10),
        "route, names": lambda request: router.route(request, k=10).names,
        "route, each hit's name and score": lambda request: [
            (hit.name, hit.score) for hit in router.route(request, k=10)
        ],
    }
    for label, route in forms.items():
        pairs = [
            (router._inner.seconds_per_route(full, {"k": 10}), seconds_each(route, full))
            for _ in range(ROUNDS)
        ]
        rust = statistics.median(rust for rust, _ in pairs) * 1e6
        added = statistics.median(python - rust for rust, python in pairs) * 1e6
        print(
            f"weight {router.co_occurrence_weight:<5} {label:<33} Rust {rust:6.1f} µs, binding {added:+.1f} µs"
        )


def main() -> None:
    sessions = [json.loads(line) for line in (STARTER / "train.jsonl").read_text().splitlines()]
    requests = [turn["query"] for session in sessions for turn in session["turns"]]
    tracker = toolcue.CoOccurrenceTracker()
    tracker.learn(sessions)
    measure(toolcue.Router(STARTER / "tools.json"), requests)
    measure(toolcue.Router(STARTER / "tools.json", store=tracker, co_occurrence_weight="auto"), requests)


if __name__ == "__main__":
    main()
