"""What a step chose, and where that is told: the log, the current OpenTelemetry span, and the user's function."""

import dataclasses
import logging
import sys
from collections.abc import Callable
from typing import Any, Literal

_logger = logging.getLogger("toolcue")


@dataclasses.dataclass(frozen=True)
class StepReport:
    """What an adapter chose for one model call, as `on_step` gets it. See docs/measure-the-saving.md."""

    conversation: str | None
    number: int
    tools: list[str]
    added: list[str]
    removed: list[str]
    reason: Literal["first", "kept", "tools", "search", "request", "calls"]
    tokens: int
    catalog_tokens: int
    searches: list[str]
    missed: list[str]
    shadow: bool

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data."""
        return dataclasses.asdict(self)


OnStep = Callable[[StepReport], object]


def report(step: dict[str, Any], on_step: OnStep | None) -> None:
    """Tell of a step, as the library gives it."""
    if told := step["report"]:
        _logger.info("%s", told["line"])
        # Where nothing has imported OpenTelemetry, there is no span.
        trace = sys.modules.get("opentelemetry.trace")
        if trace is not None and (span := trace.get_current_span()).is_recording():
            span.set_attributes(told["attributes"])
        try:
            if on_step is not None:
                on_step(StepReport(**told["fields"]))
        except Exception:
            _logger.exception("on_step failed, and the run goes on")
