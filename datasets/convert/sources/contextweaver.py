"""contextweaver: the routing benchmark over its sample catalog."""

from ..records import Dataset, single
from ..repo import Pin, Repo
from ..schemas import tool

PIN = Pin("dgenio/contextweaver", "d52b2bbb67363524f4cf4db30fea1678652c1a55")


def convert(repo: Repo) -> Dataset:
    catalog = repo.json("examples/sample_catalog.json")
    gold = repo.json("benchmarks/routing_gold.json")
    return Dataset(
        paths="examples/sample_catalog.json, benchmarks/routing_gold.json",
        licence="Apache-2.0",
        labels='people ("hand-curated"), over the project\'s own sample catalog',
        tools=[tool(item["id"], item["description"], item["args_schema"]) for item in catalog],
        sessions=[single(f"gold-{i}", row["query"], row["expected"]) for i, row in enumerate(gold)],
    )
