"""From what size of catalog does routing pay? It adds unused tools to one dataset, and prices its tasks.

    python benches/break_even.py datasets/public

$TOOLCUE names the binary (default target/release/toolcue).
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TOOLCUE = os.environ.get("TOOLCUE", "target/release/toolcue")
MODELS = ("claude-sonnet-5-5", "gpt-5.5")
SIZES = (128, 150, 175, 200, 250)


def tools_of(dataset: Path) -> list[Any]:
    return list(json.loads((dataset / "tools.json").read_bytes())["tools"])


def costs(dataset: Path, catalog: Path, *options: str) -> dict[str, Any]:
    command = [TOOLCUE, "eval", str(dataset), "--tools", str(catalog), "--json", *options]
    (report,) = json.loads(subprocess.check_output(command))["reports"]
    return {row["policy"]: row for row in report["whole_tasks"]["policies"]}


def main(root: Path, catalog: Path) -> None:
    dataset, unused = root / "steps/bfcl-multi-turn", tools_of(root / "runs/livemcp-runs")
    random.Random(0).shuffle(unused)
    print("Each cell is the bill, where sending every tool is 1, and the searches a task.")
    print("model | tools | tokens | search alone | toolcue, no history | toolcue")
    for model in MODELS:
        for size in SIZES:
            catalog.write_text(json.dumps([*tools_of(dataset), *unused][:size]), encoding="utf-8")
            learned = costs(dataset, catalog, "--model", model)
            cold = costs(dataset, catalog, "--model", model, "--cold")
            rows = (learned["search_alone"], cold["working_set_inline"], learned["working_set_inline"])
            cells = (f"{row['bill']:.2f} / {row['searches']:.2f}" for row in rows)
            print(model, size, round(learned["every_tool"]["tool_tokens"]), *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch) / "tools.json")
