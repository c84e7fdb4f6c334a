"""Berkeley Function Calling Leaderboard: its multi-turn and live parts."""

from ..records import Dataset, Session, Tool, single
from ..repo import Pin, Repo
from ..schemas import function_tool

PIN = Pin("ShishirPatil/gorilla", "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8")
DATA = "berkeley-function-call-leaderboard/bfcl_eval/data"
LIVE_PARTS = ["live_simple", "live_multiple", "live_parallel", "live_parallel_multiple"]


def multi_turn(repo: Repo) -> Dataset:
    docs = repo.files(f"{DATA}/multi_turn_func_doc", r"/(?!memory_|web_search)\w+\.json$")
    name = "BFCL_v4_multi_turn_base.json"
    answers = {row["id"]: row["ground_truth"] for row in repo.jsonl(f"{DATA}/possible_answer/{name}")}
    sessions = []
    for row in repo.jsonl(f"{DATA}/{name}"):
        turns = [
            (" ".join(m["content"] for m in messages), [c.split("(")[0].strip() for c in calls])
            for messages, calls in zip(row["question"], answers[row["id"]], strict=True)
        ]
        sessions.append(Session(row["id"], turns))
    return Dataset(
        paths=f"{DATA}/: {name}, possible_answer/{name}, multi_turn_func_doc/ (not memory or web search)",
        licence="Apache-2.0",
        labels=(
            "the BFCL authors' ground truth (the data README does not say how it was made); split by id hash"
        ),
        tools=[function_tool(spec) for path in docs for spec in repo.jsonl(path)],
        sessions=sessions,
    )


def live(repo: Repo) -> Dataset:
    """One catalog from per-question tool lists; a name keeps its first definition.

    Questions written against another description of their gold tool are left out.
    """
    catalog: dict[str, Tool] = {}
    sessions, conflicts = [], 0
    for part in LIVE_PARTS:
        name = f"BFCL_v4_{part}.json"
        answers = {r["id"]: r["ground_truth"] for r in repo.jsonl(f"{DATA}/possible_answer/{name}")}
        for row in repo.jsonl(f"{DATA}/{name}"):
            offered = {spec["name"]: function_tool(spec) for spec in row["function"]}
            for key, item in offered.items():
                catalog.setdefault(key, item)
            calls = [key for call in answers.get(row["id"], []) for key in call]
            if any(c in offered and offered[c]["description"] != catalog[c]["description"] for c in calls):
                conflicts += 1
                continue
            query = " ".join(m["content"] for m in row["question"][0] if m["role"] == "user")
            sessions.append(single(row["id"], query, calls))
    return Dataset(
        paths=f"{DATA}/ and its possible_answer/: {', '.join(LIVE_PARTS)}",
        licence="Apache-2.0",
        labels=(
            'BFCL ground truth on "enterprise and OSS-contributed live data"; '
            f"pooled by name, first definition kept; {conflicts} questions whose gold tool "
            "was described differently are left out"
        ),
        tools=list(catalog.values()),
        sessions=sessions,
    )
