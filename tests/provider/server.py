"""The service over HTTP, on loopback."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .prompt import Json, compact
from .service import Service


class Provider(Service):
    """Serves at `url` inside a `with` block. Only a path's end counts, so `/v1` is optional."""

    def __enter__(self):
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.service = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()


class Server(ThreadingHTTPServer):
    service: Service
    # The default of five would drop connections when many streams start at once.
    request_queue_size = 512


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        sent = self.read_body()
        if self.path.startswith("/control/"):
            return self.control(self.path.removeprefix("/control/"), json.loads(sent or "{}"))
        headers = {name.lower(): ",".join(self.headers.get_all(name)) for name in self.headers}
        note, status, body, step, events = self.server.service.answer(self.path, headers, sent)
        try:
            if events is None:
                self.send_whole(status, body, step.get("headers", {}))
            else:
                self.send_events(events, step.get("pause", 0), step.get("headers", {}))
        except ConnectionError:
            note["hung_up"] = self.close_connection = True

    do_GET = do_POST

    def control(self, action: str, arguments: Json) -> None:
        service = self.server.service
        if action in ("script", "wait", "reset"):
            getattr(service, action)(**arguments)
        elif action != "notes":
            return self.send_error(404)
        notes = {"requests": service.requests, "edits": service.edits, "refusals": service.refusals}
        self.send_whole(200, notes, {})

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def send_head(self, status: int, headers: Json) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_whole(self, status: int, body: Json | str, headers: Json) -> None:
        data = (body if isinstance(body, str) else compact(body)).encode()
        self.send_head(status, {"content-type": "application/json", "content-length": len(data)} | headers)
        self.wfile.write(data)

    def send_events(self, events: Iterable[Json | str], pause: float, headers: Json) -> None:
        self.send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | headers)
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else compact(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            time.sleep(pause)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_: Any) -> None:
        pass
