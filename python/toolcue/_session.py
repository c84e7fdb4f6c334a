"""One conversation."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._conversation_json import RoundTrip, readable
from ._limits import Limits
from ._native import Shortlist
from ._recent import RecentMessages
from ._step import OnStep, report
from ._values import Transcript

if TYPE_CHECKING:
    from typing_extensions import Unpack


# The arguments of a request that toolcue reads or changes. The others may be anything, and pass untouched.
_READ = frozenset(
    [
        "model",
        "messages",
        "input",
        "system",
        "instructions",
        "tools",
        "tool_choice",
        "cache_control",
        "previous_response_id",
        "conversation",
    ]
)


@dataclasses.dataclass(frozen=True)
class ToolCall:
    """A call that the model made, as the application should see it.

    Attributes:
        id: The id that its result must carry.
        name: The tool's name in the catalog, even if the model went through `call_tool`.
        arguments: Its arguments, parsed.
        answer: If this is set, send it as the result, and run nothing. The call was a search, or may not run.
        is_error: Whether that answer is an error.
    """

    id: str
    name: str
    arguments: Any
    answer: str | None
    is_error: bool


class SearchResult(str):
    """The search tool's answer for the model. `names` are the tools that it found."""

    names: list[str]


class Session:
    """One conversation: it lists the tools for each model call, answers searches, and records calls.

    `Router.session` and `Adapter.conversation` make one. Drive it with `request` and `reply` around a provider's
    client, with `step` if you can send only a list of tools, or with `ask` and `route`. In an adapter's session, the
    `**limits` of a call are laid over the adapter's, whose filters always hold. Threads may share one. A forked child
    goes on with it, and records it as a new session.
    """

    def __init__(
        self,
        inner: _native.Session,
        name: str | None,
        state: str | None = None,
        on_step: OnStep | None = None,
        recent: RecentMessages | None = None,
        /,
    ) -> None:
        self._inner = inner
        self._name = name
        self._state = state
        self._on_step = on_step
        self._recent = recent or RecentMessages()

    def request(self, api: Literal["chat", "responses", "messages"], /, **arguments: Any) -> dict[str, Any]:
        """Call before each request to a provider. Returns the arguments for its client, with the tools put in.

        Args:
            api: Chat Completions, OpenAI's Responses, or Anthropic's Messages.
            **arguments: Those of the client's `create`, with the whole conversation. Any `tools` among them are
                always sent, and their calls are left to you. The calls in the messages are recorded.
        """
        trip = RoundTrip()
        body = trip.send({key: value for key, value in arguments.items() if key in _READ and value})
        request = trip.receive(self._inner.request(api, body, self._state))
        report(request, self._on_step)
        self._state = self._inner.state
        arguments |= request["body"]
        if request["beta"] and "betas" in arguments:
            arguments["betas"] = [*arguments["betas"], request["beta"]]
        elif request["beta"]:
            headers = dict(arguments.get("extra_headers") or {})
            headers["anthropic-beta"] = ",".join(
                filter(None, [headers.get("anthropic-beta"), request["beta"]])
            )
            arguments["extra_headers"] = headers
        return arguments

    def reply(self, response: Any) -> list[ToolCall]:
        """Call with each whole response. It records the usage, runs any search, and returns the calls to answer."""
        trip = RoundTrip()
        calls = trip.receive(self._inner.reply(trip.send(response)))
        self._state = self._inner.state
        return [ToolCall(**call) for call in calls]

    def step(
        self,
        messages: Transcript,
        *,
        required: Iterable[str] = (),
        record: bool = False,
        **limits: Unpack[Limits],
    ) -> list[str]:
        """Call before each model call. Returns the names of the tools to send, in order, after the search tool.

        Args:
            messages: The conversation so far, as for `Router.route`.
            required: Tools that this model call must have, as for a `tool_choice`.
            record: Record the calls that the messages end with, so that `Session.record` is not needed.
        """
        facts = self._facts(
            messages,
            required=[required] if isinstance(required, str) else list(required),
            recordsCalls=bool(record),
        )
        step = json.loads(self._inner.step(facts, None, limits))
        report(step, self._on_step)
        self._state = self._inner.state
        return list(step["send"])

    def ask(self, request: str) -> None:
        """Start a turn with what the user asked."""
        self._inner.ask(request)

    def route(self, **limits: Unpack[Limits]) -> Shortlist:
        """The shortlist for the next model call, by `working_set`, `k`, `budget` and the other `Limits`."""
        return self._inner.route(limits)

    def search(self, query: str, **limits: Unpack[Limits]) -> SearchResult:
        """Run the search tool, and return the text for the model. The next list has what it finds."""
        text, names = self._inner.search(query, limits)
        self._state = self._inner.state
        result = SearchResult(text)
        result.names = names
        return result

    def refusal(self, name: str, **limits: Unpack[Limits]) -> str | None:
        """`None` if the tool of this name may run. Otherwise the text to answer the model with."""
        return self._inner.refusal(name, limits)

    def why_not(self, name: str, **limits: Unpack[Limits]) -> str | None:
        """Why the latest list lacks this tool, or `None` if it has it. This is for you, and not for the model."""
        return self._inner.why_not(name, limits)

    def record(self, tool: str, *, failed: bool = False, together: bool = False) -> None:
        """Record a call. The next list knows of it. The calls after one `step` count as made together.

        Args:
            tool: The tool's name.
            failed: It returned an error. Such a call is tallied, and skipped in the chain.
            together: The model made it in the same step as the call before.

        Raises:
            StoreError: The call was not stored. This session still goes by it. An adapter's session only warns.
        """
        self._inner.record(tool, failed, None, together)

    def resume(self, messages: Transcript, *, shown: Iterable[str] | None = None) -> None:
        """Take up a conversation that began elsewhere, as before a restart.

        With a saved `state`, `step` does this by itself. Call it then only if the messages end with calls that are
        about to run, as after an approval.

        Args:
            messages: The conversation so far. Its calls are taken to be in the store already.
            shown: If there is no state, the names on the list of the last model call, in order.
        """
        if shown is None and self._state is not None:
            self._inner.resume_calls(self._facts(messages))
        else:
            self._inner.resume(readable(self._recent_of(messages)[0]), shown or ())

    @property
    def state(self) -> str | None:
        """Text to save with the messages, so that another process goes on with the same list."""
        return self._state

    @property
    def transcript(self) -> dict[str, Any]:
        """The latest turns and calls, as `{"turns": [{"query": "text", "calls": ["a"]}]}`."""
        return self._inner.transcript()

    def __repr__(self) -> str:
        turns = self.transcript["turns"]
        name = "" if self._name is None else f" {self._name!r}"
        return f"<Session{name}: {len(turns)} turns, {sum(len(turn['calls']) for turn in turns)} calls>"

    def _facts(self, messages: Transcript, **others: object) -> str:
        messages, omitted = self._recent_of(messages)
        states = [] if self._state is None else [self._state]
        facts = json.dumps({"states": states, "omitted": omitted, **others}, ensure_ascii=False)
        return f'{facts[:-1]}, "messages": {readable(messages)}}}'

    def _recent_of(self, messages: Transcript) -> tuple[Transcript, int]:
        return self._recent.of(messages) if isinstance(messages, (list, tuple)) else (messages, 0)
