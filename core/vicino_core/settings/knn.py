"""The `knn.*` settings."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vicino_core.settings.similarities import SIMILARITIES, Normalization

if TYPE_CHECKING:
    SimilarityName = str
else:
    SimilarityName = Literal[tuple(SIMILARITIES)]

_DEFAULT = "cosine"
_FOLLOW_THE_SIMILARITY = ("normalize", "min_support", "shrinkage")


class KnnSettings(BaseModel):
    """How neighbours are found and how their ratings are combined.

    `normalize`, `min_support` and `shrinkage` default to what suits the similarity. So
    `KnnSettings(similarity="pearson", k=2)` is the textbook method: mean-centred and unshrunk, among
    neighbours with at least two co-ratings.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    similarity: SimilarityName = Field(default=_DEFAULT, description="How two items or users are compared.")
    normalize: Normalization = Field(
        default=SIMILARITIES[_DEFAULT].normalize,
        description="What is taken out of the neighbours' ratings before they are averaged. "
        "The default depends on the similarity.",
    )
    k: int = Field(default=40, ge=1, lt=2**31, description="Neighbours per prediction.")
    min_support: int = Field(
        default=SIMILARITIES[_DEFAULT].min_support,
        ge=1,
        lt=2**31,
        description="The fewest co-ratings that make a neighbour. The default depends on the similarity.",
    )
    min_similarity: float = Field(
        default=0.0,
        ge=-1.0,
        le=1.0,
        description="The lowest similarity, after shrinkage, that makes a neighbour. "
        "Below 0 it admits opposites.",
    )
    shrinkage: float = Field(
        default=SIMILARITIES[_DEFAULT].shrinkage,
        ge=0.0,
        description="Damps thin evidence: a similarity from n co-ratings is multiplied by "
        "n / (n + shrinkage). The default depends on the similarity.",
    )
    iuf: bool = Field(
        default=False,
        description="Inverse user frequency: agreeing on a rare item counts for more than on a popular one.",
    )

    @model_validator(mode="before")
    @classmethod
    def _follow_the_similarity(cls, given: Any) -> Any:
        name = given.get("similarity") if isinstance(given, dict) else None
        if not isinstance(name, str) or name not in SIMILARITIES:
            return given
        return {key: getattr(SIMILARITIES[name], key) for key in _FOLLOW_THE_SIMILARITY} | given
