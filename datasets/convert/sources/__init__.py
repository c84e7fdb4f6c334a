"""The public datasets. Each module holds one repository's pinned commit and its converters."""

from ..records import Source
from . import (
    api_bank,
    bfcl,
    contextweaver,
    livemcp,
    metatool,
    nestful,
    restbench,
    seal_tools,
    stabletoolbench,
    tau_bench,
    traject,
)

SOURCES = {
    source.name: source
    for source in (
        Source("api-bank", "steps", api_bank.PIN, api_bank.convert),
        Source("bfcl-multi-turn", "steps", bfcl.PIN, bfcl.multi_turn),
        Source("livemcp-traces", "steps", livemcp.PIN, livemcp.convert),
        Source("nestful", "steps", nestful.PIN, nestful.convert),
        Source("restbench-tmdb", "steps", restbench.PIN, restbench.convert),
        Source("tau-airline-traces", "steps", tau_bench.PIN, tau_bench.convert),
        Source("traject-sequential", "steps", traject.PIN, traject.convert),
        Source("bfcl-live", "single", bfcl.PIN, bfcl.live),
        Source("contextweaver", "single", contextweaver.PIN, contextweaver.convert),
        Source("metatool", "single", metatool.PIN, metatool.convert),
        Source("seal-tools", "single", seal_tools.PIN, seal_tools.convert),
        Source("stabletoolbench", "single", stabletoolbench.PIN, stabletoolbench.convert),
    )
}
