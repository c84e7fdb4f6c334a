"""The providers' prompt caches, to the nearest block."""

from itertools import accumulate, takewhile

from .models import Model
from .prompt import Prompt, Usage, tokens

LOOK_BACK = 20

# The blocks after which a request writes an entry, each with its life, and those at which it looks for one.
Plan = tuple[dict[int, int], set[int]]


def at_marks(prompt: Prompt, _: Model) -> Plan:
    blocks = prompt.blocks
    writes = {at: max(block.marks) for at, block in enumerate(blocks) if block.marks}
    # A run of calls, or of results, is one position in the look-back.
    kinds = [block.kind for block in blocks]
    places = list(accumulate(a != b or b not in ("call", "result") for a, b in zip(["", *kinds], kinds)))
    return writes, {at for end in writes for at in range(end + 1) if places[end] - places[at] < LOOK_BACK}


def at_breakpoints(prompt: Prompt, model: Model) -> Plan:
    blocks = prompt.blocks
    marked = [at for at, block in enumerate(blocks) if block.marks]
    if not prompt.has_implicit_breakpoint:
        return {at: max(blocks[at].marks) for at in marked[-4:]}, set(marked)
    ends = sorted({one.path: at for at, one in enumerate(blocks) if one.role in ("user", "tool")}.values())
    head = list(takewhile(lambda block: block.role in ("tools", "system", "developer"), blocks))
    writes = {at: max(blocks[at].marks, default=model.life) for at in marked[-3:] + ends[-1:]}
    return writes, {*marked, *ends[-LOOK_BACK - 1 :], max(len(head) - 1, 0)}


def at_any_start(prompt: Prompt, model: Model) -> Plan:
    places = range(len(prompt.blocks))
    return dict.fromkeys(places, model.life), set(places)


PLANS = {"marks": at_marks, "breakpoints": at_breakpoints, "start": at_any_start}


class Cache:
    """One model's entries. Its clock moves only when a test says so."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Each prefix has its life, and the time at which it was last used.
        self.entries: dict[str, tuple[int, float]] = {}

    def use(self, prompt: Prompt, now: float) -> Usage:
        keys, sizes = prompt.prefixes(), list(accumulate(tokens(block.body) for block in prompt.blocks))
        writes, reads = PLANS[self.model.cache](prompt, self.model)
        writes = {at: life for at, life in writes.items() if sizes[at] >= self.model.least_cached}
        hits = [at for at in reads if now < sum(self.entries.get(keys[at], ()))]
        for at in hits:
            self.entries[keys[at]] = self.entries[keys[at]][0], now
        self.entries.update({keys[at]: (life, now) for at, life in writes.items() if at not in hits})

        cached = max((sizes[at] for at in hits), default=0)
        # A cache of common starts neither charges for its writes nor reports them.
        billed = {} if self.model.cache == "start" else writes
        written = max([cached, *(sizes[at] for at in billed)]) - cached
        written_long = max([cached, *(sizes[at] for at, life in billed.items() if life >= 3600)]) - cached
        return Usage(sizes[-1] - cached - written, cached, written, written_long)
