"""Placements: stored defaults for the fields of a list, by the name of the spot on the site that shows it."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

import orjson
from pydantic import Field, PrivateAttr, model_validator

from vicino_core import limits
from vicino_core.catalogue.placements import PlacementChange
from vicino_core.errors import FieldError, some_of
from vicino_core.inputs import checked
from vicino_core.models.model import Model
from vicino_core.settings.experiment import Experiment, Name
from vicino_engine.conditions.parsing import parse, position_of
from vicino_engine.conditions.tree import SEED_PREFIX, names_in
from vicino_engine.context import RankingContext
from vicino_engine.items.matching import columns_for
from vicino_engine.methods.registry import RANKERS
from vicino_engine.pipeline.seen_items import SeenItems
from vicino_engine.requests import ListFields, ListRequest, RecommendRequest
from vicino_engine.rules.base import Rule


class Placement(ListFields):
    """A name, and the fields that a list gets by it. A list ignores those that it does not take."""

    name: Name
    experiment: Annotated[
        Experiment | None,
        Field(description="A test of other values of these fields, in this placement alone."),
    ] = None

    _written: Any = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _check_fields(cls, written: Any, validate: Callable[[Any], Self]) -> Self:
        self = validate(written)
        self._written = written
        every: list[ListFields] = [self, *self.variants]
        for fields in every:
            if refused := fields.model_fields_set & {"offset", "placement"}:
                raise ValueError(f"{refused.pop()} is the caller's, and cannot be stored")
        return self

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: value for name, value in self.given().items() if name not in ("name", "experiment")}

    @cached_property
    def variants(self) -> list[ListFields]:
        """The fields that each variant of the experiment sets."""
        variants = self.experiment.variants if self.experiment else ()
        for variant in variants:
            if variant.model:
                raise ValueError(f"the variant {variant.name} names a model, which only vicino.toml's may do")
        return [checked(ListFields, variant.model_extra) for variant in variants]

    @cached_property
    def columns(self) -> list[str]:
        """The fields of the catalogue that it reads, under any variant."""
        return [name for fields in (self, *self.variants) for name in columns_of(fields)]

    def checked_change(self, context: RankingContext, arrival: int = 0) -> PlacementChange:
        """The change that stores it as its author wrote it. Refuses one that could not be served."""
        for fields in self, *self.variants:
            check_names(fields, context, has_seeds=True)
            check_caps(fields, context)
            check_servable(fields, context.model)
            for field in "exclude_seen", "only_seen":
                SeenItems(context, field, getattr(fields, field))
        if len(content := orjson.dumps(self._written)) > limits.PLACEMENT_BYTES:
            raise FieldError("", f"a placement may take at most {limits.PLACEMENT_BYTES:,} bytes")
        if len({*context.item_index.catalogue.placements.names(), self.name}) > limits.PLACEMENTS:
            raise FieldError("name", f"there may be at most {limits.PLACEMENTS:,} placements")
        return PlacementChange(self.name, content.decode(), arrival)


def check_servable(fields: RecommendRequest, model: Model) -> None:
    """Refuse stored fields that ask for a part which the model lacks."""
    if fields.method and RANKERS[fields.method].part not in model.parts:
        raise FieldError("method", f"model {model.manifest.version} was built without {fields.method}")
    if fields.predict and "predictor" not in model.parts:
        raise FieldError("predict", f"model {model.manifest.version} predicts no ratings")


def columns_of_placements(context: RankingContext) -> list[str]:
    stored = context.item_index.catalogue.placements
    return [column for name in stored.names() for column in placement_named(name, context).columns]


@lru_cache(maxsize=2 * limits.PLACEMENTS)
def placement_of(stored: PlacementChange) -> Placement:
    return checked(Placement, orjson.loads(stored.content or "{}"))


def placement_named(name: str, context: RankingContext) -> Placement:
    placements = context.item_index.catalogue.placements
    if (stored := placements.get(name)) is None:
        known = f" There are {some_of(placements.names(), 10)}." if placements.names() else ""
        raise FieldError("placement", f"there is none called {name!r}.{known}")
    return placement_of(stored)


def add_defaults[Request: ListRequest](request: Request, defaults: Mapping[str, Any]) -> Request:
    """Give a request those of the defaults that it takes and has not set. All conditions must hold."""
    own, given = vars(request), request.__pydantic_fields_set__
    added = {name: value for name, value in defaults.items() if name in own and name not in given}
    if "where" in defaults and "where" in given:
        added["where"] = defaults["where"] + request.where
    if "exclude_seen" in given and request.exclude_seen is True:
        added.pop("only_seen", None)
    own.update(added)
    given.update(added)
    return request


def completed[Request: ListRequest](
    request: Request, context: RankingContext, variant: Mapping[str, Any] = {}
) -> Request:
    """The request with its names checked, and then with the defaults of its placement, or of a `variant`.

    A placement's own names were checked when it was stored. It goes on working when a field has gone since.
    """
    if request.has_rules:
        check_names(request, context, request.has_seeds)
        check_caps(request, context)
    if request.placement is None:
        return request
    return add_defaults(copy(request), placement_named(request.placement, context).defaults | dict(variant))


def check_names(request: Rule, context: RankingContext, has_seeds: bool) -> None:
    """Refuse a condition with a name that no item has."""
    columns = context.item_index.columns
    if lacking := columns.lacking(columns_named(request)):
        columns.indexing(lacking)()
    for field, text in request.conditions():
        for name in names_in(parse(text)):
            if name.startswith(SEED_PREFIX) and not has_seeds:
                cause = f"only similar items have a seed, as in `{name}`"
            elif not columns.is_name(name.removeprefix(SEED_PREFIX)):
                cause = f"no item has `{name.removeprefix(SEED_PREFIX)}`"
            else:
                continue
            raise FieldError(field, f"{cause}, at position {position_of(name, text)}")


def check_caps(request: ListRequest, context: RankingContext) -> None:
    for name in request.max_per:
        if not context.item_index.columns.is_name(name):
            raise FieldError("max_per", f"no item has `{name}`")


def columns_of(request: ListRequest) -> list[str]:
    """The fields of the catalogue that a request's rules read."""
    return [*columns_named(request), *request.max_per, *["tags"] * bool(request.tag or request.not_tag)]


def columns_named(request: Rule) -> list[str]:
    return [name for _, text in request.conditions() for name in _columns_in(text)]


@lru_cache(maxsize=1_024)
def _columns_in(text: str) -> list[str]:
    return [*columns_for(parse(text))]
