"""The mock provider as real hosts need it, for scripts/check_hosts.py."""

import json

from provider import Provider
from provider.service import Answer, Service


class HostProvider(Provider):
    def last_results(self) -> list[object]:
        """The end of the last conversation, which says why a call did not run."""
        return (self.last.get("messages") or self.last["contents"])[-2:]

    def answer(self, path: str, headers: dict[str, str], sent: bytes) -> Answer:
        request = json.loads(sent or "{}")
        if request.get("tools"):
            self.last = request
        # A request without tools, as for a title, must not use up a step of the script.
        service = super() if request.get("tools") else Service()
        if "generatecontent" not in path.lower():
            return service.answer(path, headers, sent)
        # The mock does not speak Gemini's API, so the script is played through Chat Completions.
        chat = {"model": "gemini", "messages": [{"role": "user", "content": "Go."}]}
        note, status, _, step, _ = service.answer("/chat/completions", headers, json.dumps(chat).encode())
        calls = [{"name": call["name"], "args": call.get("arguments", {})} for call in note["calls"]]
        parts = [{"functionCall": call} for call in calls] or [{"text": "Done."}]
        body = {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
        return Answer(note, status, body, step, [body] if "alt=sse" in path else None)
