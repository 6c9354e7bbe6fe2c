"""The predictors that stand alone. A new one is a line here, and the blend takes it in."""

from vicino_core.predictors.asymmetric import Asymmetric
from vicino_core.predictors.baseline import Baseline
from vicino_core.predictors.contract import Predictor
from vicino_core.predictors.item_knn import ItemKnn
from vicino_core.predictors.mmmf import Mmmf
from vicino_core.predictors.rbm import Rbm
from vicino_core.predictors.svd import Svd
from vicino_core.predictors.user_knn import UserKnn

MEMBERS: dict[str, type[Predictor]] = {
    "baseline": Baseline,
    "item_knn": ItemKnn,
    "user_knn": UserKnn,
    "svd": Svd,
    "mmmf": Mmmf,
    "asymmetric": Asymmetric,
    "rbm": Rbm,
}
