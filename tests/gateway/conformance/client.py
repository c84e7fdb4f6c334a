"""The client of the suite's `auth/*` scenarios: `client.py URL`.

It plays a user of the gateway. It calls the server's tool, and runs each `toolcue login` that it is told to."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from harness import TOOLCUE, Project, text_of

# A user gives up when a login does not help.
MAX_LOGINS = 2


def oauth_settings() -> dict[str, str]:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    settings = {"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
    settings |= {key: context[key] for key in ("client_id", "client_secret") if key in context}
    if "client-credentials" in context.get("name", ""):
        settings["grantType"] = "client_credentials"
    return settings


def log_in(project: Project, arguments: list[str]) -> None:
    command = [str(TOOLCUE), *arguments, "--config", str(project.config), "--no-browser"]
    with subprocess.Popen(
        command, env=project.env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as login:
        for line in login.stderr or ():
            print(line, end="", file=sys.stderr)
            if line.startswith("http://localhost"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(line)
    if login.returncode:
        sys.exit("the login failed")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.servers["test"] = {"url": sys.argv[1], "oauth": oauth_settings()}
        try:
            client = project.serve()
            for logins in range(MAX_LOGINS + 1):
                if not (result := client.call("test__test-tool")).get("isError"):
                    return
                advice = re.search("`toolcue (login .*)`", text_of(result))
                if not advice or logins == MAX_LOGINS:
                    sys.exit(text_of(result))
                log_in(project, shlex.split(advice[1]))
        finally:
            project.close()


if __name__ == "__main__":
    main()
