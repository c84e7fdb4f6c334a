"""Seal-Tools: generated requests over a large generated catalog."""

from collections.abc import Iterator

from ..records import Dataset, Split, Tool, single
from ..repo import Pin, Repo
from ..schemas import tool

PIN = Pin("fairyshine/Seal-Tools", "ce753ecd60ed08dd376984035de531ab8421f1c6")


def seal_catalog(repo: Repo) -> Iterator[Tool]:
    for spec in repo.jsonl("Seal-Tools_Dataset/tool.jsonl"):
        schema = {"properties": spec["parameters"], "required": spec["required"]}
        yield tool(spec["api_name"], spec["api_description"], schema)


def convert(repo: Repo) -> Dataset:
    parts: dict[str, Split] = {"dev": "train", "test_in_domain": "test", "test_out_domain": "test"}
    return Dataset(
        paths=(
            "Seal-Tools_Dataset/: tool.jsonl, dev.jsonl (as train), "
            "test_in_domain.jsonl, test_out_domain.jsonl"
        ),
        licence="Apache-2.0",
        labels="a model (self-instruct), tools included",
        tools=list(seal_catalog(repo)),
        sessions=[
            single(row["id"], row["query"], (call["api"] for call in row["calling"]), split)
            for part, split in parts.items()
            for row in repo.jsonl(f"Seal-Tools_Dataset/{part}.jsonl")
        ],
    )
