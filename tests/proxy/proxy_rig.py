"""A proxy before the mock provider, and an agent on the providers' own clients that knows nothing of toolcue."""

import copy
import http.client
import json
import os
import re
import subprocess
import threading
import time
from pathlib import Path

import anthropic
import openai
from provider import Provider

TOOLCUE = Path(os.environ.get("TOOLCUE", Path(__file__).parents[2] / "target/debug/toolcue")).resolve()
# Only a test that is about to fail waits this long.
PATIENCE = 60
# One that binds its thinking and takes tools between messages, and one that takes them only as text, in each API.
CLAUDE, OLD_CLAUDE, GPT, LOCAL = "claude-sonnet-5-5", "claude-sonnet-4-5", "gpt-5.6-terra", "qwen3"
MODELS = [CLAUDE, OLD_CLAUDE, GPT, LOCAL]
KEY = "sk-first-0123456789"
THINGS = [
    "mail",
    "event",
    "file",
    "issue",
    "table",
    "invoice",
    "ticket",
    "photo",
    "song",
    "map",
    "note",
    "order",
    "room",
    "shift",
    "train",
]
THINGS += ["wine", "kiln", "orchard", "glacier", "violin"]
VERBS = ["list", "read", "create", "update", "delete", "search", "export", "import", "archive", "share"]
SCHEMA = {
    "type": "object",
    "properties": {
        f"field{at}": {"type": "string", "description": "Any text at all. " * 6} for at in range(5)
    },
}
TOOLS = [
    {"name": f"{thing}__{verb}", "description": f"{verb.title()} a {thing}", "input_schema": SCHEMA}
    for thing in THINGS
    for verb in VERBS
]


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def is_claude(model):
    return model.startswith("claude")


def shaped(model, tools):
    def function(name, description, input_schema):
        return {"name": name, "description": description, "parameters": input_schema}

    return tools if is_claude(model) else [{"type": "function", "function": function(**one)} for one in tools]


def path_of(model):
    return "/v1/messages" if is_claude(model) else "/v1/chat/completions"


def request(model, tools=TOOLS, **more):
    messages = [{"role": "user", "content": "Read my mail"}]
    return {"model": model, "max_tokens": 99, "messages": messages, "tools": shaped(model, tools)} | more


def raw(*calls, **more):
    """A step that makes these calls, each a name and its arguments, whatever the model was shown."""
    return {"raw": True, "calls": [{"name": name, "arguments": given} for name, given in calls]} | more


def search(query):
    return "search_tools", {"query": query}


class GatedProvider(Provider):
    """A stream stops after the first event that has `stops_after`, until `gate` is set."""

    def __init__(self):
        super().__init__()
        self.gate, self.stops_after, self.bodies = threading.Event(), None, []

    def answer(self, path, headers, sent):
        self.bodies.append(sent)
        answer = super().answer(path, headers, sent)
        return answer._replace(events=answer.events and self.gated(answer.events))

    def gated(self, events):
        for event in events:
            yield event
            if self.stops_after and self.stops_after in json.dumps(event):
                self.gate.wait()

    def assert_only_appended(self):
        assert (self.refusals, [note["edit"] for note in self.edits]) == ([], [])


class Proxy:
    def __init__(self, folder, upstream, *options):
        self.folder, self.store, self.log_file = folder, folder / ".toolcue", folder / "proxy.log"
        self.arguments = ["proxy", "--upstream", upstream, *options]
        self.port = 0
        self.start()

    def start(self):
        env = {name: value for name, value in os.environ.items() if not name.startswith("TOOLCUE_")}
        command = [TOOLCUE, *self.arguments, "--listen", str(self.port)]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=env, stderr=log)
        eventually(lambda: self.process.poll() is not None or "listening" in self.log(), "the proxy")
        found = re.search(r"listening on (http://127.0.0.1:(\d+))\n", self.log())
        assert found, self.log()
        self.url, self.port = found[1], int(found[2])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def restart(self):
        self.process.kill()
        self.process.wait()
        self.start()

    def log(self):
        return self.log_file.read_text()

    def notes(self):
        return list(self.store.glob("**/notes/*"))

    def run(self, *arguments, store=None):
        command = [TOOLCUE, *arguments, "--store", store or self.store]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def learned(self, store=None):
        """The stored calls of each session that has any."""
        sessions = map(json.loads, self.run("export", "--format", "sessions", store=store).splitlines())
        calls = ([call for turn in session["turns"] for call in turn["calls"]] for session in sessions)
        return [each for each in calls if each]

    def calls(self, store=None):
        return sorted(call for session in self.learned(store) for call in session)

    def open(self, path, body=b"", headers=None, method="POST"):
        """The reply, whose body has not been read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        sent = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, sent, {"Connection": "close"} | (headers or {}))
        return connection.getresponse()

    def send(self, *arguments, **options):
        with self.open(*arguments, **options) as reply:
            return reply.status, reply.read()


class Agent:
    """Sends every tool, and answers every call with "ok"."""

    def __init__(self, proxy, model, stream=False, key=KEY, headers=None, tools=TOOLS):
        self.model, self.stream, self.tools = model, stream, shaped(model, tools)
        options = {"api_key": key, "max_retries": 0, "default_headers": headers, "timeout": PATIENCE}
        if is_claude(model):
            self.api = anthropic.Anthropic(base_url=proxy.url, **options).messages
        else:
            self.api = openai.OpenAI(base_url=f"{proxy.url}/v1", **options).chat.completions
        self.messages, self.ran, self.replies = [], [], []

    def fork(self):
        other = copy.copy(self)
        other.messages, other.ran, other.replies = copy.deepcopy(self.messages), [], []
        return other

    def ask(self, words, **more):
        """Runs to the model's answer, and returns its text."""
        self.messages.append({"role": "user", "content": words})
        return self.finish(**more)

    def finish(self, **more):
        while (text := self.step(**more)) is None:
            pass
        return text

    def step(self, **more):
        """One request. Returns `None` if the reply has calls."""
        body = {"model": self.model, "messages": self.messages, "tools": self.tools, "max_tokens": 99} | more
        if not self.stream:
            reply = self.api.create(**body)
        else:
            with self.api.stream(**body) as events:
                reply = events.get_final_message() if is_claude(self.model) else events.get_final_completion()
        self.replies.append(reply)
        return self.take_message(reply) if is_claude(self.model) else self.take_completion(reply.choices[0])

    def take_message(self, reply):
        self.messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        calls = [block for block in reply.content if block.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        if not calls:
            return "\n\n".join(block.text for block in reply.content if block.type == "text")
        self.ran += [(call.name, call.input) for call in calls]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
        self.messages.append({"role": "user", "content": results})
        return None

    def take_completion(self, choice):
        message, calls = choice.message, choice.message.tool_calls or []
        assert (message.role, choice.finish_reason) == ("assistant", "tool_calls" if calls else "stop")
        self.messages.append(message.to_dict())
        self.ran += [(call.function.name, json.loads(call.function.arguments)) for call in calls]
        self.messages += [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in calls]
        return None if calls else message.content

    def names(self):
        return [name for name, _ in self.ran]
