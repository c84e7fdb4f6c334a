"""What a step chose, and where that is told: the log, the current OpenTelemetry span, and the user's function."""

import dataclasses
import json
import logging
import sys
from collections.abc import Callable
from typing import Any, Literal

_logger = logging.getLogger("toolcue")


@dataclasses.dataclass(frozen=True)
class StepReport:
    """What an adapter chose for one model call, as `on_step` gets it. docs/production.md explains each field."""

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


def reported(text: str, on_step: OnStep | None) -> dict[str, Any]:
    """Read a step as the library gives it, and tell of it."""
    step: dict[str, Any] = json.loads(text)
    if report := step["report"]:
        _logger.info("%s", report["line"])
        # Where nothing has imported OpenTelemetry, there is no span.
        trace = sys.modules.get("opentelemetry.trace")
        if trace is not None and (span := trace.get_current_span()).is_recording():
            span.set_attributes(report["attributes"])
        try:
            if on_step is not None:
                on_step(StepReport(**report["fields"]))
        except Exception:
            _logger.exception("on_step failed, and the run goes on")
    return step
