"""API-Bank: dialogues with API calls."""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..records import Dataset, Session, Tool, Turn
from ..repo import Pin, Repo
from ..schemas import literal, object_schema, tool

PIN = Pin("AlibabaResearch/DAMO-ConvAI", "483554eae102996f5ec1f4feab4e78ef29c2a394")


def class_tools(source: str) -> Iterator[Tool]:
    """Tools declared as classes with literal `description` and parameter attributes."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            values = {ast.unparse(n.targets[0]): n.value for n in node.body if isinstance(n, ast.Assign)}
            if "description" in values and "input_parameters" in values:
                schema = object_schema(literal(values["input_parameters"]))
                yield tool(node.name, literal(values["description"]), schema)


def convert(repo: Repo) -> Dataset:
    sources = [repo.text(path) for path in repo.files("api-bank/apis", r"\.py$")]
    sessions = []
    for path in repo.files("api-bank/lv1-lv2-samples/level-1-given-desc", r"\.jsonl$"):
        turns: list[Turn] = []
        for row in repo.jsonl(path):
            if row["role"] == "User":
                turns.append((row["text"], []))
            elif row["role"] == "API" and turns:
                turns[-1][1].append(row["api_name"])
        name = PurePosixPath(path).stem
        sessions.append(Session(name, turns, group=name.split("-level")[0]))
    return Dataset(
        paths="api-bank/apis/, api-bank/lv1-lv2-samples/level-1-given-desc/",
        licence="Apache-2.0 (api-bank/LICENSE)",
        labels=(
            'the authors ("we annotate 314 tool-use dialogues"); '
            "split by hash of the file name less its number"
        ),
        tools=[item for source in sources for item in class_tools(source)],
        sessions=sessions,
    )
