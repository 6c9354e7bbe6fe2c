import numpy as np
import pytest

from vicino_core.events import rating_scale
from vicino_core.events.rating_scale import Scale
from vicino_core.settings import Settings

RANDOM = np.random.default_rng(0)
STARS = RANDOM.choice([1, 2, 3, 4, 5], 100_000, p=[0.06, 0.11, 0.27, 0.35, 0.21])
USUAL = {
    "stars": STARS,
    "a few stars": STARS[:30],
    "half stars": np.append(RANDOM.integers(2, 11, 5_000) / 2, 0.5),
    "0 of 10": np.append(RANDOM.integers(6, 11, 5_000), 0),
    "one star among fours and fives": np.append(RANDOM.integers(4, 6, 5_000), 1),
    "a rare top step": np.append(RANDOM.integers(1, 5, 5_000), 5),
    "a rare thumb down": np.append(np.ones(999), -1),
    "strengths": np.repeat([1, 3, 10], [960, 30, 10]),
    "all equal": np.full(20, 4),
    "percent": RANDOM.integers(0, 101, 5_000),
    "a slider": RANDOM.uniform(-10, 10, 100_000),
    "a bell": RANDOM.normal(50, 10, 100_000),
}
LONG_TAILS = {"prices": RANDOM.lognormal(2, 1.5, 20_000), "plays": RANDOM.zipf(2, 20_000)}


def observed(*parts, **options):
    return Scale.observed(np.concatenate(parts).astype(np.float32), **options)


@pytest.mark.parametrize("name", [*USUAL, *LONG_TAILS])
def test_rare_steps_and_wide_scales_stay_inside(name):
    ratings = (USUAL | LONG_TAILS)[name]
    assert observed(ratings)[:2] == pytest.approx((ratings.min(), ratings.max()))


@pytest.mark.parametrize("name", USUAL)
@pytest.mark.parametrize("strays", [[5_400], [-9_999], [5_400, -9_999, 1e9]])
def test_a_far_stray_moves_nothing(name, strays):
    assert observed(USUAL[name], strays) == observed(USUAL[name])


@pytest.mark.parametrize(
    "strays",
    [
        RANDOM.integers(80, 101, 1_900),
        RANDOM.integers(6, 11, 2_000),
        RANDOM.uniform(5.1, 100, 5_000),
        [10],
        [-1],
    ],
    ids=["80 to 100", "6 to 10", "no gap", "10", "-1"],
)
def test_another_scale_among_stars_moves_nothing(strays):
    assert observed(STARS, strays) == observed(STARS) == (1, 5, 4)


def test_liked_is_the_first_step_from_about_the_mean_but_never_the_lowest():
    assert observed(np.repeat([6, 7, 8], [10, 40, 50])).liked == 8
    assert observed(np.repeat([3, 3.5, 4], [1_000, 1_000, 1_010]), [3.502]).liked == 3.5
    assert observed(np.repeat([0, 1], [90, 10])).liked == 1
    assert observed(np.repeat([0.1, 0.2, 0.3], [10, 10, 11])) == (0.1, 0.3, 0.2)


def test_a_declared_scale_says_what_a_stray_is():
    assert observed(STARS, np.full(50_000, 90), bounds=(1, 5)) == observed(STARS)
    assert observed(STARS, [90], bounds=(0, 100)).high == 90
    assert observed([80, 90], bounds=(1, 5)) == (1, 5, 3)
    assert Scale.resolve(Scale(1, 100, 30), Settings(scale=(1, 5))) == (1, 5, 3)


def test_blocks_give_the_scale_of_the_whole(monkeypatch):
    ratings = np.concatenate([STARS[:5_000], [np.nan, 0.5, 5_400]]).astype(np.float32)
    whole = Scale.observed(ratings)
    monkeypatch.setattr(rating_scale, "_RATINGS_PER_BLOCK", 700)
    assert Scale.observed(ratings) == whole == (0.5, 5, 4)
    assert Scale.observed(ratings, ratings != 0.5).low == 1
    assert Scale.observed(ratings, np.isnan(ratings)) is None
