"""One model call in the OpenAI Agents SDK: the step that it takes, what it sends, and what becomes of its reply."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from agents import FunctionTool, Tool

from . import _agents_items as _items
from ._adapter_backend import (
    CALL_TOOL,
    AdapterBackend,
    Message,
    ModelFacts,
    real_call,
    record_usage,
    states_in,
)
from ._agents_stored import StoredConversations
from ._agents_tools import additional_tools, form_of, name_of, stand_in, without_idle_hosted_tools
from ._conversation_json import call_json
from ._native import Session, ToolList

_OFFER = "_toolcue_offer"
# In a reply's mark, the forms of the tools that its step sent first.
_FORMS = "forms"


class Offer(NamedTuple):
    """An agent's tools for one model call. A model is told nothing of its run, so the tools carry this to it."""

    backend: AdapterBackend
    stored: StoredConversations
    session: Session
    tool_list: ToolList
    agent: str
    turn: str
    all_tools: list[Tool]

    def attach(self, tool: FunctionTool) -> None:
        vars(tool)[_OFFER] = self

    @staticmethod
    def of(tools: Iterable[Tool]) -> Offer | None:
        return next(filter(None, (getattr(tool, _OFFER, None) for tool in tools)), None)


class Request:
    """Making one takes the step. `call` and `arguments` are those of `Model.get_response`, by name."""

    def __init__(self, offer: Offer, model: ModelFacts, call: Mapping[str, Any]) -> None:
        self._offer, self._is_stored = offer, model["api"] == "responses"
        self._conversation = call.get("conversation_id")
        items = (
            [{"role": "user", "content": call["input"]}] if isinstance(call["input"], str) else call["input"]
        )
        earlier = offer.stored.get(self._conversation or call.get("previous_response_id"))
        self._history = earlier.then(_items.read(items))
        tools = {name_of(tool): tool for tool in call["tools"] if Offer.of([tool])}
        tools.pop(offer.backend.search_tool or "", None)
        others = [tool for tool in call["tools"] if not Offer.of([tool])]
        facts = self._history.facts(call["system_instructions"], offer.agent, offer.turn)
        facts |= {
            # A tool that only programs may call cannot go through `call_tool`.
            "passed": [
                name
                for name, tool in tools.items()
                if tool.defer_loading or "direct" not in (tool.allowed_callers or ["direct"])
            ],
            "required": _forced(call["model_settings"].tool_choice, tools),
            "otherTools": len(others) + len(call["handoffs"]),
            "model": model,
        }
        step = offer.backend.step(offer.session, offer.tool_list, facts)

        own_marks = (mark for mark in self._history.marks if mark.get("agent") == offer.agent)
        known = {name: form for mark in own_marks for name, form in mark.get(_FORMS, {}).items()}
        defined = [*step["send"], *(name for addition in step["additions"] for name in addition["names"])]
        new = {name: form_of(tools[name]) for name in defined if name in tools and name not in known}
        forms, kept = known | new, step["kept"]

        def sent(definition: Message) -> FunctionTool:
            return stand_in(definition, forms.get(definition["name"], {}))

        shown = [
            *others,
            *(stand_in(tool, {"strict_json_schema": False}) for tool in step["ownTools"]),
            *(
                sent(kept[name]) if name in kept else tools[name]
                for name in step["send"]
                if name in kept or name in tools
            ),
        ]
        place = len(states_in(earlier.marks, offer.agent))
        self.arguments = {
            **call,
            "input": _items.for_model(
                items, offer.agent, step["additions"], place, lambda added: additional_tools(map(sent, added))
            ),
            # A stored prompt may bring tools of its own.
            "tools": shown if call.get("prompt") else without_idle_hosted_tools(shown, offer.all_tools),
        }
        self.needs_cache_marks = step["markAfter"] is not None
        self._tools = tools
        self._has_call_tool = any(tool["name"] == CALL_TOOL for tool in step["ownTools"])
        self._mark = {"agent": offer.agent, "state": step["state"], **({_FORMS: new} if new else {})}

    def is_wrapped(self, item: Any) -> bool:
        return self._has_call_tool and item.type == "function_call" and item.name == CALL_TOOL

    def take(self, item: Any) -> None:
        """Marks an item of the reply, and turns a call of `call_tool` into the real one, in place."""
        _items.mark([item], self._mark)
        if self.is_wrapped(item) and (real := real_call(item.name, item.arguments)):
            name, tool = real[0], self._tools.get(real[0])
            item.name, item.arguments = tool.name if tool else name, call_json(real[1])
            if tool and tool._tool_namespace:
                item.namespace = tool._tool_namespace
            _items.mark([item], {_items.WRAPPED: name})

    def finish(self, id: str | None, output: list[Any], usage: Any) -> None:
        """Takes the whole reply."""
        for item in output:
            self.take(item)
        if self._is_stored and (key := self._conversation or id):
            self._offer.stored.keep(key, self._history.then(_items.read(output)))
        if usage:
            cached, written = (
                getattr(usage.input_tokens_details, key, 0) or 0
                for key in ("cached_tokens", "cache_write_tokens")
            )
            record_usage(self._offer.session, usage.input_tokens, cached, written, usage.output_tokens)


def _forced(choice: object, tools: Mapping[str, FunctionTool]) -> list[str]:
    if choice == "programmatic_tool_calling":
        # The program that the model has to write needs a tool to call.
        return [name for name, tool in tools.items() if "programmatic" in (tool.allowed_callers or ())][:1]
    return [name for name, tool in tools.items() if choice in (tool.name, tool.qualified_name)]
