"""The keyword arguments that say what a shortlist may hold."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, TypedDict

Provider: TypeAlias = Literal["mcp", "openai", "openai-responses", "anthropic", "gemini"]


class TaskBudget(TypedDict, total=False):
    """A `budget` that is worked out for each step: a base by complexity, then raises that compound.

    The keys are those of `[task_budget]` in toolcue.toml, which gives the ones left out.
    """

    complexity: int
    base: Sequence[int]
    new_percent: int
    rare_percent: int
    rare_below: int
    likeness: float
    retry_percent: int
    later_turn_percent: int
    has_calls_percent: int
    floor_easing: float


class Prices(TypedDict, total=False):
    """The model of a bill that a working set minimises. The unit is one input token at the plain price.

    The keys are those of `[prices]` in toolcue.toml, which gives the ones left out.

    Attributes:
        cached: What a token costs that is read from the prompt cache. By default the model's own price.
        fresh: What any other token costs, with its writing to the cache. By default the model's own price.
        system_tokens: The tokens of the system text.
        step_tokens: The tokens by which one step's calls and results grow a conversation.
        miss: How many tokens you would pay to avoid one search. More buys fewer searches with a higher bill.
    """

    cached: float
    fresh: float
    system_tokens: int
    step_tokens: int
    miss: float


class UnfilteredLimits(TypedDict, total=False):
    """The `Limits` but `allow` and `deny`, which an adapter also takes as functions."""

    working_set: Literal["list", "inline"] | None
    prices: Prices | None
    k: int | None
    budget: int | Literal["auto"] | TaskBudget | None
    pins: Iterable[str] | None
    read_only: bool | None
    shares: dict[str, float] | None
    provider: Provider | None
    brief: bool | None
    distinct: bool | None
    floor: float | None
    profile: str | None


class Limits(UnfilteredLimits, total=False):
    """The keyword arguments of every call that takes `**limits`. `None` leaves one unset.

    A pattern is a name with or without its server, with `*` and `?` as wildcards, or `server:NAME`,
    or `tag:NAME`.

    Attributes:
        working_set: List what the rest of the conversation is likely to use. "inline" adds later tools inside
            the conversation, and is an adapter's default. "list" changes the request's `tools` when that pays.
        prices: What a working set takes tokens and misses to cost.
        k: The most tools, pins aside. Without `working_set`, it asks for a new list at each step.
        budget: The most tokens, pins included: a number, "auto" to fit the task, or a `TaskBudget`.
        pins: Patterns of tools that are always listed, first.
        allow: Patterns of the only tools that may be listed. An empty list allows nothing.
        deny: Patterns of tools that are never listed or named. Letter case and separators do not count.
        read_only: Allow only tools that are marked read-only.
        shares: For each pattern, the share of the budget, from 0 to 1, set aside for its tools.
        provider: The shape that definitions are counted and given in. By default "mcp".
        brief: Count and give only each tool's name and first sentence.
        distinct: Leave out a tool whose words are nearly those of a better one.
        floor: Leave out tools that score below this share of the best score.
        profile: Start from this profile of the router's `settings`. `pins`, `deny` and `shares` add to it.
    """

    allow: Iterable[str] | None
    deny: Iterable[str] | None


class StepOptions(Limits, total=False):
    """The `Limits`, and what `Router.route` can be told of a conversation that keeps its own state."""

    shown: Iterable[str] | None
    found: Iterable[str] | None
