"""Runs the binary named by $TOOLCUE, and the real programs that read its exports."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TOOLCUE", ROOT / "target/debug/toolcue")).resolve()


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, f"{command} failed: {done.stderr}"
    return done.stdout


class Store:
    """A store in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, command: str, *args: str | Path) -> str:
        return output_of(BINARY, command, "--store", self.folder / "store", *args)

    def learn(self, *runs: list[str], query: str = "", **turn: list[int]) -> None:
        """Learns each run as one session. `turn` holds further fields, such as `failed`."""
        log = self.folder / f"log-{len(list(self.folder.iterdir()))}.jsonl"
        lines = (json.dumps({"turns": [{"query": query, "calls": calls, **turn}]}) for calls in runs)
        log.write_text("\n".join(lines), encoding="utf-8")
        self.run("learn", log)

    def export(self, form: str) -> Path:
        file = self.folder / f"export.{form}"
        self.run("export", "--format", form, "--output", file)
        return file

    def counts(self) -> dict[tuple[str, str], int]:
        rows = json.loads(self.run("export", "--format", "counts"))
        return {(before, after): count for before, row in rows.items() for after, count in row.items()}


@pytest.fixture
def store(tmp_path: Path) -> Store:
    assert BINARY.is_file(), f"{BINARY} is missing: run `cargo build`, or set TOOLCUE"
    return Store(tmp_path)


@pytest.fixture(scope="session")
def binary() -> Path:
    return BINARY


@pytest.fixture(scope="session")
def starter() -> Path:
    return ROOT / "datasets/starter"


@pytest.fixture(scope="session")
def find_program() -> Callable[[str], str]:
    def find(name: str) -> str:
        found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
        assert found, f"{name} is missing: install graphviz, chromium and tests/consumers/requirements.txt"
        return found

    return find


@pytest.fixture(scope="session")
def run_program(find_program: Callable[[str], str]) -> Callable[..., str]:
    return lambda name, *args: output_of(find_program(name), *args)
