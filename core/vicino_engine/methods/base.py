"""What every ranking method offers."""

import numpy as np

from vicino_core.numeric.csr import EMPTY_MATRIX
from vicino_engine.context import RankingContext
from vicino_engine.lists import Ranking, Scratch
from vicino_engine.methods.summing import NO_ROWS_TO_SUM, SumRanking
from vicino_engine.pipeline.explain import ExplainedProfile


class Ranker:
    """A ranking method. This one scores nothing, so its lists are all fallbacks: `trending` or `popular`."""

    def __init__(self, context: RankingContext) -> None:
        self.context, self._sums = context, SumRanking(context)

    def prepare(self) -> None:
        """Catch up with trending and the catalogue. Called before `ranking` whenever either has changed."""

    def ranking(self) -> Ranking:
        """The function that finds a profile's candidates among the items that pass, and scores them."""
        return self._sums(EMPTY_MATRIX, NO_ROWS_TO_SUM)

    def contributions(self, profile: ExplainedProfile, items: np.ndarray, scratch: Scratch) -> np.ndarray:
        """What each of the profile's reasons adds to each item's score, as reasons × items."""
        return np.zeros((len(profile.reasons), len(items)))
