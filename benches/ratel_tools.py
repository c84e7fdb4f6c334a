"""Tool definitions in the form that Ratel registers."""

from collections.abc import Iterable
from typing import Any

import ratel_ai


def ratel_tools(definitions: Iterable[dict[str, Any]]) -> list[Any]:
    return [
        ratel_ai.ExecutableTool(
            id=tool["name"],
            name=tool["name"],
            description=tool.get("description") or "",
            input_schema=tool.get("inputSchema") or {},
            execute=lambda _: None,
        )
        for tool in definitions
    ]
