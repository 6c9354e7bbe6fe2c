"""Builds within a memory budget."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from tests.support import data
from tests.support.tiers import item_ids, running_api, running_worker
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.scale_out.budget import within_memory
from vicino_batch.tables.kernel import neighbors
from vicino_batch.tables.kernel.api import weighing_for, weighted_for
from vicino_batch.tables.kernel.checks import checked_matrix
from vicino_batch.tables.kernel.streamed import stream_table
from vicino_core.eventlog.log import Log
from vicino_core.home.locks import Lock, locked
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_core.settings.knn import KnnSettings
from vicino_core.settings.similarities import SIMILARITIES

TINY = 0.0001  # GB


def build(home, settings, **changes):
    version = steps.build(home, settings.model_copy(update=changes), gate=False).version
    folder = Versions(home).folder(version)
    return read_manifest(folder), pq.read_table(folder / "tables" / "item_knn.parquet")


@pytest.mark.parametrize("iuf", [False, True])
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_streaming_changes_no_bit(similarity, iuf):
    random = np.random.default_rng(0)
    dense = random.integers(1, 11, (200, 60)) * (random.random((200, 60)) < np.linspace(0.5, 0, 60))
    matrix, rows = sparse.csr_matrix(dense / 3), np.arange(1, 60, 2)
    knn = KnnSettings(similarity=similarity, iuf=iuf)
    expected = neighbors(matrix, 7, rows=rows, **knn.model_dump(exclude={"k", "normalize"}))
    weighted, roots = weighted_for(knn, checked_matrix("matrix", matrix))
    streamed = stream_table(
        weighted, roots, weighing_for(knn, weighted), 7, rows, rows_per_pass=4, ratings_per_block=150
    )
    assert expected.nnz > 150
    for part in ("indptr", "indices", "data"):
        assert np.array_equal(getattr(streamed, part), getattr(expected, part))


@pytest.mark.parametrize("similarity", ["cosine", "pearson_baseline"])
def test_past_the_budget_similar_items_are_exact_and_the_rest_is_sampled(built_home, settings, similarity):
    knn = KnnSettings(similarity=similarity)
    whole, expected = build(built_home, settings, knn=knn)
    sampled, table = build(built_home, settings, knn=knn, memory_gb=TINY, shards=3)
    assert table.equals(expected)
    assert sampled.notes["sampled_one_user_in"] > 1
    for name in ("events", "users", "items", "last_arrival"):
        assert getattr(sampled, name) == getattr(whole, name)
    assert sampled.scale[:2] == whole.scale[:2]


def test_a_budget_that_fits_changes_nothing(built_home, settings):
    whole, _ = build(built_home, settings)
    within, _ = build(built_home, settings, memory_gb=1)
    assert within.checksums == whole.checksums
    assert "sampled_one_user_in" not in within.notes


@pytest.mark.parametrize("method", ["auto", "item_knn"])
def test_users_outside_the_sample_get_personal_answers(built_home, settings, method):
    settings = settings.model_copy(update={"method": method})
    build(built_home, settings, memory_gb=TINY)
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        for user in range(1, 5):
            films = item_ids(api.get(f"/v1/recommendations?user_id=u{user}&n=3"))
            assert data.genres_of(films) == {data.GENRES[user % 4]}
        assert api.get("/v1/predictions?user_id=u1&item_id=comedy-20").status_code == 200


def test_events_that_are_not_archived_yet_are_in_the_snapshot(api, built_home, settings):
    before, _ = build(built_home, settings, memory_gb=TINY)
    # As another process would hold it.
    with locked(built_home.lock_path(Lock.ARCHIVE)):
        assert api.post("/v1/events", json={"user_id": "ada", "item_id": "new"}).status_code == 202
        after, _ = build(built_home, settings, memory_gb=TINY)
    assert (after.events, after.items) == (before.events + 1, before.items + 1)


def test_a_shard_allocates_no_more_than_the_budget(home, settings):
    random, events, budget = np.random.default_rng(0), 600_000, 2e6
    columns = {"user_id": 3_000, "item_id": 1_000, "rating": 5}
    rows = pa.table({name: 1 + random.integers(high, size=events) for name, high in columns.items()})
    import_files(home, [rows], None, ImportOptions(), settings)
    version = steps.take_snapshot(home, settings.model_copy(update={"memory_gb": budget / 1e9}))
    training, shards = steps.open_training(home, version), steps.plan_shards(home, version)
    steps.build_shard(home, version, *shards[0], training)  # loads the compiled code
    tracemalloc.start()
    steps.build_shard(home, version, *shards[1], training)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The ratings alone take 8 bytes each, more than twice the budget.
    assert budget / 2 < peak < 1.25 * budget


def test_a_log_that_the_machine_cannot_hold_gets_a_budget(built_home, settings, monkeypatch):
    assert "sampled_one_user_in" not in build(built_home, settings)[0].notes
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=TINY * 1e9))
    assert build(built_home, settings)[0].notes["sampled_one_user_in"] == 4


@pytest.mark.parametrize(("limit", "budget"), [("max\n", None), ("100000\n", pytest.approx(0.000075))])
def test_a_containers_memory_limit_sets_the_budget(built_home, tmp_path, monkeypatch, limit, budget):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr("vicino_batch.scale_out.budget._CONTAINER_LIMITS", [tmp_path / "memory.max"])
    assert within_memory(Settings(), Log(built_home)).memory_gb == budget
