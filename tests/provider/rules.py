"""The rules that all three APIs share."""

import re
from collections import Counter

from .prompt import Prompt, require


def check(prompt: Prompt, longest_name: int) -> None:
    names = {*prompt.declared, *prompt.offered}
    pattern = f"[a-zA-Z0-9_-]{{1,{longest_name}}}"
    for name in names:
        require(re.fullmatch(pattern, name), f"The tool name {name!r} does not match the pattern {pattern}.")
    repeated = [name for name, count in Counter(prompt.declared).items() if count > 1]
    require(not repeated, f"Tool names must be unique: {repeated}.")
    for name in prompt.chosen:
        require(name in names, f"tool_choice names {name!r}, which was not sent.")
    check_results(prompt)


def check_results(prompt: Prompt) -> None:
    """Every call of a turn has its result before anything else is said."""
    waiting: list[str] = []
    before = ""
    for block in prompt.blocks:
        if block.kind == "result":
            require(block.call_id in waiting, f"{block.path}: the result {block.call_id!r} answers no call.")
            waiting.remove(block.call_id)
        elif not block.role == before == "assistant":
            require(not waiting, f"{block.path}: the calls {waiting} have no result before it.")
        if block.kind == "call":
            waiting.append(block.call_id)
        before = block.role
    require(not waiting, f"The calls {waiting} have no result.")
