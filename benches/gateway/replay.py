"""How many searches do the schemas that the gateway sends unasked save, and how many tokens do the wrong ones waste?

A scripted model makes each session's calls through a real gateway. For a tool whose schema the
conversation has not seen, it searches with the user's request, once a turn, and failing that with the
tool's name. The training sessions go through first. The test sessions then run once for each setting,
on a copy of that store. With --tune, the last quarter of the training sessions stands in for the test.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from client import TOOLCUE, BareClient, Json, serve, write_config

SERVER = "app"
COLUMNS = {
    "calls": "Calls",
    "unaided": "Searches without",
    "searches": "Searches with",
    "saved": "Saved",
    "spared": "Tokens of search results saved",
    "useful": "Tokens sent unasked: used",
    "known": "already seen",
    "wrong": "wrong",
}


class Replay:
    def __init__(self, dataset: Path, folder: Path) -> None:
        tools = json.loads((dataset / "tools.json").read_text())
        tools = tools["tools"] if isinstance(tools, dict) else tools
        # The datasets keep no arguments, so none can be required.
        for tool in tools:
            tool.get("inputSchema", {}).pop("required", None)
        self.folder, self.config = folder, write_config(folder, {SERVER: tools})
        listed = folder / "tools.json"
        listed.write_bytes(subprocess.check_output([TOOLCUE, "catalog", "--config", self.config]))
        everything = ["--pin", "*", "--budget", str(10**9), "--json", ""]
        counted = json.loads(subprocess.check_output([TOOLCUE, "route", "--tools", listed, *everything]))
        self.tokens = {tool["name"]: tool["tokens"] for tool in counted["tools"]}

    def run(self, sessions: list[Json], store: str, *options: str) -> Counter[str]:
        if (self.folder / "trained").exists():
            shutil.copytree(self.folder / "trained", self.folder / store)
        client, tally = BareClient(serve(self.config, self.folder / store, *options)), Counter[str]()
        for number, session in enumerate(sessions):
            self.converse(client, session, str(number), tally)
        client.close()
        return tally

    def converse(self, client: BareClient, session: Json, handle: str, tally: Counter[str]) -> None:
        seen: set[str] = set()
        unused: set[str] = set()
        for turn in session["turns"]:
            request = [turn["query"][:2000]] if turn["query"].strip() else []
            for name in (f"{SERVER}__{call}" for call in turn["calls"]):
                for query in [*request, name]:
                    if name not in seen:
                        request = []
                        reply = client.tool("search_tools", {"query": query, "conversation": handle})
                        answer = json.loads(reply["content"][0]["text"])
                        related = answer.get("related", [])
                        schemas = [tool["name"] for tool in answer["tools"] if "inputSchema" in tool]
                        found = [tool for tool in schemas if tool not in related]
                        tally.update(searches=1, found=sum(self.tokens[tool] for tool in found))
                        tally["known"] += sum(self.tokens[tool] for tool in related if tool in seen)
                        seen.update(found + related)
                        unused.update(related)
                if name in unused:
                    unused.remove(name)
                    tally["useful"] += self.tokens[name]
                order = {"name": name, "arguments": {}, "conversation": handle}
                result = client.tool("call_tool", order)
                tally["calls"] += 1
                if "_meta" in result and "inputSchema" in result["content"][-1]["text"]:
                    predicted = result["_meta"]["toolcue/next"]["name"]
                    if predicted in seen:
                        tally["known"] += self.tokens[predicted]
                    else:
                        seen.add(predicted)
                        unused.add(predicted)
        tally["wrong"] += sum(self.tokens[name] for name in unused)


def read_sessions(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def print_row(label: str, confidence: str, tally: Counter[str]) -> None:
    cells = {column: f"{tally[column]:,}" for column in COLUMNS}
    cells["saved"] = f"{1 - tally['searches'] / tally['unaided']:.1%}"
    print(f"| {label} | {confidence} | {' | '.join(cells.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "datasets", nargs="+", type=Path, help="folders with tools.json, train.jsonl, test.jsonl"
    )
    parser.add_argument(
        "--confidence", action="append", help="repeat to compare; the gateway's default if absent"
    )
    parser.add_argument("--tune", action="store_true", help="never read test.jsonl")
    options = parser.parse_args()
    totals = {confidence: Counter[str]() for confidence in options.confidence or ["default"]}
    print(f"| Dataset | Confidence | {' | '.join(COLUMNS.values())} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for dataset in options.datasets:
        train = read_sessions(dataset / "train.jsonl")
        cut = len(train) * 3 // 4
        train, test = (
            (train[:cut], train[cut:]) if options.tune else (train, read_sessions(dataset / "test.jsonl"))
        )
        with tempfile.TemporaryDirectory() as folder:
            replay = Replay(dataset, Path(folder))
            replay.run(train, "trained")
            unaided = replay.run(test, "unaided", "--no-predict")
            for confidence, total in totals.items():
                flags = [] if confidence == "default" else ["--confidence", confidence]
                tally = replay.run(test, confidence, *flags)
                tally.update(unaided=unaided["searches"], spared=unaided["found"] - tally["found"])
                print_row(dataset.name, confidence, tally)
                total.update(tally)
    for confidence, total in totals.items():
        print_row("all", confidence, total)


if __name__ == "__main__":
    main()
