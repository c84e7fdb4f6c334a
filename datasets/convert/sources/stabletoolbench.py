"""StableToolBench: the solvable ToolBench queries over RapidAPI."""

from ..records import Dataset, Json, Tool, single
from ..repo import Pin, Repo
from ..schemas import rapidapi_schema, tool

PIN = Pin("THUNLP-MT/StableToolBench", "aa4ed9f4737ad98bd706663f01d63623c3427812")


def toolbench_tool(api: Json) -> Tool:
    schema = rapidapi_schema(api["required_parameters"], api["optional_parameters"])
    return tool(f"{api['tool_name']}: {api['api_name']}", api["api_description"], schema)


def convert(repo: Repo) -> Dataset:
    rows = [row for path in repo.files("solvable_queries/test_instruction") for row in repo.json(path)]
    return Dataset(
        paths="solvable_queries/test_instruction/ (every query's api_list pooled into one catalog)",
        licence="Apache-2.0",
        labels="a model (ToolBench's generated queries and relevant APIs)",
        tools=[toolbench_tool(api) for row in rows for api in row["api_list"]],
        sessions=[
            single(f"{i}-{r['query_id']}", r["query"], (f"{t}: {a}" for t, a in r["relevant APIs"]))
            for i, r in enumerate(rows)
        ],
    )
