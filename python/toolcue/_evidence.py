"""The user's own signals and embedding model, in the forms that the compiled module takes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from . import _native
from ._catalog import Catalog
from ._errors import ToolcueWarning
from ._values import StrPath

Signal: TypeAlias = Callable[[dict[str, Any], Catalog], Mapping[str, float]]
Embeddings: TypeAlias = StrPath | Callable[[list[str]], Iterable[Iterable[float]]]

_NativeSignal: TypeAlias = Callable[[dict[str, Any], _native.Catalog], list[tuple[str, float]]]


def evidence(
    signals: Mapping[str, Signal] | None, embeddings: Embeddings | None
) -> tuple[list[tuple[str, _NativeSignal]], _native.Embeddings | None]:
    if not isinstance(signals, Mapping | None):
        raise TypeError("signals must be a dict of names and functions")
    named = [(name, _signal(signal)) for name, signal in (signals or {}).items()]
    return named, None if embeddings is None else _model(embeddings)


def warn_if_model_failed(router: _native.Router) -> None:
    """Blamed on the caller's caller."""
    if message := router.take_embeddings_warning():
        warnings.warn(message, ToolcueWarning, stacklevel=3)


def _signal(signal: Signal) -> _NativeSignal:
    if not callable(signal):
        raise TypeError(f"a signal must be a function, not {signal!r}")
    return lambda session, catalog: list(signal(session, Catalog._wrapping(catalog)).items())


def _model(model: Embeddings) -> _native.Embeddings:
    if isinstance(model, (str, os.PathLike)):
        return _native.Embeddings.load(os.fspath(model))
    if not callable(model):
        raise TypeError(f"embeddings must be a model's name or a function, not {model!r}")
    # Its vectors may be arrays or tensors.
    return _native.Embeddings.of_function(
        lambda texts: [list(map(float, vector)) for vector in model(texts)], getattr(model, "cache_key", None)
    )
