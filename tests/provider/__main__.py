"""Run `python -m provider` in tests/. It prints its address, and serves until its standard input closes.

POST /control/script   {"steps": [...], "when": ""}
POST /control/wait     {"seconds": 301}
POST /control/reset
GET  /control/notes

Each answers with {"requests": [...], "edits": [...], "refusals": [...]}.
"""

import sys

from . import Provider

with Provider() as provider:
    print(provider.url, flush=True)
    # The pipe closes even if the parent crashes, so no server is left behind.
    sys.stdin.read()
