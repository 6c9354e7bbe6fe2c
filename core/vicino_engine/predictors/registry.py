"""Every predictor by name. The settings list the names, and each is a file here: `item_knn` has `ItemKnn`."""

from pkgutil import resolve_name
from typing import get_args

from vicino_core.settings.declarations import PredictorName
from vicino_engine.predictors.contract import Predictor

PREDICTOR_NAMES = tuple(name for name in get_args(PredictorName) if name != "auto")


def predictor_class(name: str) -> type[Predictor]:
    kind: type[Predictor] = resolve_name(f"{__package__}.{name}:{name.title().replace('_', '')}")
    return kind
