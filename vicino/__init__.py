"""Vicino, a self-hosted recommender."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vicino.evaluation import evaluate
    from vicino.recommender import Recommender
    from vicino_batch.kernel import neighbors
    from vicino_core.errors import VicinoError
    from vicino_core.results import Recommendation

__all__ = ["Recommendation", "Recommender", "VicinoError", "evaluate", "neighbors"]

# Imported on first use, so that the command line starts without NumPy and Numba.
_MODULES = {
    "Recommendation": "vicino_core.results",
    "Recommender": "vicino.recommender",
    "VicinoError": "vicino_core.errors",
    "evaluate": "vicino.evaluation",
    "neighbors": "vicino_batch.kernel",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vicino' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
