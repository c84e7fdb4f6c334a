"""RestBench: solution paths over the TMDB REST API."""

from collections.abc import Iterator

from ..records import Dataset, Json, Session, Tool
from ..repo import Pin, Repo
from ..schemas import object_schema, tool

PIN = Pin("Yifan-Song793/RestGPT", "d99012860cb45323975bf5780152d7aa44f390f5")


def openapi_tools(spec: Json) -> Iterator[Tool]:
    def resolve(node: Json) -> Json:
        while "$ref" in node:
            keys, node = node["$ref"].split("/")[1:], spec
            for key in keys:
                node = node[key]
        return node

    for path, item in spec["paths"].items():
        for method in ("get", "post", "put", "patch", "delete"):
            if operation := item.get(method):
                properties = {}
                for p in map(resolve, item.get("parameters", []) + operation.get("parameters", [])):
                    schema = resolve(p.get("schema", {}))
                    properties[p["name"]] = {
                        "type": schema.get("type", "string"),
                        "description": p.get("description") or schema.get("description", ""),
                        "required": p.get("required") in (True, "true"),
                    }
                text = operation.get("description") or operation.get("summary")
                yield tool(f"{method.upper()} {path}", text, object_schema(properties))


def convert(repo: Repo) -> Dataset:
    sessions = [
        Session(f"tmdb-{index}", [(row["query"], [call.strip() for call in row["solution"]])])
        for index, row in enumerate(repo.json("datasets/tmdb.json"))
    ]
    return Dataset(
        paths="datasets/tmdb.json, specs/tmdb_oas.json (path and query parameters only)",
        licence="MIT",
        labels='people ("human-annotated gold solution paths"); split by id hash',
        tools=list(openapi_tools(repo.json("specs/tmdb_oas.json"))),
        sessions=sessions,
    )
