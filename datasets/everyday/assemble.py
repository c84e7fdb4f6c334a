"""Make a dataset of the everyday chats and searches, with the tools that they are about.

python3 datasets/everyday/assemble.py datasets/public datasets/public/chats/everyday
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def pooled_tools(public: Path) -> list[dict[str, Any]]:
    """Each row of servers.tsv takes a dataset's tools from a first name to a last, and names their server."""
    pooled = []
    with (HERE / "servers.tsv").open(encoding="utf-8") as rows:
        for server, dataset, first, last in csv.reader(rows, delimiter="\t"):
            tools = json.loads((public / dataset / "tools.json").read_text(encoding="utf-8"))["tools"]
            names = [tool["name"] for tool in tools]
            prefix = f"{server}__" if server else ""
            chosen = tools[names.index(first) : names.index(last) + 1]
            pooled += [{**tool, "name": prefix + tool["name"]} for tool in chosen]
    return pooled


def main(public: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "tools.json").write_text(json.dumps({"tools": pooled_tools(public)}), encoding="utf-8")
    sessions = [(HERE / name).read_bytes() for name in ("chats.jsonl", "searches.jsonl")]
    (out / "train.jsonl").write_bytes(b"".join(sessions))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
