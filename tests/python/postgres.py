"""A real PostgreSQL server in a temporary folder, reached by a socket file there."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

# PostgreSQL refuses to run as root.
NOBODY = 65534


def programs():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    assert found, "these tests need PostgreSQL: `apt-get install postgresql`, or put initdb on the PATH"
    return Path(found[0]).parent


@contextmanager
def server():
    """Gives the server's address in libpq's `key=value` form."""
    with tempfile.TemporaryDirectory() as folder:
        identity = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
        if identity:
            os.chown(folder, NOBODY, NOBODY)

        def run(program, *arguments):
            command = [programs() / program, "-Ddata", *arguments]
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, **identity)

        run("initdb", "--no-sync", "--no-locale", "-EUTF8", "-Uagent", "-Atrust")
        run("pg_ctl", "start", "--wait", "-lserver.log", "-o", f"-k {folder} -p 5432 -h ''")
        try:
            yield f"host={folder} user=agent dbname=postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "-mimmediate")
