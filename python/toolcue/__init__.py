"""A tool router for LLM agents: a short list of tools for each step.

    router = toolcue.Router(tools, store=".toolcue", co_occurrence_weight="auto")
    session = router.session()
    session.ask("summarise my unread mail")
    tools_for_the_model = session.route(working_set="list", provider="openai").definitions
    session.record("search_emails")

`toolcue.langchain`, `toolcue.pydantic_ai` and `toolcue.openai_agents` do this inside those frameworks, and
`toolcue.Adapter` inside any other.
"""

from . import _native, _process
from ._adapter import Adapter
from ._catalog import Catalog
from ._errors import (
    CatalogError,
    LogError,
    SettingError,
    SignalError,
    StoreBusyError,
    StoreError,
    StoreFullError,
    SyncError,
    ToolcueError,
    ToolcueWarning,
)
from ._evaluation import evaluate_dataset, evaluate_history
from ._fleet import Fleet, SyncTask
from ._limits import Limits, Prices, TaskBudget
from ._native import Hit, Shortlist
from ._router import Router
from ._session import SearchResult, Session, ToolCall
from ._step import StepReport
from ._tracker import CoOccurrenceTracker

__version__: str = _native.VERSION

__all__ = [
    "Adapter",
    "Catalog",
    "CatalogError",
    "CoOccurrenceTracker",
    "Fleet",
    "Hit",
    "Limits",
    "LogError",
    "Prices",
    "Router",
    "SearchResult",
    "Session",
    "SettingError",
    "Shortlist",
    "SignalError",
    "StepReport",
    "StoreBusyError",
    "StoreError",
    "StoreFullError",
    "SyncError",
    "SyncTask",
    "TaskBudget",
    "ToolCall",
    "ToolcueError",
    "ToolcueWarning",
    "evaluate_dataset",
    "evaluate_history",
]

# Tracebacks and pickles then name the public module, and not a private one that may move.
for _name in __all__:
    if globals()[_name].__module__ != __name__:
        globals()[_name].__module__ = __name__

_process.install_hooks()
