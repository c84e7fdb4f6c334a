"""What `scripts/demo` runs. `scripts/test` has built it."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_demo_shows_a_saving_on_the_large_catalog_and_no_loss_on_the_small():
    text = subprocess.check_output([ROOT / "target/debug/examples/demo"], cwd=ROOT, encoding="utf-8")
    large, small = map(int, re.findall(r"^ +\d+  toolcue .* (\d+)%$", text, re.MULTILINE))
    assert large < 90 and small == 100, text
    assert "search_emails" in text
