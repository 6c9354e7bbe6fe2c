"""Answers one visitor's lists: applies placements and experiments, ranks, counts, and records exposures."""

from dataclasses import dataclass
from typing import Any

from vicino_core.events.records import view_records
from vicino_engine.placements import columns_of, completed, placement_named
from vicino_engine.requests import ListRequest, PersonalRequest, RecommendRequest, SimilarToRequest
from vicino_engine.results import Entry
from vicino_serving.state.batches import Batches
from vicino_serving.state.loaded_model import LoadedModel
from vicino_serving.state.metrics import Metrics
from vicino_serving.state.variants import Arm, ExposureRecorder, Participant, placement_arm


@dataclass(slots=True)
class Visit:
    """A visitor, with what one Redis round trip brought. `packed` is None if Redis did not answer."""

    loaded: LoadedModel
    packed: list[bytes] | None
    user_id: str | None
    owner: str | None  # the user's digest

    def participant(self) -> Participant | None:
        """The user, if they may be in an experiment. An exposure would store an erased one's id again."""
        erased, owner = self.loaded.erased, self.owner
        if not self.user_id or not owner or self.packed is None or erased.covers_profile(owner, self.packed):
            return None
        return Participant(self.user_id, owner, erased.arrival_of(owner))


@dataclass
class Listing:
    """The steps between a route and the scorer."""

    batches: Batches
    metrics: Metrics
    recorder: ExposureRecorder

    async def place[R: ListRequest](self, visit: Visit, request: R) -> tuple[R, Arm | None]:
        """The completed request, and the variant that it has from its placement's experiment."""
        loaded, arm = visit.loaded, None
        if request.placement is None and not request.has_rules:
            return request, None
        columns = columns_of(request)
        if request.placement is not None:
            placement = placement_named(request.placement, loaded.scorer)
            columns += placement.columns
            if placement.experiment and (user := visit.participant()):
                arm = placement_arm(placement, user.user_id, request, loaded.scorer)
        await loaded.index_columns(columns)
        return completed(request, loaded.scorer, arm.changes if arm else {}), arm

    def enrol(self, visit: Visit, request: ListRequest) -> Arm | None:
        """The variant in the experiment of vicino.toml, which tests recommendations."""
        arms = visit.loaded.arms
        if arms and isinstance(request, RecommendRequest) and (user := visit.participant()):
            return arms.enrol(user.user_id, request)
        return None

    async def rank(self, visit: Visit, request: ListRequest, arm: Arm | None) -> list[Entry]:
        scorer, packed = (arm or visit.loaded).scorer, visit.packed or ()
        if isinstance(request, SimilarToRequest):  # two requests seldom have the same items
            entries = scorer.list_for(view_records(packed), request)
        elif isinstance(request, PersonalRequest) and (request.history or request.candidates is not None):
            entries = await self.batches.recommend_for(scorer, packed, request)
        else:
            entries = await self.batches.recommend(scorer, visit.user_id, packed, request)
        if request.placement or isinstance(request, RecommendRequest):
            self.metrics.count_list(entries, scorer.source_of(request), request.placement)
        return entries

    def label(
        self, body: Any, entries: list[Entry], visit: Visit, arm: Arm, placement: str | None, track: bool
    ) -> None:
        if user := visit.participant():
            self.recorder.label(body, entries, arm, user, placement, track)
