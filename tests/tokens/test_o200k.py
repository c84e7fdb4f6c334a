"""Token counts against js-tiktoken, on the starter catalog and on any under $TOOLCUE_DATASETS."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
TOOLCUE = os.environ.get("TOOLCUE", ROOT / "target/debug/toolcue")
CATALOGS = [ROOT / "datasets/starter/tools.json"]
if datasets := os.environ.get("TOOLCUE_DATASETS"):
    CATALOGS += sorted(Path(datasets).glob("*/*/tools.json"))


def run(*command, stdin=None):
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def assert_counts_agree(catalog):
    everything = ["--pin", "*", "--budget", "999999999", "--weight", "0", "--definitions", ""]
    reply = run(TOOLCUE, "route", "--tools", catalog, *everything)
    tools = json.loads(reply)["tools"]
    texts = [json.dumps(tool["definition"], ensure_ascii=False, separators=(",", ":")) for tool in tools]
    counts = json.loads(run("node", HERE / "count.cjs", stdin=json.dumps(texts)))
    assert tools
    assert [(tool["name"], count) for tool, count in zip(tools, counts, strict=True)] == [
        (tool["name"], tool["tokens"]) for tool in tools
    ]


@pytest.mark.parametrize("catalog", CATALOGS, ids=lambda path: path.parent.name)
def test_counts_agree(catalog):
    assert_counts_agree(catalog)


def test_counts_agree_on_awkward_text(tmp_path):
    texts = ["<|endoftext|>", "查询天气 👩‍👩‍👧", "a" * 3000, " \n\t " * 50, "मौसम 1234567890 I'LL"]
    tools = [{"name": f"t{at}", "description": text} for at, text in enumerate(texts)]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    assert_counts_agree(tmp_path / "tools.json")
