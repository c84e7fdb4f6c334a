"""The model, which is a list of steps. A step is a text, or a dict with any of these keys.

text     What the model says.
calls    A list of {"name", "arguments"}. The model finds its own way to each tool.
raw      If true, the calls are made exactly as given. They may have an `id`, and any string as `arguments`.
pause    The seconds between a stream's events.
status   With `body` and `headers`, an HTTP reply that is sent instead of the model's.

After its last step the model says "Done."
"""

import json
import re
from collections import deque
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

from .prompt import Json, Prompt, require

Step = str | Json
MOST_SEARCHES = 3


def call(name: str, /, **arguments: Any) -> Json:
    return {"calls": [{"name": name, "arguments": arguments}]}


def defines(text: str, name: str) -> bool:
    if name not in text:
        return False
    decoder = json.JSONDecoder()
    for start in re.finditer(r'\{\s*"', text):
        with suppress(ValueError):
            if decoder.raw_decode(text, start.start())[0].get("name") == name:
                return True
    return False


def routed(wanted: Json, prompt: Prompt) -> Json | None:
    """The call that runs the wanted one, if the prompt gives the model a way."""
    name = wanted["name"]
    if name in prompt.offered:
        return wanted
    texts = (block.text for block in prompt.blocks if block.role != "assistant")
    if "call_tool" in prompt.offered and any(defines(text, name) for text in texts):
        return {"name": "call_tool", "arguments": {"name": name, "arguments": wanted.get("arguments", {})}}
    return None


class Conversation:
    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = deque({"text": step} if isinstance(step, str) else step for step in steps)
        self.searches = 0
        # The prefix and the path of each block of the last request that was answered.
        self.sent: dict[str, str] = {}

    def first_edit(self, prefixes: Container[str]) -> str | None:
        """The path, in the last request, of the first block that these prefixes change or leave out."""
        return next((path for prefix, path in self.sent.items() if prefix not in prefixes), None)

    def next_step(self, prompt: Prompt) -> Json:
        if not self.steps:
            return {"text": "Done."}
        step = self.steps[0]
        wanted = step.get("calls", [])
        calls = wanted if step.get("raw") else [routed(one, prompt) for one in wanted]
        missing = list(dict.fromkeys(one["name"] for one, way in zip(wanted, calls) if way is None))
        if not missing:
            self.searches = 0
            return self.steps.popleft() | {"calls": calls}
        # No provider refuses this, but a test should fail here and not loop.
        can_search = "search_tools" in prompt.offered and self.searches < MOST_SEARCHES
        require(can_search, f"The scripted model cannot reach {missing}.")
        self.searches += 1
        return {"calls": [{"name": "search_tools", "arguments": {"query": name}} for name in missing]}
