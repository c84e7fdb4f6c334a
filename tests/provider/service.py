"""Answers requests by the rules, the cache and the script, and takes notes."""

import json
import threading
from collections.abc import Iterable
from typing import NamedTuple

from . import thinking
from .cache import Cache
from .chat import Chat
from .messages import Messages
from .models import model_named
from .prompt import Call, Json, Prompt, Refusal, Reply, compact, require
from .responses import Responses
from .script import Conversation, Step

Api = Chat | Responses | Messages


class Answer(NamedTuple):
    note: Json
    status: int
    body: Json | str
    step: Json
    events: Iterable[Json | str] | None = None


class Service:
    """Each request leaves a note in `requests`, a dict with these keys.

    api, path, headers, body   What was sent. The headers' names are in lower case.
    offered                    The tools that the model could call directly.
    edit                       The path of the first thing that it changed in the request before it, or None.
    refusal                    The message of its 400, or None.
    usage                      The input tokens that were `fresh`, `cached` and `written`.
    calls, reply               The model's calls, each a `name` and `arguments`, and the whole reply.
    hung_up                    Whether the client left before the reply's end.
    """

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.lock = threading.Lock()
        self.reset()
        self.script(steps)

    def reset(self) -> None:
        self.apis = {"/chat/completions": Chat(), "/responses": Responses(), "/messages": Messages()}
        self.conversations = {"": Conversation(())}
        self.caches: dict[str, Cache] = {}
        self.requests: list[Json] = []
        self.now = 0.0

    def script(self, steps: Iterable[Step], when: str = "") -> None:
        """Starts a conversation, and keeps the cache.

        A request belongs to the conversation with the longest `when` that is in one of its user's texts.
        """
        with self.lock:
            self.conversations[when] = Conversation(steps)

    def go_on(self, steps: Iterable[Step], when: str = "") -> None:
        """Adds steps to a conversation, whose next request is still compared with its last."""
        with self.lock:
            self.conversations[when].steps += Conversation(steps).steps

    def wait(self, seconds: float) -> None:
        """Ages the cache at once."""
        self.now += seconds

    @property
    def edits(self) -> list[Json]:
        return [note for note in self.requests if note["edit"]]

    @property
    def refusals(self) -> list[str]:
        return [note["refusal"] for note in self.requests if note["refusal"]]

    def answer(self, path: str, headers: dict[str, str], sent: bytes) -> Answer:
        api = next((api for end, api in self.apis.items() if path.partition("?")[0].endswith(end)), None)
        note = dict.fromkeys(("body", "edit", "refusal", "usage", "reply"))
        note |= {"api": api and api.name, "path": path, "headers": headers}
        note |= {"offered": [], "calls": [], "hung_up": False}
        with self.lock:
            self.requests.append(note)
            if api is None:
                return Answer(note, 404, {"error": {"message": f"Nothing is served at {path}."}}, {})
            try:
                return self.play(api, read(api, note, sent), note)
            except Refusal as refusal:
                note["refusal"] = str(refusal)
                return Answer(note, 400, api.error(str(refusal)), {})

    def play(self, api: Api, prompt: Prompt, note: Json) -> Answer:
        said = "\n".join(block.text for block in prompt.blocks if block.role == "user")
        conversation = self.conversations[max((when for when in self.conversations if when in said), key=len)]
        sent = dict(zip(prompt.prefixes(), (block.path for block in prompt.blocks)))
        note |= {"edit": conversation.first_edit(sent), "offered": sorted(prompt.offered)}
        request, name = note["body"], note["body"]["model"]
        # This rule comes last, so that the note of a request that breaks it says what was edited.
        if isinstance(api, Messages) and model_named(name).binds_thinking:
            thinking.bind(prompt, request, betas(note))
        step = conversation.next_step(prompt)
        if "status" in step:
            return Answer(note, step["status"], step.get("body", {}), step)
        conversation.sent = sent

        number, calls = len(self.requests), []
        for at, call in enumerate(step.get("calls", [])):
            given = call.get("arguments", {})
            arguments = given if isinstance(given, str) else compact(given)
            calls.append(Call(call.get("id", f"call_{number}_{at}"), call["name"], arguments))
        usage = self.caches.setdefault(name, Cache(model_named(name))).use(prompt, self.now)
        whole = api.write(request, Reply(number, name, step.get("text", ""), calls, usage, prompt.signature))
        note |= {"usage": usage._asdict(), "calls": step.get("calls", []), "reply": whole}
        return Answer(note, 200, whole, step, api.stream(request, whole) if request.get("stream") else None)


def betas(note: Json) -> set[str]:
    return {beta.strip() for beta in note["headers"].get("anthropic-beta", "").split(",")}


def read(api: Api, note: Json, sent: bytes) -> Prompt:
    try:
        request = note["body"] = json.loads(sent)
        prompt = api.read(request, model_named(request["model"]), betas(note))
    except (AttributeError, KeyError, TypeError, ValueError) as fault:
        raise Refusal(f"The request is malformed: {fault!r}.") from fault
    require(prompt.blocks, "The request has no messages.")
    return prompt
