"""MetaTool: requests for ChatGPT plugins."""

import csv
import io

from ..records import Dataset, single
from ..repo import Pin, Repo
from ..schemas import tool

PIN = Pin("HowieHwong/MetaTool", "35e81bb7576826e980c80fed8f8c0a2b4a1e6fbb")


def convert(repo: Repo) -> Dataset:
    rows = csv.DictReader(io.StringIO(repo.text("dataset/data/all_clean_data.csv")))
    return Dataset(
        paths="dataset/plugin_des.json (no parameters), dataset/data/all_clean_data.csv",
        licence="MIT",
        labels="a model (ChatGPT and GPT-4 wrote queries for each tool); split by id hash",
        tools=[tool(name, text) for name, text in repo.json("dataset/plugin_des.json").items()],
        sessions=[single(f"toole-{i}", row["Query"], [row["Tool"]], None) for i, row in enumerate(rows)],
    )
