"""NESTFUL: chains in which one call feeds the next."""

from pathlib import PurePosixPath

from ..records import Dataset, Session
from ..repo import Pin, Repo
from ..schemas import object_schema, tool

PIN = Pin("IBM/NESTFUL", "053cbde0446dddd31e8293f179085e1b39ab79b5")


def convert(repo: Repo) -> Dataset:
    tools, sessions = [], []
    for path in repo.files("data", r"-spec\.json$"):
        for spec in repo.json(path):
            groups = ("arguments", "parameters", "path_parameters", "query_parameters")
            properties = {k: v for group in groups for k, v in (spec.get(group) or {}).items()}
            tools.append(tool(spec["name"], spec["description"], object_schema(properties)))
        part = PurePosixPath(path).name.removesuffix("-spec.json")
        for index, row in enumerate(repo.json(path.replace("-spec", "-data"))):
            calls = [step["name"] for step in row["output"] if step["name"] != "var_result"]
            sessions.append(Session(f"{part}-{index}", [(row["input"], calls)], group=">".join(calls)))
    return Dataset(
        paths="data/*/*-spec.json, data/*/*-data.json (the first release)",
        licence="Apache-2.0",
        labels=(
            "non-executable part: model-made, hand-picked by people; executable part: not stated; "
            "split by hash of the chain, so no test chain is in train"
        ),
        tools=tools,
        sessions=sessions,
    )
