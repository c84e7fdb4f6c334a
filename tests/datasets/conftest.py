"""Keep every test off the network, and make the converters importable."""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "datasets"))


@pytest.fixture(autouse=True)
def github(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A folder that git reads in place of github.com."""
    folder = tmp_path / "github"
    config = tmp_path / "gitconfig"
    config.write_text(
        f'[url "{folder.as_uri()}/"]\ninsteadOf = https://github.com/\n'
        "[user]\nname = Test\nemail = test@example.com\n"
        "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
    )
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    return folder
