"""The starter set is well formed, and holds the pattern that examples rely on."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

STARTER = Path(__file__).resolve().parents[2] / "datasets" / "starter"


def turns(split: str) -> list[Any]:
    lines = (STARTER / f"{split}.jsonl").read_text("utf-8").splitlines()
    return [turn for line in lines for turn in json.loads(line)["turns"]]


@pytest.mark.parametrize("split", ["train", "test"])
def test_turns_fit_the_catalog(split: str) -> None:
    names = {tool["name"] for tool in json.loads((STARTER / "tools.json").read_text("utf-8"))["tools"]}
    for turn in turns(split):
        calls = turn["calls"]
        assert names.issuperset(calls)
        assert len(turn.get("steps", calls)) == len(calls)
        assert all(index < len(calls) for index in turn.get("failed", []))


def test_no_test_request_is_in_train() -> None:
    assert {turn["query"] for turn in turns("train")}.isdisjoint(turn["query"] for turn in turns("test"))


def test_summarize_text_follows_search_emails_four_times_in_five() -> None:
    following = [
        after
        for turn in turns("train")
        for index, (call, after) in enumerate(pairwise(turn["calls"]))
        if call == "search_emails" and index not in turn.get("failed", [])
    ]
    assert (following.count("summarize_text"), len(following)) == (24, 30)
