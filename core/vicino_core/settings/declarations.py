"""Every setting, declared once. Its flag, variable, TOML key and documentation come from here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from vicino_core.errors import VicinoError, first_fault
from vicino_core.settings.experiment import Experiment
from vicino_core.settings.kafka_options import read_kafka_options
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.sources import Source, read_sources, with_distinct_names

Method = Literal["auto", "item_knn", "user_knn", "walk", "ridge", "trending", "popular"]
# Each but `auto` is a file in vicino_engine/predictors/. Stored blends rely on their order.
PredictorName = Literal[
    "auto", "baseline", "item_knn", "user_knn", "svd", "mmmf", "asymmetric", "rbm", "blend"
]

HOME_VARIABLE = "VICINO_HOME"
BUILT_IN_WEIGHTS = {"view": 0.3, "click": 0.4, "cart": 0.7, "purchase": 1.0, "like": 1.0, "dislike": -0.25}
# The settings that shape a model. The home keeps them; recipe.py says how.
RECIPE = ("predictor", "knn", "table_size", "method", "clip", "scale", "liked", "weights")
_HOURLY = "0 * * * *"


def _split_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [part.strip(" \"'") for part in value.strip("[]").split(",") if part.strip()]


def split_pairs(value: Any) -> Any:
    return (
        dict(pair.partition("=")[::2] for pair in _split_commas(value)) if isinstance(value, str) else value
    )


# Flags and variables are text, so they give a list as `a,b` and a mapping as `a=1,b=2`.
CommaList = BeforeValidator(_split_commas)
Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
TYPE_NAME = r"^\w[\w .:-]{0,63}$"
TypeName = Annotated[str, StringConstraints(to_lower=True, pattern=TYPE_NAME)]


@dataclass(frozen=True)
class Origin:
    """How the home stood when settings were read from it. It tells later which of them are stale."""

    stated: dict[str, Any]  # the recipe's values from flags and variables, by dotted key; None for `default`
    recipe: dict[str, Any]  # all of its values, likewise
    revision: int  # of the home's kept settings
    newest_version: str


class Settings(BaseModel):
    """Every setting of Vicino."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)
    _origin: Origin | None = PrivateAttr(default=None)

    method: Method = Field(default="auto", description="How lists are ranked.")
    predictor: PredictorName = Field(default="auto", description="How ratings are predicted.")
    knn: KnnSettings = KnnSettings()
    table_size: int = Field(default=100, ge=1, le=10_000, description="Neighbours stored per item.")
    scale: Annotated[tuple[float, float] | tuple[str, ...] | None, CommaList] = Field(
        default=None,
        union_mode="left_to_right",
        description="The lowest and highest rating, or labels from worst to best. A rating outside a "
        "declared scale is refused. By default it comes from the data.",
    )
    liked: float | str | None = Field(
        default=None,
        union_mode="left_to_right",
        description="The rating from which an item counts as liked. By default, the first step "
        "of the scale from about the mean rating.",
    )
    clip: bool = Field(default=True, description="Keep predicted ratings inside the scale.")
    weights: Annotated[dict[TypeName, float], BeforeValidator(split_pairs)] = Field(
        default=BUILT_IN_WEIGHTS,
        description="The weight of each event type, added to the built-in ones. A top rating weighs 1.",
    )

    shards: int = Field(default=0, ge=0, le=1_000, description="Parts per table in a build; 0 goes by size.")
    engine: Literal["local", "spark"] = Field(default="local", description="Where a build runs.")
    master: str = Field(default="local[*]", min_length=1, description="Spark's master URL.")
    memory_gb: float | None = Field(
        default=None,
        gt=0,
        description="Memory for the data of one build task. With more events than fit, `item_knn` streams "
        "over them and the other parts learn from a sample of users. "
        "By default, a limit applies only to a log that the machine could not hold.",
    )
    gate_tolerance: float = Field(
        default=0.1, ge=0, le=1, description="The share of the live model's NDCG that a build may lose."
    )
    keep_models: int = Field(default=5, ge=2, description="Model versions kept for rollback.")
    schedule: str = Field(default=_HOURLY, description="When to build, as a cron expression in UTC.")
    sources: Annotated[
        tuple[Source, ...], BeforeValidator(read_sources), AfterValidator(with_distinct_names)
    ] = Field(
        default=(),
        repr=False,
        description="Files, URLs or queries that are read again before each scheduled build: "
        "`[[sources]]` in vicino.toml, or JSON in the variable.",
    )
    upkeep: bool = Field(
        default=True,
        description="Let `vicino up` build on the schedule and tidy daily. "
        "Switch it off where cron or your own Airflow does that.",
    )

    redis_url: str | None = Field(
        default=None,
        repr=False,
        description="Your own Redis. Without it, `vicino up` starts a private one. "
        "`private` takes a home from your own back to that.",
    )
    redis_prefix: str = Field(
        default="vicino", pattern=r"^[\w.-]+$", description="Starts every key, so homes can share a Redis."
    )
    durable_redis: bool = Field(
        default=True, description="Refuse a Redis whose settings could lose an acknowledged event."
    )
    partitions: int = Field(
        default=4, ge=1, le=64, description="Event streams. Fixed when the home first uses a Redis."
    )
    guest_days: float = Field(
        default=30,
        gt=0,
        le=36_500,
        description="Days of quiet after which Redis forgets a guest. The log does not.",
    )
    max_backlog: int = Field(
        default=100_000, ge=1, description="Stream entries per partition past which writes answer 503."
    )

    kafka: str | None = Field(
        default=None, description="Kafka brokers, as host:port,..., for the worker to read."
    )
    kafka_topic: str = Field(default="vicino-events", description="The topic that has the events.")
    kafka_options: Annotated[dict[str, str], BeforeValidator(read_kafka_options)] = Field(
        default={},
        repr=False,
        description="More librdkafka settings, such as group.id or sasl.password. "
        "The variable also takes a JSON object.",
    )

    host: str = Field(default="127.0.0.1", description="The API's address. Beyond loopback it needs keys.")
    port: int = Field(default=8000, ge=1, le=65_535, description="The API's port.")
    workers: int = Field(default=1, ge=1, le=256, description="API processes.")
    read_keys: Annotated[tuple[Key, ...], CommaList] = Field(
        default=(),
        repr=False,
        description="API keys for what uses no stored profile. They are safe in a web page.",
    )
    profile_keys: Annotated[tuple[Key, ...], CommaList] = Field(
        default=(), repr=False, description="API keys that also get any user's lists and predictions."
    )
    write_keys: Annotated[tuple[Key, ...], CommaList] = Field(
        default=(), repr=False, description="API keys that may do everything."
    )
    token_secrets: Annotated[tuple[Key, ...], CommaList] = Field(
        default=(),
        repr=False,
        description="Secrets with which your backend signs user tokens, for web pages.",
    )
    cors_origins: Annotated[tuple[str, ...], CommaList] = Field(
        default=(), description="Web origins, such as https://shop.example, whose pages may call the API."
    )
    airflow_port: int = Field(default=8080, ge=1, le=65_535, description="Airflow's port under `--airflow`.")
    experiment: Experiment | None = Field(
        default=None, description="A test on live traffic: a table in vicino.toml, or JSON in the variable."
    )

    @field_validator("weights")
    @classmethod
    def _add_built_in_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        if "rating" in weights:
            raise ValueError("a rating's weight comes from its value; see `liked`")
        return BUILT_IN_WEIGHTS | weights

    @field_validator("scale")
    @classmethod
    def _check_scale(cls, scale: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if scale is None:
            return None
        if len({str(step).casefold() for step in scale}) != len(scale) or len(scale) < 2:
            raise ValueError("give [low, high], or at least two distinct labels")
        if not isinstance(scale[0], str) and any(low > high for low, high in pairwise(scale)):
            raise ValueError("the lowest rating comes first")
        return scale

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, schedule: str) -> str:
        if schedule != _HOURLY:
            # Imported late, so that only a schedule of the user's own pays for it.
            from croniter import croniter  # type: ignore[import-untyped]

            try:
                croniter(schedule).get_next()
            except ValueError:
                raise ValueError(
                    f"{schedule!r} is not a cron expression that ever comes due, such as '{_HOURLY}'"
                ) from None
        return schedule

    @model_validator(mode="after")
    def _check_liked(self) -> Self:
        if self.liked is not None:
            try:
                self.rating_value(self.liked)
            except ValueError as error:
                raise ValueError(f"liked: {error}") from None
        return self

    @property
    def origin(self) -> Origin | None:
        """How the home stood when these were read from it. None for settings that were made in code."""
        return self._origin

    def with_recipe(self, recipe: Settings, given: set[str], origin: Origin) -> Settings:
        """These settings with another's recipe, of which only the `given` names count as set."""
        values = dict(self) | {name: getattr(recipe, name) for name in RECIPE}
        joined = Settings.model_construct(self.model_fields_set - {*RECIPE} | given, **values)
        joined._origin = origin
        return joined

    @property
    def event_types(self) -> list[str]:
        """The types that an event may have. An impression needs no weight, and has none."""
        return [*{"rating": 0} | self.weights | {"impression": 0}]

    @property
    def has_keys(self) -> bool:
        return bool(self.read_keys or self.profile_keys or self.write_keys or self.token_secrets)

    @property
    def labels(self) -> dict[str, float]:
        """The number that stands for each case-folded label: 1 for the worst."""
        steps = enumerate(self.scale or (), start=1)
        return {step.casefold(): float(number) for number, step in steps if isinstance(step, str)}

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The declared scale, as numbers."""
        if self.scale is None:
            return None
        return (1.0, float(len(self.scale))) if self.labels else (float(self.scale[0]), float(self.scale[1]))

    def rating_value(self, rating: float | str) -> float:
        """The number that a rating or a label stands for. Refuses one outside a declared scale."""
        try:
            value = self.labels.get(str(rating).strip().casefold()) or float(rating)
        except ValueError:
            expected = f"one of {', '.join(self.labels)}" if self.labels else "a number"
            raise VicinoError(f"{rating!r:.60} is not {expected}") from None
        if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
            raise VicinoError(f"{value:g} is outside the scale {self.bounds[0]:g} to {self.bounds[1]:g}")
        return value

    def given(self) -> dict[str, Any]:
        """Only the values that someone set."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def declared_settings(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted key and its declaration."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from declared_settings(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def variable_name(key: str) -> str:
    return "VICINO_" + key.replace(".", "_").upper()


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Checked settings. A fault is raised as a VicinoError that names the setting."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise VicinoError(f"Bad setting. {first_fault(error)}") from None


def recipe_of(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(RECIPE))
