"""The predictors that stand alone. A new one is a line here, and the blend takes it in."""

from vicino_engine.predictors.asymmetric import Asymmetric
from vicino_engine.predictors.baseline import Baseline
from vicino_engine.predictors.contract import Predictor
from vicino_engine.predictors.item_knn import ItemKnn
from vicino_engine.predictors.mmmf import Mmmf
from vicino_engine.predictors.rbm import Rbm
from vicino_engine.predictors.svd import Svd
from vicino_engine.predictors.user_knn import UserKnn

MEMBERS: dict[str, type[Predictor]] = {
    "baseline": Baseline,
    "item_knn": ItemKnn,
    "user_knn": UserKnn,
    "svd": Svd,
    "mmmf": Mmmf,
    "asymmetric": Asymmetric,
    "rbm": Rbm,
}
