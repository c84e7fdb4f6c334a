"""The package as a whole: its stubs, its docstrings, its command and its documentation."""

import inspect
import os
import re
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import toolcue
from support import ROOT, STARTER, python, script

MODULES = ["toolcue", "toolcue.langchain", "toolcue.pydantic_ai", "toolcue.openai_agents"]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")] if BLOCK.search(page.read_text())]


def test_the_stubs_match_the_compiled_module(tmp_path):
    source = {"MYPYPATH": str(Path(toolcue.__file__).parents[1])}
    assert "Success" in python("-m", "mypy.stubtest", "toolcue._native", cwd=tmp_path, env=source).stdout


@pytest.mark.parametrize("name", MODULES)
def test_everything_public_has_a_docstring(name):
    module = import_module(name)
    for item in (getattr(module, each) for each in module.__all__):
        members = [member for key, member in vars(item).items() if not key.startswith("_")]
        methods = [each for each in members if inspect.isroutine(each) or inspect.isdatadescriptor(each)]
        assert [each for each in [item, *methods] if not each.__doc__] == []


def test_the_package_imports_only_the_standard_library():
    source = """
        import sys
        before = set(sys.modules)
        import toolcue
        print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert script(source).stdout == "{'toolcue'}\n"


def test_the_command_passes_its_exit_code_on():
    assert python("-m", "toolcue", "--version").stdout == f"toolcue {toolcue.__version__}\n"
    assert python("-m", "toolcue", "route", "--tools", "no-such-file", "hi", check=False).returncode == 1
    assert python("-m", "toolcue", "no-such-command", check=False).returncode == 2


def test_ctrl_c_ends_the_command():
    with subprocess.Popen(
        [sys.executable, "-m", "toolcue", "route", "--tools", STARTER / "tools.json", "--batch"],
        env={**os.environ, "PYTHONPATH": str(Path(toolcue.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as command:
        command.stdin.write(b'{"turns":[{"query":"send an email"}]}\n')
        command.stdin.flush()
        assert b"send_email" in command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert command.wait(120) == -signal.SIGINT


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_in_the_documentation_runs(page, tmp_path, provider_api, request):
    """A page's blocks run in order as one program, in a folder that has `datasets`."""
    source = "\n".join(BLOCK.findall(page.read_text()))
    (tmp_path / "datasets").symlink_to(ROOT / "datasets")
    (tmp_path / "page.py").write_text(source)
    env = {"TOOLCUE_POSTGRES_URL": request.getfixturevalue("postgres_url")} if "Fleet(" in source else {}
    done = python("page.py", cwd=tmp_path, env=provider_api.env | env)
    assert "ToolcueWarning" not in done.stderr


def test_each_frameworks_first_example_shows_the_model_a_tool(tmp_path, provider_api):
    setup, *blocks = BLOCK.findall((ROOT / "docs" / "get-started.md").read_text())
    for adapter in ("ToolcueMiddleware", "Toolcue", "ToolcueRunner"):
        first = next(block for block in blocks if f"import {adapter}\n" in block)
        python("-c", setup + first, cwd=tmp_path, env=provider_api.env)
        shown = [tool.get("function", tool)["name"] for tool in provider_api.requests.pop()["tools"]]
        assert "get_forecast" in shown
