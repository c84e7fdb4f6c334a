"""TRAJECT-Bench: its sequential tool chains."""

from collections.abc import Iterator

from ..records import Dataset, Session, Tool
from ..repo import Pin, Repo
from ..schemas import rapidapi_schema, tool

PIN = Pin("PengfeiHePower/TRAJECT-Bench", "2723fd890778dbfb6af9e3aa8ee1c22272979468")


def traject_tools(repo: Repo) -> Iterator[Tool]:
    for path in repo.files("public_data/tools", r"_tool\.json$"):
        for spec in repo.json(path):
            schema = rapidapi_schema(spec["required_parameters"], spec["optional_parameters"])
            yield tool(spec["tool name"], spec["tool description"], schema)


def convert(repo: Repo) -> Dataset:
    sessions = []
    for path in repo.files("public_data/sequential", r"traj_query\.json$"):
        domain = path.split("/")[2]
        for index, row in enumerate(repo.json(path)):
            calls = [step["tool name"] for step in row["tool list"]]
            sessions.append(Session(f"{domain}-{index}", [(row["query"], calls)], group=">".join(calls)))
    return Dataset(
        paths="public_data/tools/*_tool.json, public_data/sequential/*/traj_query.json",
        licence="MIT",
        labels=(
            "model-made (generation_info names the model), about five queries per tool chain; "
            "split by hash of the chain, so no test chain is in train"
        ),
        tools=list(traject_tools(repo)),
        sessions=sessions,
    )
