import subprocess
import sys

import pytest
from pydantic import ValidationError

from vicino_core.settings.knn import KnnSettings


def test_naming_pearson_gives_the_textbook_method():
    knn = KnnSettings(similarity="pearson", k=2)
    assert (knn.normalize, knn.shrinkage, knn.min_support, knn.k) == ("mean", 0, 2, 2)


def test_what_is_given_beats_what_comes_with_the_similarity():
    assert KnnSettings(similarity="pearson_baseline").shrinkage == 100
    assert KnnSettings(similarity="pearson_baseline", shrinkage=0).shrinkage == 0


def test_naming_the_default_similarity_changes_nothing():
    assert KnnSettings(similarity="cosine") == KnnSettings()


@pytest.mark.parametrize(
    "given",
    [{"similarity": "euclid"}, {"similarity": []}, {"k": 0}, {"shrinkage": float("inf")}, {"neighbors": 3}],
)
def test_a_bad_setting_is_named(given):
    with pytest.raises(ValidationError) as caught:
        KnnSettings(**given)
    assert [error["loc"] for error in caught.value.errors()] == [tuple(given)]


def test_reading_the_settings_loads_no_compiler():
    code = "import sys, vicino_core.settings.knn; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
