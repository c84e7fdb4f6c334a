"""What differs between models. It is apart from toolcue's own table, so that each checks the other."""

import re
from typing import NamedTuple


class Model(NamedTuple):
    # Entries are written at Anthropic's `marks`, at OpenAI's `breakpoints`, or for any common `start`.
    cache: str = "start"
    least_cached: int = 0
    life: int = 3600
    most_chat_tools: int | None = None
    binds_thinking: bool = False
    refuses_forced_calls: bool = False
    takes_tool_addition: bool = False
    takes_additional_tools: bool = False


CLAUDE = Model("marks", least_cached=1024)
ADDING = CLAUDE._replace(least_cached=512, takes_tool_addition=True)
BINDING = ADDING._replace(binds_thinking=True, refuses_forced_calls=True)
GPT = Model(least_cached=1024, life=1800, most_chat_tools=128, takes_additional_tools=True)

# The first match counts.
MODELS = {
    r"claude-((fable|mythos)-5[-.][12]|(opus|sonnet)-5[-.][56])\b": BINDING,
    r"claude-haiku-5[-.]5\b": BINDING._replace(refuses_forced_calls=False),
    r"claude-(fable|mythos|opus)-5\b": ADDING,
    r"claude-opus-4[-.]8\b": ADDING._replace(least_cached=1024),
    r"claude-opus-4[-.]7\b": CLAUDE._replace(least_cached=2048),
    r"claude-(opus|haiku)-4[-.][56]\b": CLAUDE._replace(least_cached=4096),
    r"claude-": CLAUDE,
    r"gpt-(5\.6|6)": GPT._replace(cache="breakpoints"),
    r"gpt-[45]|\bo[134]\b": GPT,
    r"deepseek": Model(most_chat_tools=128),
    r"gemini": Model(least_cached=4096, most_chat_tools=512),
}


def model_named(name: str) -> Model:
    """An unknown name is taken for a model on one's own server."""
    return next((model for pattern, model in MODELS.items() if re.search(pattern, name)), Model())
