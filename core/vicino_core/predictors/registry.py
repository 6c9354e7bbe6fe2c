"""Every predictor, by the name that the `predictor` setting takes."""

from vicino_core.predictors.baseline import Baseline
from vicino_core.predictors.contract import Predictor
from vicino_core.predictors.item_knn import ItemKnn
from vicino_core.predictors.user_knn import UserKnn

PREDICTORS: dict[str, type[Predictor]] = {
    "baseline": Baseline,
    "item_knn": ItemKnn,
    "user_knn": UserKnn,
}
