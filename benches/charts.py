"""Draw the charts in docs/ from `toolcue eval`, and print the figures behind them.

    pip install -r benches/requirements.txt
    python benches/charts.py datasets/public

$TOOLCUE names the binary (default target/release/toolcue).
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

Json = dict[str, Any]
DOCS = Path(__file__).resolve().parent.parent / "docs"
TOOLCUE = os.environ.get("TOOLCUE", "target/release/toolcue")
# The multi-step sets of about 100 tools, which other sets' tools are then added to.
SMALL_SETS = ("bfcl-multi-turn", "nestful")
SIZES = (0, 1_180, 100_000)
BUDGETS = (250, 500, 1_000, 2_000, 4_000)
OURS, THEIRS = "#1f6feb", "#9aa4b2"
TASK_SETS = {
    "527 and 674 tools": ("runs/livemcp-runs", "steps/traject-sequential"),
    "38 to 128 tools": ("runs/agentdojo-runs", "runs/tau2-runs", "steps/bfcl-multi-turn"),
}
# Each with its label, colour and marker.
POLICIES = {
    "every_tool": ("every tool", "#24292f", "s"),
    "search_alone": ("search alone", "#6e7781", "v"),
    "per_step": ("top five per step", "#bc4c00", "^"),
    "working_set_list": ("working set, list", "#1a7f37", "o"),
    "working_set_inline": ("working set, inline (the default)", OURS, "D"),
}

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "toolcue", "font.size": 10})
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})


def toolcue(*arguments: object) -> Json:
    command = [TOOLCUE, *map(str, arguments), "--json"]
    reply: Json = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return reply


def tools_of(dataset: Path) -> dict[str, Json]:
    return {tool["name"]: tool for tool in json.loads((dataset / "tools.json").read_bytes())["tools"]}


def padded_catalog(root: Path, dataset: Path, size: int) -> list[Json]:
    """The dataset's tools, and a seeded draw of the other steps and single sets' up to `size`."""
    own = tools_of(dataset)
    pool = {name: tool for other in sorted(root.glob("s*/*")) for name, tool in tools_of(other).items()}
    others = [tool for name, tool in pool.items() if name not in own]
    random.Random(0).shuffle(others)
    return [*own.values(), *others[: max(size - len(own), 0)]]


def curve(root: Path, size: int, scratch: Path) -> tuple[int, int, dict[str, list[tuple[float, float]]]]:
    """The catalog's tools and tokens, and each weight's mean tokens and hit rate at each budget."""
    files, audits = [scratch / f"{name}.json" for name in SMALL_SETS], []
    for name, file in zip(SMALL_SETS, files, strict=True):
        file.write_text(json.dumps(padded_catalog(root, root / "steps" / name, size)), encoding="utf-8")
        audits.append(toolcue("audit", "--tools", file))
    points: dict[str, list[tuple[float, float]]] = {"0": [], "auto": []}
    for budget in BUDGETS:
        options = ("--weight", ",".join(points), "--budget", budget)
        replies = [toolcue("eval", root / "steps" / file.stem, "--tools", file, *options) for file in files]
        for at, line in enumerate(points.values()):
            shown = [reply["reports"][0]["rankers"][at]["shown"] for reply in replies]
            tokens, rate = (statistics.mean(one[key] for one in shown) for key in ("tokens", "hit_rate"))
            line.append((tokens, 100 * rate))
    tools = round(statistics.mean(len(audit["tools"]) for audit in audits))
    return tools, round(statistics.mean(audit["catalog_tokens"] for audit in audits)), points


def draw_budgets(root: Path) -> None:
    figure, panels = plt.subplots(1, len(SIZES), figsize=(9, 3), sharey=True, layout="constrained")
    with tempfile.TemporaryDirectory() as scratch:
        for size, panel in zip(SIZES, panels, strict=True):
            tools, total, points = curve(root, size, Path(scratch))
            for label, colour, line in (("auto", OURS, points["auto"]), ("text only", THEIRS, points["0"])):
                panel.plot(*zip(*line, strict=True), "o-", color=colour, label=label)
                print(
                    tools, label, *(f"{rate:.1f}% at {used:.0f} ({total / used:.0f}x)" for used, rate in line)
                )
            panel.set(title=f"{tools:,} tools, {total:,} tokens", xlabel="tokens shown", ylim=(0, 100))
            panel.grid(alpha=0.3)
    panels[0].set_ylabel("next tool shown, %")
    panels[0].legend(frameon=False)
    figure.savefig(DOCS / "limits.svg", metadata={"Date": None, "Creator": None})


def whole_tasks(root: Path, sets: tuple[str, ...], *options: str) -> dict[str, list[Json]]:
    """Each policy's costs on each of these datasets."""
    reports = toolcue("eval", *(root / name for name in sets), *options)["reports"]
    costs = [row for report in reports for row in report["whole_tasks"]["policies"]]
    return {policy: [row for row in costs if row["policy"] == policy] for policy in POLICIES}


def mean_point(rows: list[Json]) -> tuple[float, float]:
    return statistics.mean(row["searches"] for row in rows), statistics.mean(row["bill"] for row in rows)


def draw_tasks(root: Path) -> None:
    figure, panels = plt.subplots(1, len(TASK_SETS), figsize=(9, 3.6), layout="constrained")
    for (title, sets), panel in zip(TASK_SETS.items(), panels, strict=True):
        learned, cold = whole_tasks(root, sets), whole_tasks(root, sets, "--cold")
        for policy, (label, colour, marker) in POLICIES.items():
            style: Json = {
                "marker": marker,
                "color": colour,
                "linestyle": "",
                "markersize": 8,
                "clip_on": False,
            }
            panel.plot(*mean_point(learned[policy]), label=label, **style)
            panel.plot(*mean_point(cold[policy]), markerfacecolor="none", **style)
            for history, rows in (("history", learned[policy]), ("cold", cold[policy])):
                print(
                    title,
                    label,
                    history,
                    *(f"{row['bill']:.2f} / {row['searches']:.2f}" for row in rows),
                    sep=" | ",
                )
        panel.axhline(1, color=THEIRS, linewidth=0.8)
        panel.set(title=title, xlabel="searches a task (hollow: with no history)")
        panel.set_xlim(left=0)
        panel.set_ylim(bottom=0)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("bill, where every tool is 1")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(DOCS / "tasks.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    draw_tasks(Path(sys.argv[1]))
    draw_budgets(Path(sys.argv[1]))
