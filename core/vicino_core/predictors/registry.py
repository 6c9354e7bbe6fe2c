"""Every predictor, by the name that the `predictor` setting takes."""

from vicino_core.predictors.blend import Blend
from vicino_core.predictors.contract import Predictor
from vicino_core.predictors.members import MEMBERS

PREDICTORS: dict[str, type[Predictor]] = {**MEMBERS, "blend": Blend}
