"""How good is it on these sessions?"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._catalog import Tools, read_catalog
from ._errors import LogError
from ._evidence import Embeddings, Signal, evidence
from ._limits import Limits
from ._tracker import CoOccurrenceTracker, Store, open_store
from ._values import StrPath, Transcript, Weight, to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack


def evaluate_dataset(
    folder: StrPath,
    *,
    weights: Iterable[Weight] = (0, 0.5, "auto"),
    verdicts: bool = False,
    settings: StrPath | None = None,
    signals: Mapping[str, Signal] | None = None,
    embeddings: Embeddings | None = None,
    **limits: Unpack[Limits],
) -> dict[str, Any]:
    """Learn a dataset's train.jsonl, then predict each step of its test.jsonl over its tools.json.

    Returns the report of `toolcue eval --json`, without `whole_tasks`. Its `rankers` are the `weights`, then
    a baseline of the most recently used tools. With `verdicts`, it also measures how often "good" and "weak"
    mislead. `signals` and `embeddings` are those of `Router`, and go to "auto".
    """
    return _evaluation(weights, settings, limits, signals, embeddings).on_dataset(folder, verdicts)


def evaluate_history(
    tools: Tools,
    history: Store | Iterable[Transcript],
    *,
    weights: Iterable[Weight] = (0, 0.5, "auto"),
    settings: StrPath | None = None,
    signals: Mapping[str, Signal] | None = None,
    embeddings: Embeddings | None = None,
    **limits: Unpack[Limits],
) -> dict[str, Any]:
    """Replay your own history from nothing, predicting each step before learning it.

    `history` is a store, which is only read, or sessions or lists of messages. The report is that of
    `evaluate_dataset`, with a learning curve.
    """
    evaluation, catalog = _evaluation(weights, settings, limits, signals, embeddings), read_catalog(tools)
    if isinstance(history, (str, os.PathLike, CoOccurrenceTracker)):
        return evaluation.on_store(catalog, open_store(history)._inner)
    return evaluation.on_history(catalog, [to_json(session, LogError) for session in history])


def _evaluation(
    weights: Iterable[Weight],
    settings: StrPath | None,
    limits: Limits,
    signals: Mapping[str, Signal] | None,
    embeddings: Embeddings | None,
) -> _native.Evaluation:
    names = [weights] if isinstance(weights, str) else [str(weight) for weight in weights]
    return _native.Evaluation(names, _native.Settings(settings), limits, evidence(signals, embeddings))
