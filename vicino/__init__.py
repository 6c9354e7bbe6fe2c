"""Vicino, a self-hosted recommender."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vicino.library.embedding import embed
    from vicino.library.evaluation import evaluate
    from vicino.library.recommender import Recommender
    from vicino_batch.tables.kernel import neighbors
    from vicino_core.errors import VicinoError
    from vicino_engine.results import Recommendation

__all__ = ["Recommendation", "Recommender", "VicinoError", "embed", "evaluate", "neighbors"]

# Imported on first use, so that the command line starts without NumPy and Numba.
_MODULES = {
    "Recommendation": "vicino_engine.results",
    "Recommender": "vicino.library.recommender",
    "VicinoError": "vicino_core.errors",
    "embed": "vicino.library.embedding",
    "evaluate": "vicino.library.evaluation",
    "neighbors": "vicino_batch.tables.kernel",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vicino' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
