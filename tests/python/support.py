"""What several test files use."""

import hashlib
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import toolcue

ROOT = Path(__file__).parents[2]
STARTER = ROOT / "datasets" / "starter"


def python(*arguments, cwd=None, env=None, check=True):
    """Runs another interpreter, which imports the same toolcue as this one."""
    path = os.pathsep.join([str(Path(toolcue.__file__).parents[1]), str(Path(__file__).parent)])
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": path, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def script(source, **options):
    return python("-c", textwrap.dedent(source), **options)


def pseudonym(name):
    """What a store keeps of a session's name."""
    return "name-" + hashlib.sha256(name.encode()).hexdigest()[:32]


def stored(tracker):
    return [json.loads(line) for line in tracker.export("sessions").splitlines()]


def stored_turns(tracker):
    return [turn for session in stored(tracker) for turn in session["turns"]]


def many_tools():
    """Descriptions by name: the starter catalog, and enough more to pass a hundred."""
    starter = json.loads((STARTER / "tools.json").read_text())["tools"]
    things = ["pallet", "forklift", "crate", "dock", "shelf", "barcode", "carrier", "manifest", "gate", "bay"]
    verbs = ["weigh", "inspect", "label", "move", "retire"]
    more = {f"{verb}_{thing}": f"{verb.title()} a warehouse {thing}." for verb in verbs for thing in things}
    return {tool["name"]: tool["description"] for tool in starter} | more


def too_many_tools():
    """Enough more, at enough length, to be worth routing even with a prompt cache."""
    parts = ["valve", "pump", "boiler", "turbine", "gasket", "sensor", "filter", "nozzle", "rotor", "bearing"]
    sites = ["north", "south", "east", "west", "river", "harbour", "hill", "forest", "desert", "island"]
    manual = "Takes the serial number and the name of whoever is on duty, and writes to the plant log. " * 6
    more = {
        f"{verb}_{site}_{part}": f"{verb.title()} a {part} at the {site} plant. {manual}"
        for verb in ("drain", "polish")
        for site in sites
        for part in parts
    }
    return many_tools() | more
