"""Run toolcue and its peers on the same tools and requests, and print the tables of docs/speed.md.

    pip install . -r benches/requirements.txt
    python benches/speed.py datasets/public/{steps,single}/*

Peak memory is read from /proc, so this needs Linux.
"""

import asyncio
import json
import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bm25s
import ratel_ai
import Stemmer
from ratel_tools import ratel_tools

import toolcue

Workload = dict[str, Any]
Search = Callable[[str, str], object]
ROUNDS = 5
BLOCK = 50
# Ratel takes so long over a long request that a sample must do.
RATEL_REQUESTS = 20


def fixed_blend(workload: Workload) -> toolcue.Router:
    return toolcue.Router(workload["tools"], store=workload["store"], co_occurrence_weight=0.5)


def build_toolcue(workload: Workload) -> Search:
    router = fixed_blend(workload)
    return lambda request, last: router.route(request, k=10, after=[last]).names


def build_bm25s(workload: Workload) -> Search:
    tokenizer = bm25s.tokenization.Tokenizer(stemmer=Stemmer.Stemmer("english"))
    index = bm25s.BM25(backend="numba")
    index.index(tokenizer.tokenize(workload["documents"], show_progress=False), show_progress=False)

    def search(request: str, _last: str) -> object:
        words = tokenizer.tokenize([request], update_vocab=False, show_progress=False)
        return index.retrieve(words, k=10, show_progress=False)

    return search


def ratel_catalog(tools: list[dict[str, Any]]) -> Any:
    async def register() -> Any:
        catalog = ratel_ai.ToolCatalog()
        await catalog.register(ratel_tools(tools))
        return catalog

    return asyncio.run(register())


def build_ratel(workload: Workload) -> Search:
    catalog = ratel_catalog(workload["tools"])
    return lambda request, _last: catalog.search(request, 10)


def build_without_history(workload: Workload) -> Search:
    return build_toolcue({**workload, "store": None})


SEARCHERS = {"toolcue": build_toolcue, "bm25s with numba": build_bm25s, "Ratel": build_ratel}
BUILDERS = {"toolcue, no history": build_without_history, **SEARCHERS}


def load(file: Path) -> Workload:
    return {**json.loads(file.read_text(encoding="utf-8")), "store": file.parent / "store"}


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def build_cost(name: str, file: Path) -> str:
    """Time and further memory up to the first search, once imports and compilation are behind."""
    workload = load(file)
    small = {**workload, "tools": workload["tools"][:20], "documents": workload["documents"][:20]}
    BUILDERS[name](small)(*workload["requests"][0])
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    BUILDERS[name](workload)(*workload["requests"][0])
    return f"{1000 * (time.perf_counter() - start):.0f} ms, {megabytes('VmHWM') - before:.0f} MB"


def latencies(
    searches: dict[str, Search], workload: Workload, ratel_requests: int
) -> list[tuple[float, float]]:
    """Each one's p50 and p99 in microseconds, measured as benches/speed/timing.rs does."""
    requests = list(enumerate(workload["requests"]))
    times: dict[str, dict[int, list[float]]] = {name: {} for name in searches}
    order = random.Random(0)
    for _ in range(ROUNDS):
        order.shuffle(requests)
        for first in range(0, len(requests), BLOCK):
            for name, search in searches.items():
                for at, request in requests[first : first + BLOCK]:
                    if name != "Ratel" or at < ratel_requests:
                        start = time.perf_counter()
                        search(*request)
                        times[name].setdefault(at, []).append(1e6 * (time.perf_counter() - start))
    medians = [sorted(map(statistics.median, each.values())) for each in times.values()]
    return [(statistics.median(each), each[round(0.99 * (len(each) - 1))]) for each in medians]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def python_peers(files: list[Path]) -> None:
    print("\nTop-10 route from Python in microseconds, p50 / p99, and each peer's p50 over toolcue's\n")
    print_row("Tools", *SEARCHERS, "bm25s / toolcue", "Ratel / toolcue")
    print_row(*["---"] * 6)
    sizes = []
    for workload in map(load, files):
        sizes.append(len(workload["tools"]))
        searches = {name: build(workload) for name, build in SEARCHERS.items()}
        results = latencies(searches, workload, RATEL_REQUESTS)
        ratios = [f"{p50 / results[0][0]:.1f}x" for p50, _ in results[1:]]
        print_row(sizes[-1], *(f"{p50:.0f} / {p99:.0f}" for p50, p99 in results), *ratios)

    print("\nBuild from Python: time and peak memory\n")
    print_row("Tools", *BUILDERS)
    print_row(*["---"] * 5)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh_process:
        for size, file in zip(sizes, files, strict=True):
            print_row(size, *(fresh_process.apply(build_cost, (name, file)) for name in BUILDERS))


def short_requests(workload: Workload) -> None:
    print("\nTop-10 route from Python for short requests, with each hit's name and score read\n")
    print_row("Tools", "Requests", "toolcue", "Ratel", "Ratel / toolcue")
    print_row(*["---"] * 5)
    router, catalog, requests = (
        fixed_blend(workload),
        ratel_catalog(workload["tools"]),
        len(workload["requests"]),
    )
    searches: dict[str, Search] = {
        "toolcue": lambda request, last: [
            (hit.name, hit.score) for hit in router.route(request, k=10, after=[last])
        ],
        "Ratel": lambda request, _last: [(hit.tool_id, hit.score) for hit in catalog.search(request, 10)],
    }
    ours, theirs = latencies(searches, workload, requests)
    times = [f"{p50:.0f} / {p99:.0f}" for p50, p99 in (ours, theirs)]
    print_row(len(workload["tools"]), requests, *times, f"{theirs[0] / ours[0]:.0f}x")


def main() -> None:
    datasets = [str(Path(folder).resolve()) for folder in sys.argv[1:]]
    if not datasets:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        bench = ["cargo", "bench", "--quiet", "--package", "toolcue-benches", "--"]
        subprocess.run([*bench, f"--workloads={scratch}", *datasets], cwd=Path(__file__).parent, check=True)
        python_peers(sorted(Path(scratch).glob("long*.json")))
        short_requests(load(Path(scratch) / "short.json"))


if __name__ == "__main__":
    main()
