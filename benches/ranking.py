"""Replay the gold datasets through toolcue and its peers, and print the tables of docs/ranking.md.

    pip install . -r benches/requirements.txt
    python benches/ranking.py datasets/public/steps/*

A peer takes one text, so it gets the current request and up to three before it that led to no call.
"""

import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bm25s
import ratel_ai
import Stemmer
from contextweaver.routing.history import RouteHistory
from contextweaver.routing.router import Router
from contextweaver.routing.tree import TreeBuilder
from contextweaver.types import SelectableItem
from speed import print_row, ratel_catalog

import toolcue

Json = dict[str, Any]
Ranker = Callable[[list[Json]], list[str]]
SHOWN = 5


def moments(sessions: list[Json]) -> Iterator[tuple[list[Json], set[str]]]:
    """The turns so far, and the tools that were called next."""
    for session in sessions:
        for number, turn in enumerate(session["turns"]):
            calls = turn["calls"]
            width = 1 if session.get("ordered", True) else max(len(calls), 1)
            for start in range(0, len(calls), width):
                so_far = [*session["turns"][:number], {"query": turn["query"], "calls": calls[:start]}]
                yield so_far, set(calls[start : start + width])


def text_of(turns: list[Json]) -> str:
    requests = [turns[-1]["query"]]
    for turn in reversed(turns[-4:-1]):
        if turn["calls"]:
            break
        requests.insert(0, turn["query"])
    return " ".join(requests)


def calls_of(turns: list[Json]) -> list[str]:
    return [call for turn in turns for call in turn["calls"]]


def with_toolcue(tools: list[Json], train: list[Json], weight: Any) -> Ranker:
    tracker = toolcue.CoOccurrenceTracker()
    tracker.learn(train)
    router = toolcue.Router(tools, store=tracker, co_occurrence_weight=weight)
    return lambda turns: router.route({"turns": turns}, k=SHOWN).names


def with_bm25s(tools: list[Json], recent: int) -> Ranker:
    stemmer = Stemmer.Stemmer("english")

    def words(text: str) -> Any:
        split = re.sub(r"([a-z0-9])([A-Z])", r"\1 \2", text).replace("_", " ")
        return bm25s.tokenize(split, stemmer=stemmer, return_ids=False, show_progress=False)[0]

    def document(tool: Json) -> Any:
        parts = [tool["name"], tool.get("description") or ""]
        for name, schema in ((tool.get("inputSchema") or {}).get("properties") or {}).items():
            parts += [name, str(schema.get("description", ""))] if isinstance(schema, dict) else []
        return words(" ".join(parts))

    index = bm25s.BM25()
    index.index([document(tool) for tool in tools], show_progress=False)

    def rank(turns: list[Json]) -> list[str]:
        found = index.retrieve([words(text_of(turns))], k=2 * SHOWN, show_progress=False).documents[0]
        latest = [*dict.fromkeys(reversed(calls_of(turns)))][:recent]
        return [*dict.fromkeys(latest + [tools[at]["name"] for at in found])]

    return rank


def with_ratel(tools: list[Json], train: list[Json]) -> Ranker:
    catalog = ratel_catalog(tools)
    if train:
        catalog.experimental_enable_adaptive_ranking(ratel_ai.IntentGraph())
    for turns in (session["turns"][: end + 1] for session in train for end in range(len(session["turns"]))):
        if turns[-1]["calls"]:
            catalog.experimental_record_baseline_turn(text_of(turns), turns[-1]["calls"])
    return lambda turns: [hit.tool_id for hit in catalog.search(text_of(turns), 2 * SHOWN)]


def with_contextweaver(tools: list[Json]) -> Ranker:
    def item(tool: Json) -> Any:
        about = {"description": tool.get("description") or "", "args_schema": tool.get("inputSchema") or {}}
        return SelectableItem(id=tool["name"], name=tool["name"], kind="tool", **about)

    items = [item(tool) for tool in tools]
    # Its default beam is too narrow for a flat catalog.
    router = Router(TreeBuilder().build(items), items=items, top_k=2 * SHOWN, beam_width=20)

    def rank(turns: list[Json]) -> list[str]:
        history = RouteHistory(called_tool_ids=calls_of(turns), step_number=len(calls_of(turns)) + 1)
        return [*router.route(text_of(turns), history=history).candidate_ids]

    return rank


RANKERS: dict[str, Callable[[list[Json], list[Json]], Ranker]] = {
    "toolcue": lambda tools, train: with_toolcue(tools, train, "auto"),
    "toolcue, no history": lambda tools, _: with_toolcue(tools, [], "auto"),
    "toolcue, weight 0.5": lambda tools, train: with_toolcue(tools, train, 0.5),
    "toolcue, text only": lambda tools, _: with_toolcue(tools, [], 0),
    "Last two tools, then bm25s": lambda tools, _: with_bm25s(tools, 2),
    "bm25s": lambda tools, _: with_bm25s(tools, 0),
    "Ratel with learning": with_ratel,
    "Ratel": lambda tools, _: with_ratel(tools, []),
    "contextweaver": lambda tools, _: with_contextweaver(tools),
}


def hit_rates(build: Callable[[list[Json], list[Json]], Ranker], dataset: Path) -> list[float]:
    def sessions(file: Path) -> list[Json]:
        return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []

    rank = build(
        json.loads((dataset / "tools.json").read_bytes())["tools"], sessions(dataset / "train.jsonl")
    )
    steps = [(rank(turns), called) for turns, called in moments(sessions(dataset / "test.jsonl"))]
    return [
        100 * statistics.mean(tool in names[:k] for names, tools in steps for tool in tools)
        for k in (1, SHOWN)
    ]


def main() -> None:
    datasets = [Path(folder) for folder in sys.argv[1:]]
    if not datasets:
        sys.exit(__doc__)
    print_row("Ranker", "Mean", *(dataset.name for dataset in datasets))
    print_row(*["---"] * (2 + len(datasets)))
    for name, build in RANKERS.items():
        # With no calls before a request these add nothing, and contextweaver is slow on large catalogs.
        if datasets[0].parent.name == "single" and name.startswith(("Last", "context", "toolcue, weight")):
            continue
        rates = [hit_rates(build, dataset) for dataset in datasets]
        mean = [statistics.mean(column) for column in zip(*rates, strict=True)]
        print_row(name, *(f"{first:.1f} / {five:.1f}" for first, five in [mean, *rates]))


if __name__ == "__main__":
    main()
