"""All that a ranker may read besides the profile and the request."""

from functools import cached_property

from vicino_core.catalogue import Catalogue
from vicino_core.model.model import Model
from vicino_core.ranking.people import People
from vicino_core.ranking.shelf import Shelf
from vicino_core.ranking.trending import Trending
from vicino_core.recent import NOTHING_RECENT, Recent
from vicino_core.settings import Settings
from vicino_core.taste import taste_of


class Scene:
    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        self.model = model
        self.settings = model.settings(settings)
        self.taste = taste_of(model.manifest.scale, self.settings)
        items = model.parts["items"]
        self.shelf = Shelf(model.item_ids, items["keys"], items["likes"], catalogue)
        self.set_recent(NOTHING_RECENT)

    def set_recent(self, recent: Recent) -> None:
        self.trending = Trending(recent, self.shelf, self.taste)

    @cached_property
    def people(self) -> People:
        return People(self.model, self.settings, self.taste, self.shelf)
