"""A scripted MCP server on stdio or streamable HTTP: `mock_server.py SPEC.json`.

The spec's keys:

    era          "old" (initialize) or "new" (2026-07-28)
    journal      a file that gets a JSON line for each start and each message received
    http         serve on a free local port, written to the journal, instead of stdio
    token        over HTTP, the bearer token to insist on
    oauth        over HTTP, insist on a login; mock_oauth.py has its keys
    fault        "silent", "dead", "dies_on_discover", "repeats_cursor" or "noisy"
    roots        in the old protocol, ask for the roots after the handshake and each change, and journal them
    slow_lists   a file that must exist before prompts and resources are listed
    gate         a file that must exist before the server answers anything
    page         tools to a page
    extra_tools  further definitions, which echo their arguments
    instructions what the handshake tells a model
    children     start two grandchildren, one of them in a session of its own
    serial       on stdio, read no message until the one before is handled
    stubborn     ignore SIGTERM and the end of stdin
"""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mock_content as content
from mock_oauth import AuthorizationServer

SPEC = json.loads(Path(sys.argv[1]).read_text())
NEW = SPEC.get("era") == "new"
FAULT = SPEC.get("fault")
LISTS = {"listChanged": True}
CAPABILITIES = {"tools": LISTS, "prompts": LISTS, "resources": LISTS, "completions": {}}
HELLO = {"capabilities": CAPABILITIES, **{key: SPEC[key] for key in SPEC.keys() & {"instructions"}}}
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

tools = content.TOOLS + SPEC.get("extra_tools", [])
subscribers = []
sessions = set()
refused = []
answers = queue.Queue()
writing = threading.Lock()
frozen = threading.Event()
oauth = AuthorizationServer(SPEC["oauth"]) if "oauth" in SPEC else None


class Refusal(Exception):
    pass


def journal(entry):
    with writing, open(SPEC["journal"], "a") as file:
        file.write(json.dumps(entry) + "\n")


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def announce(method, send):
    if not NEW:
        send({"method": method})
    for subscription, tell in subscribers:
        tell({"method": method, "params": {"_meta": {SUBSCRIPTION: subscription}}})


def ask(params, send):
    if not NEW:
        send({"id": "question", **content.QUESTION})
        return text(json.dumps(answers.get()))
    if params.get("requestState") == "asked":
        return text(json.dumps(params["inputResponses"]["colour"]))
    return {
        "resultType": "input_required",
        "inputRequests": {"colour": content.QUESTION},
        "requestState": "asked",
    }


def ask_once_it_exists(file, send):
    while not os.path.exists(file):
        time.sleep(0.02)
    send({"id": "late", **content.QUESTION})


def call(params, send):
    arguments = params.get("arguments")
    match params["name"]:
        case "rich" | "typed":
            return content.RICH
        case "fail":
            return {**text(f"refused with {os.environ.get('API_KEY')}"), "isError": True}
        case "refuse":
            raise Refusal(arguments["code"], f"bad key {os.environ.get('API_KEY')}")
        case "crash":
            print(f"panic with {os.environ.get('API_KEY')} \x1b[31m", file=sys.stderr, flush=True)
            os._exit(3)
        case "freeze":
            frozen.set()
            return None
        case "hang":
            while arguments.get("until") and not os.path.exists(arguments["until"]):
                time.sleep(0.02)
            return text("done") if arguments.get("until") else None
        case "count":
            for step in (1, 2, 3):
                progress = {"progressToken": params["_meta"]["progressToken"], "progress": step, "total": 3}
                send({"method": "notifications/progress", "params": progress})
            return text("counted")
        case "grow":
            tools.append(content.tool("sprout", "Plant a seedling in the garden"))
            tools[:] = [tool for tool in tools if tool["name"] != "hang"]
            announce("notifications/tools/list_changed", send)
            announce("notifications/prompts/list_changed", send)
            return text("grown")
        case "ask" if arguments and "after" in arguments:
            threading.Thread(target=ask_once_it_exists, args=(arguments["after"], send), daemon=True).start()
            return text("started")
        case "ask":
            return ask(params, send)
        case "flood":
            return text("x" * arguments["bytes"])
        case "mirror":
            return {**text("mirrored"), "structuredContent": arguments}
        case "half_emoji":
            return text("cut \ud83d")
    return text(json.dumps(arguments))


def page_of_tools(cursor):
    # The second page's cursor is the empty string, which is a valid one.
    size = SPEC.get("page", len(tools))
    start = 0 if cursor is None else size if cursor == "" else int(cursor)
    page = {"tools": tools[start : start + size]}
    if start + size < len(tools):
        page["nextCursor"] = "" if start == 0 else str(start + size)
    elif FAULT == "repeats_cursor":
        page["nextCursor"] = ""
    return page


def result_of(message, send):
    params = message.get("params") or {}
    match message["method"]:
        case "server/discover" if NEW:
            return {"supportedVersions": ["2026-07-28"], **HELLO}
        case "server/discover" if FAULT == "dies_on_discover":
            os._exit(1)
        case "initialize" if not NEW:
            info = {"name": "mock", "version": "1"}
            return {"protocolVersion": "2025-06-18", **HELLO, "serverInfo": info}
        case "subscriptions/listen" if NEW:
            subscribers.append((message["id"], send))
            accepted = {"notifications": params["notifications"], "_meta": {SUBSCRIPTION: message["id"]}}
            send({"method": "notifications/subscriptions/acknowledged", "params": accepted})
            journal({"subscribed": True})
            return None
        case "prompts/list" | "resources/list" if "slow_lists" in SPEC:
            while not os.path.exists(SPEC["slow_lists"]):
                time.sleep(0.02)
        case "tools/list":
            return page_of_tools(params.get("cursor"))
        case "tools/call":
            return call(params, send)
    if (result := content.library(message["method"], params, SPEC["name"])) is None:
        raise Refusal(-32601, "method not found")
    return result


def handle(message, send):
    """Tells whether the request was answered."""
    is_cue = message.get("method") in ("notifications/initialized", "notifications/roots/list_changed")
    if is_cue and SPEC.get("roots"):
        send({"id": "roots", "method": "roots/list"})
    if "method" not in message:
        answers.put(message.get("result"))
    if "method" not in message or "id" not in message or FAULT == "silent" or frozen.is_set():
        return False
    try:
        result = result_of(message, send)
    except Refusal as refusal:
        send({"id": message["id"], "error": {"code": refusal.args[0], "message": refusal.args[1]}})
        return True
    if result is not None:
        cacheable = message["method"].endswith(("/list", "/read", "/discover"))
        hints = {"ttlMs": 0, "cacheScope": "private"} if cacheable else {}
        send(
            {"id": message["id"], "result": {"resultType": "complete", **hints, **result} if NEW else result}
        )
    return result is not None


def serve_stdio():
    def send(message):
        with writing:
            if FAULT == "noisy":
                sys.stdout.buffer.write(b'Listening...\n{"level":"info","id":1}\n\xff\xfe\n[1]\n')
                sys.stderr.write("chatter\n" * 20_000)
            sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            sys.stdout.buffer.flush()

    if FAULT == "noisy":
        sys.stdout.buffer.write(b"=" * (40 << 20) + b"\n")
    for line in sys.stdin:
        journal(message := json.loads(line))
        if SPEC.get("serial"):
            handle(message, send)
        else:
            threading.Thread(target=handle, args=(message, send), daemon=True).start()


class Endpoint(BaseHTTPRequestHandler):
    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self):
        if not (oauth and oauth.answer(self, journal)):
            self.reply(405)

    do_DELETE = do_GET

    def do_POST(self):
        if oauth and oauth.answer(self, journal):
            return None
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        journal(
            {
                **message,
                "time": time.time(),
                "headers": {name.lower(): value for name, value in self.headers.items()},
            }
        )
        if "token" in SPEC and self.headers["Authorization"] != f"Bearer {SPEC['token']}":
            return self.reply(401, WWW_Authenticate="Bearer")
        if oauth and (refusal := oauth.refusal(self, message)):
            return self.reply(refusal[0], WWW_Authenticate=refusal[1])
        # A call's own arguments say how it is to be refused, the first time that they are seen.
        arguments = (message.get("params") or {}).get("arguments") or {}
        if arguments.keys() & {"retry_after", "expire_session"} and arguments not in refused:
            refused.append(arguments)
            journal({"refused_at": time.time()})
            if "retry_after" in arguments:
                return self.reply(429, Retry_After=arguments["retry_after"])
            sessions.clear()
        session = {}
        if message.get("method") == "initialize":
            session = {"Mcp_Session_Id": str(time.monotonic_ns())}
            sessions.add(session["Mcp_Session_Id"])
        elif not NEW and self.headers["Mcp-Session-Id"] not in sessions:
            return self.reply(404 if self.headers["Mcp-Session-Id"] else 400)
        if (message.get("params") or {}).get("name") == "crash":
            sessions.clear()
            return self.connection.shutdown(socket.SHUT_RDWR)
        if "method" not in message or "id" not in message:
            handle(message, None)
            return self.reply(202)
        self.reply(200, Content_Type="text/event-stream", **session)
        if not handle(message, self.event):
            # Until the client hangs up, which is how the new protocol cancels.
            self.rfile.read(1)
            journal({"hung_up": message["method"]})

    def event(self, message):
        self.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())

    def log_message(self, *_):
        pass


def main():
    pids = [os.getpid()]
    if SPEC.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if SPEC.get("children"):
        pids += [subprocess.Popen(["sleep", "300"], start_new_session=own).pid for own in (False, True)]
    settings = {name: value for name, value in os.environ.items() if name.startswith("MOCK_")}
    journal({"pids": pids, "at": time.time(), "argv": sys.argv[2:], "env": settings, "cwd": os.getcwd()})
    if FAULT == "dead":
        sys.exit("no database")
    while "gate" in SPEC and not os.path.exists(SPEC["gate"]):
        time.sleep(0.02)
    if SPEC.get("http"):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
        journal({"port": server.server_port})
        server.serve_forever()
    serve_stdio()
    if SPEC.get("stubborn"):
        time.sleep(300)
    os._exit(0)


if __name__ == "__main__":
    main()
