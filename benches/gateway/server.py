"""An MCP server that lists the tools in a JSON file and answers every call at once: `server.py TOOLS.json`.

A call with a `mark` among its arguments gets that back, as progress and in its result."""

import json
import sys
from pathlib import Path


def main() -> None:
    info = {"name": "benchmark", "version": "1"}
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info},
        "tools/list": {"tools": json.loads(Path(sys.argv[1]).read_text())},
        "tools/call": {"content": [{"type": "text", "text": "done " * 40}]},
    }
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = results.get(request["method"])
            params = request.get("params") or {}
            if mark := (params.get("arguments") or {}).get("mark"):
                progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "message": mark}
                print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}))
                result = {"content": [{"type": "text", "text": f"{params['name']}: {mark}"}]}
            answer = (
                {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
            )
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
