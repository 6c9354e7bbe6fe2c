"""The results of every experiment, in figures and in words."""

import math
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.events.event import MICROSECONDS
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.settings.experiment import Experiment
from vicino_ops.experiments import significance
from vicino_ops.experiments.crediting import credit_users
from vicino_ops.experiments.register import known_experiments, placements_by_experiment
from vicino_ops.experiments.result_types import ExperimentResult, VariantResult
from vicino_ops.experiments.significance import Comparison, Group


def experiment_results(home: Home, settings: Settings, name: str | None = None) -> list[ExperimentResult]:
    """The results of every known experiment, or of the one with this name."""
    declared = settings.experiment and settings.experiment.name
    wanted = [one for one in known_experiments(home, settings) if name in (None, one.name)]
    placements = placements_by_experiment(home, settings) if wanted else {}
    return [
        analyse(one, credit_users(home, settings, one), one.name == declared, placements.get(one.name, []))
        for one in wanted
    ]


def analyse(
    experiment: Experiment, users: pa.Table, declared: bool, placements: Sequence[str] = ()
) -> ExperimentResult:
    """One experiment's results, from the table that `credit_users` gives."""
    own = [users.filter(pc.field("variant") == variant.name) for variant in experiment.variants]
    groups = [Group(int((rows["items"].to_numpy() > 0).sum()), len(rows)) for rows in own]
    comparisons = [Comparison("control")] + [
        significance.compare_groups(groups[0], group, experiment.smallest_lift, len(groups) - 1)
        for group in groups[1:]
    ]
    split_p_value = significance.split_p_value([group.users for group in groups], experiment.shares)
    split_is_off = split_p_value is not None and split_p_value < significance.SPLIT_ALPHA
    progress = min((one.progress for one in comparisons if one.outcome == "too early"), default=None)

    parts = zip(experiment.variants, experiment.shares, own, groups, comparisons, strict=True)
    variants = [
        VariantResult(
            name=variant.name,
            share=share,
            settings=variant.model_dump(mode="json", exclude={"name", "weight"}, exclude_none=True),
            users=group.users,
            lists=int(rows["lists"].to_numpy().sum()),
            converted=group.converted,
            conversion=significance.conversion(group),
            items_per_user=significance.mean_count(rows["items"].to_numpy()),
            lift=compared.lift,
            p_value=compared.p_value,
            outcome="split is off" if split_is_off and compared.outcome != "control" else compared.outcome,
        )
        for variant, share, rows, group, compared in parts
    ]
    first, last = pc.min(users["first"]).as_py(), pc.max(users["last"]).as_py()
    result = ExperimentResult(
        name=experiment.name,
        declared=declared or bool(placements),
        placements=[*placements],
        first=first and first / MICROSECONDS,
        last=last and last / MICROSECONDS,
        crediting=_crediting(experiment),
        variants=variants,
        split_p_value=split_p_value,
        split_is_off=split_is_off,
        too_early=progress is not None,
        users_needed=_rounded_up(len(users) / progress) if progress else None,
        summary="",
    )
    result["summary"] = _summary(result, experiment.smallest_lift)
    return result


def _rounded_up(estimate: float) -> int:
    """The estimate rounded up to two digits, which is all that it is good for."""
    step = 10 ** max(len(str(int(estimate))) - 2, 0)
    return math.ceil(estimate / step) * step


def _crediting(experiment: Experiment) -> str:
    types = " or ".join("liked rating" if kind == "rating" else kind for kind in experiment.goal)
    event = f"a goal event ({types})" if types else "an event that shows a liking"
    item = "a listed item" if experiment.credit == "listed" else "any item"
    return f"A user converts with {event} on {item}, within {experiment.window_hours:g} h of the list."


def _summary(result: ExperimentResult, smallest_lift: float) -> str:
    control, *others = variants = result["variants"]
    total = sum(variant["users"] for variant in variants)
    if not total:
        return "Too early to tell: no user has had a list yet."
    if result["split_is_off"]:
        shares = ", ".join(f"{v['name']} {v['users'] / total:.1%} for {v['share']:.1%}" for v in variants)
        return f"The split is off its weights ({shares}), so these results cannot be trusted."

    sentences = []
    for variant in others:
        if variant["outcome"] != "too early":
            verdict = "no different from" if (o := variant["outcome"]) == "no difference" else f"{o} than"
            lift = variant["lift"]
            size = f": {lift['value']:+.1%} ({lift['low']:+.1%} to {lift['high']:+.1%})" if lift else ""
            sentences.append(f"{variant['name']} converts {verdict} {control['name']}{size}.")
    if waiting := ", ".join(variant["name"] for variant in others if variant["outcome"] == "too early"):
        needed, planned = result["users_needed"], f"a lift of {100 * smallest_lift:g}%"
        cause = (
            f"{planned} takes about {needed:,} users to find, and there are {total:,}"
            if needed
            else "there are too few users and conversions"
        )
        sentences.append(f"Too early to tell for {waiting}: {cause}.")
    return " ".join(sentences)
