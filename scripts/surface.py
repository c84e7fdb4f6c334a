"""List all that toolcue keeps compatible, and compare it with docs/surface.txt. `--write` updates that file.

It needs `cargo doc --no-deps --workspace`, and the command and both packages as scripts/test builds them.
"""

import difflib
import html
import importlib
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import toolcue
from toolcue._adapter_backend import AdapterOptions
from toolcue._limits import StepOptions

ROOT = Path(__file__).resolve().parent.parent
LISTED = ROOT / "docs/surface.txt"
TOOLCUE = os.environ.get("TOOLCUE", str(ROOT / "target/debug/toolcue"))
LIBRARIES = ("catalog", "bm25", "cooccur", "traces", "eval", "report", "postgres", "embed")
# Users get these from the library, so their constructors are not public.
NOT_CONSTRUCTED = ("toolcue.Conversation",)

SESSION = {"turns": [{"query": "mail", "calls": ["a__x", "a__x", "b", "a__x", "c"], "failed": [2]}]}
FAILING = {"turns": [{"query": "mail", "calls": ["b", "c"], "failed": [0], "steps": [0, 0], "ranks": [1, 0]}]}
TOOLS = [{"name": name, "description": "mail"} for name in ("a__x", "b", "c")]
REPLIES = {
    "learn": ["--store", "s", "--tools", "d/tools.json", "--json", "d/test.jsonl"],
    "route": ["--tools", "d/tools.json", "--store", "s", "--json", "--explain", "--after", "a__x"]
    + ["--definitions", "--pin", "b", "-k", "1", "--budget", "auto", "mail " * 4000],
    "route WORKING-SET": ["--tools", "d/tools.json", "--working-set", "inline", "--json", "--definitions"]
    + ["--provider", "anthropic", "mail"],
    "next": ["--store", "s", "--json", "a__x"],
    "eval": ["--tools", "d/tools.json", "--store", "s", "--json"],
    "eval DATASET": ["d", "--verdicts", "--json"],
    "audit": ["--tools", "d/tools.json", "--store", "s", "--json"],
    "chains": ["--store", "s", "--json"],
    "export": ["--store", "s", "--format", "sessions"],
    "store stats": ["--store", "s", "--json"],
    "store live": ["--store", "s", "--json"],
    "store verify": ["--store", "s", "--json"],
    "store rename": ["--store", "s", "--json", "c", "d"],
    "store forget": ["--store", "s", "--json", "--tool", "d"],
    "status": ["--store", "s", "--json", "--config", "servers.json"],
}


def plain(markup: str) -> str:
    markup = re.sub(r'<a href="#" class="tooltip".*?</a>|<summary.*?</summary>', "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup.replace("<div", " <div"))).split())


def rust_items(crate: str) -> Iterator[str]:
    """Declarations, methods and trait implementations, as rustdoc shows them."""
    folder = ROOT / "target/doc" / crate
    for file in re.findall(r'<li><a href="([^"#]+)">', (folder / "all.html").read_text(encoding="utf-8")):
        name = f"{crate}::{file.split('.')[-2]}"
        page = (folder / file).read_text(encoding="utf-8").split('id="blanket-implementations"')[0]
        if crate == "toolcue" and any(
            (folder.parent / f"toolcue_{own}" / file).exists() for own in LIBRARIES
        ):
            yield f"{name} (re-export)"
            continue
        yield from (
            f"{name}: {plain(code)}" for code in re.findall(r'item-decl">(.*?)</pre>', page, re.DOTALL)
        )
        for code in map(plain, re.findall(r'class="code-header">(.*?)</h[34]>', page, re.DOTALL)):
            is_incidental = re.search(r"Freeze|Unpin|UnwindSafe|StructuralPartialEq", code)
            if (code.startswith("pub ") or re.match(r"impl.* for ", code)) and not is_incidental:
                yield f"{name}: {code}"


def python_names() -> Iterator[str]:
    modules = [info.name for info in pkgutil.iter_modules(toolcue.__path__) if not info.name.startswith("_")]
    for module in [toolcue, *(importlib.import_module(f"toolcue.{name}") for name in modules)]:
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path if path in NOT_CONSTRUCTED else path + signature(item)
            members = {**vars(item), **getattr(item, "__annotations__", {})} if inspect.isclass(item) else {}
            for member in (member for member in members if not member.startswith("_")):
                yield f"{path}.{member}{signature(getattr(item, member, None))}"
    # What `**options` and `**limits` take beside the `Limits`.
    for taker, options in (("an adapter", AdapterOptions), ("toolcue.Router.route", StepOptions)):
        own = options.__annotations__.keys() - toolcue.Limits.__annotations__.keys()
        yield from (f"{taker} takes {key}=" for key in own)


def signature(item: Any) -> str:
    """Names, kinds and plain defaults, which read the same in every version of Python."""
    if not inspect.isfunction(item.__init__ if inspect.isclass(item) else getattr(item, "__func__", item)):
        return ""
    whole = inspect.signature(item)
    parameters = [one.replace(annotation=one.empty) for one in whole.parameters.values()]
    return re.sub(r"<[^>]*>", "...", str(whole.replace(parameters=parameters, return_annotation=whole.empty)))


def typescript_items() -> Iterator[str]:
    """What each entry point of the npm package exports, with a line for each member of a class or interface."""
    package = json.loads((ROOT / "node/package.json").read_text(encoding="utf-8"))
    for entry, script in package["exports"].items():
        module = package["name"] + entry.removeprefix(".")
        for name, declaration in typescript_exports(ROOT / "node" / script):
            head, _, body = declaration.partition("\n")
            if re.match(r"class |interface ", head):
                members = re.split(r"\n(?=    \w|    [\[#])", body.removesuffix("}"))
                parts = [head.removesuffix("{"), *(member for member in members if "#private" not in member)]
            else:
                parts = [declaration]
            yield from (f"{module} {name}: {' '.join(part.split())}" for part in parts if part.strip())


def typescript_exports(script: Path) -> Iterator[tuple[str, str]]:
    """Names and declarations. The compiler starts each statement at the margin, and indents the rest."""
    text = script.with_suffix(".d.ts").read_text(encoding="utf-8")
    text = re.sub(r" */\*\*.*?\*/\n", "", text, flags=re.DOTALL)
    for statement in re.split(r"\n(?=\w)", text.strip()):
        if passed_on := re.fullmatch(r'export (?:type )?(\*|\{.*\}) from "(.+)";', statement):
            names, source = passed_on.groups()
            for name, declaration in typescript_exports(script.parent / source):
                if names == "*" or name in re.findall(r"\w+", names):
                    yield name, declaration
        elif declared := re.fullmatch(r"export (?:declare )?(\w+ (\w+).*)", statement, re.DOTALL):
            yield declared[2], declared[1]


def run(*arguments: str, cwd: Path = ROOT) -> subprocess.CompletedProcess[str]:
    return subprocess.run([TOOLCUE, *arguments], cwd=cwd, capture_output=True, encoding="utf-8", check=False)


def flags(*command: str) -> Iterator[str]:
    text = run(*command, "-h").stdout
    for line in re.findall(r"^ {2,6}([-<\[]\S*(?: \S+)*?)(?: {2}|$)", text, re.MULTILINE):
        if "--help" not in line:
            yield " ".join(["toolcue", *command, line])
    section = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z]+)", section, re.MULTILINE):
        if name != "help":
            yield from flags(*command, name)


def fields(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(".definition"):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from fields(item, f"{path}.{key}")


def json_fields_and_keys(scratch: Path) -> Iterator[str]:
    sessions = "".join(
        json.dumps({**one, "session": str(at)}) + "\n" for at, one in enumerate([SESSION, FAILING] * 12)
    )
    (scratch / "d").mkdir()
    (scratch / "d/tools.json").write_text(json.dumps(TOOLS))
    (scratch / "d/test.jsonl").write_text(sessions + '{"pair":["b","c"]}\n')
    (scratch / "servers.json").write_text(json.dumps({"mcpServers": {"a": {"command": "./missing"}}}))
    for command, arguments in REPLIES.items():
        words = [word for word in command.split() if word.islower()]
        done = run(*words, *arguments, cwd=scratch)
        done.check_returncode()
        for line in done.stdout.splitlines():
            yield from fields(json.loads(line), f"json {' '.join(words)} ")

    # The error for an unknown key lists the known ones.
    for table in ("", "profiles.NAME.", "tools.PATTERN.", "task_budget.", "prices."):
        (scratch / "toolcue.toml").write_text(f"{table}unknown = 0\n")
        known = run("route", "--tools", "d/tools.json", "", cwd=scratch).stderr.partition("expected")[2]
        yield from (f"toolcue.toml {table}{key}" for key in re.findall(r"`(\w+)`", known))


def main() -> int:
    crates = ["toolcue", *(f"toolcue_{name}" for name in LIBRARIES)]
    lines = {f"rust {item}" for crate in crates for item in rust_items(crate)}
    lines |= {f"python {name}" for name in python_names()} | {f"flag {flag}" for flag in flags()}
    lines |= {f"typescript {item}" for item in typescript_items()}
    with tempfile.TemporaryDirectory() as scratch:
        lines |= set(json_fields_and_keys(Path(scratch)))
    found = [f"{line}\n" for line in sorted(lines)]
    if sys.argv[1:] == ["--write"]:
        LISTED.write_text("".join(found), encoding="utf-8")
    listed = LISTED.read_text(encoding="utf-8").splitlines(keepends=True)
    changes = list(difflib.unified_diff(listed, found, "docs/surface.txt", "the build", n=0))
    print("".join(changes) or f"The public surface is as listed: {len(found)} entries.")
    return int(bool(changes))


if __name__ == "__main__":
    raise SystemExit(main())
