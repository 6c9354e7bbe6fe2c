import numpy as np
import pyarrow as pa
import pytest

from vicino_core.errors import VicinoError
from vicino_core.settings import load_settings, make_settings
from vicino_core.settings.experiment import Assignment, Experiment
from vicino_ops.experiments.analysis import analyse
from vicino_ops.experiments.significance import Group, compare_groups, conversion


def declare(name="trial", weights=(1, 1), **options):
    variants = [{"name": letter, "weight": weight} for letter, weight in zip("abc", weights, strict=False)]
    return Experiment.model_validate({"name": name, "variants": variants, **options})


def results(experiment, *groups):
    rows = [
        {"variant": variant.name, "lists": 3, "items": int(user < converted), "first": 1, "last": 2}
        for variant, (converted, users) in zip(experiment.variants, groups, strict=True)
        for user in range(users)
    ]
    return analyse(experiment, pa.Table.from_pylist(rows), True)


def assigned(experiment, users=20_000):
    return np.array([*map(Assignment(experiment).variant_index, map(str, range(users)))])


def test_assignment_follows_the_weights_and_never_changes():
    indices = assigned(declare(weights=(7, 2, 1)))
    assert np.bincount(indices) / len(indices) == pytest.approx([0.7, 0.2, 0.1], abs=0.01)
    # A release that changed the hash would move users in the middle of their experiment.
    assert "".join(map(str, indices[:24])) == "101020100100100002000002"


def test_one_experiments_groups_say_nothing_of_anothers():
    assert abs(np.corrcoef(assigned(declare("one")), assigned(declare("two")))[0, 1]) < 0.02


def test_intervals_match_the_formulas_worked_on_paper():
    assert conversion(Group(10, 100)) == pytest.approx(
        {"value": 0.1, "low": 0.0552, "high": 0.1744}, abs=1e-4
    )
    # exp(log 1.5 ± 1.96 × √(1/150 − 1/1000 + 1/100 − 1/1000)) − 1
    compared = compare_groups(Group(100, 1_000), Group(150, 1_000), 0.1, 1)
    assert compared.lift == pytest.approx({"value": 0.5, "low": 0.1831, "high": 0.9018}, abs=1e-4)


def test_equal_variants_raise_about_five_percent_false_alarms():
    """The real hash splits the same users anew in each run."""
    converts = np.random.default_rng(0).random(1_200) < 0.3
    outcomes = []
    for run in range(1_000):
        own = assigned(declare(f"run-{run}"), len(converts))
        groups = [Group(int(converts[own == index].sum()), int((own == index).sum())) for index in (0, 1)]
        outcomes.append(compare_groups(*groups, 0.3, 1).outcome)
    assert set(outcomes) == {"better", "worse", "no difference"}
    assert 0.035 <= 1 - outcomes.count("no difference") / len(outcomes) <= 0.065


def test_looking_again_and_again_before_the_end_adds_few_false_alarms():
    converted = np.random.default_rng(1).binomial(1_000, 0.1, (150, 10, 2)).cumsum(1).tolist()
    alarms = 0
    for run in converted:
        looks = [[Group(count, 1_000 * look) for count in pair] for look, pair in enumerate(run, 1)]
        alarms += any(compare_groups(*groups, 0.1, 1).outcome != "too early" for groups in looks)
    assert alarms <= 3


def test_the_planned_users_find_the_smallest_lift_four_times_in_five():
    needed = results(declare(), (100, 1_000), (110, 1_000))["users_needed"]
    assert needed == 27_000
    draws = np.random.default_rng(2).binomial(15_000, [0.1, 0.11], (500, 2)).tolist()
    compared = [compare_groups(Group(a, 15_000), Group(b, 15_000), 0.1, 1) for a, b in draws]
    assert np.mean([one.outcome == "better" for one in compared]) == pytest.approx(0.8, abs=0.05)
    assert np.mean([one.lift["low"] < 0.1 < one.lift["high"] for one in compared]) == pytest.approx(
        0.95, abs=0.025
    )


@pytest.mark.parametrize(
    ("groups", "outcome", "words"),
    [
        ([(0, 5), (5, 5)], "too early", "Too early to tell for b"),
        ([(0, 500), (0, 500)], "too early", "too few users and conversions"),
        ([(100, 1_000), (130, 1_000)], "too early", "and there are 2,000"),
        ([(100, 1_000), (200, 1_000)], "better", "b converts better than a: +100.0%"),
        ([(0, 300), (60, 300)], "better", "b converts better than a."),
        ([(200, 1_000), (100, 1_000)], "worse", "b converts worse than a: -50.0%"),
        ([(2_500, 5_000), (2_510, 5_000)], "no difference", "b converts no different from a"),
        ([(100, 1_200), (200, 1_000)], "split is off", "a 54.5% for 50.0%"),
    ],
)
def test_the_verdict(groups, outcome, words):
    result = results(declare(), *groups)
    assert [variant["outcome"] for variant in result["variants"]] == ["control", outcome]
    assert words in result["summary"]


def test_more_variants_widen_each_interval():
    two = results(declare(), (100, 1_000), (150, 1_000))["variants"][1]["lift"]
    three = results(declare(weights=(1, 1, 1)), (100, 1_000), (150, 1_000), (100, 1_000))["variants"][1][
        "lift"
    ]
    assert three["low"] < two["low"] < two["value"] == three["value"] < two["high"] < three["high"]


@pytest.mark.parametrize(
    ("variants", "words"),
    [
        ([{"name": "a"}], "at least one other variant"),
        ([{"name": "a"}, {"name": "a"}], "two are called a"),
        ([{"name": "a"}, {"name": "b", "weight": 0}], r"variants\[1\].weight"),
        ([{"name": "a"}, {"name": "b", "model": "../x"}], r"variants\[1\].model"),
    ],
)
def test_a_bad_declaration_is_refused(variants, words):
    with pytest.raises(VicinoError, match=words):
        make_settings({"experiment": {"name": "trial", "variants": variants}})


def test_a_variable_gives_the_experiment_as_json(tmp_path, monkeypatch):
    monkeypatch.setenv("VICINO_EXPERIMENT", declare(goal="Click").model_dump_json())
    assert load_settings(tmp_path).experiment == declare(goal=["click"])
