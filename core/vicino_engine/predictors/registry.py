"""Every predictor, by the name that the `predictor` setting takes."""

from vicino_engine.predictors.blend import Blend
from vicino_engine.predictors.contract import Predictor
from vicino_engine.predictors.members import MEMBERS

PREDICTORS: dict[str, type[Predictor]] = {**MEMBERS, "blend": Blend}
