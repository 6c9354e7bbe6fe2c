"""All that a ranker may read besides the profile and the request."""

from collections.abc import Callable
from functools import cached_property

from vicino_core.catalogue.items import Catalogue
from vicino_core.events.event import now
from vicino_core.events.recent import NOTHING_RECENT, RecentEvents
from vicino_core.models.model import Model
from vicino_core.settings import Settings
from vicino_engine.event_weights import event_weights_of
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.items.trending import Trending
from vicino_engine.rating_models import RatingModels


class RankingContext:
    """The model, the catalogue and trending, as a ranker or a rule reads them."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        self.model = model
        self.settings = model.settings(settings)
        self.method: str = self.settings.method  # of a request that names none
        self.event_weights = event_weights_of(model.manifest.scale, self.settings)
        self.item_index = ItemIndex(model.item_ids, model.parts["items"], catalogue)
        self.clock: Callable[[], int] = now  # in Unix microseconds; a replay has its own
        self.set_recent(NOTHING_RECENT)

    def set_recent(self, recent: RecentEvents) -> None:
        self.trending = Trending(recent, self.item_index, self.event_weights)

    @cached_property
    def rating_models(self) -> RatingModels:
        return RatingModels(self.model, self.settings, self.event_weights, self.item_index)
