"""The gate's three checks: nothing is lost, the written model is sound, and it ranks as well as the last."""

import re
import shutil

import numpy as np
import pytest
from scipy import sparse

from tests.support import data
from tests.support.data import event
from vicino.cli.commands.models import build_if_needed, rebuild_with_current_imports
from vicino_batch import steps
from vicino_batch.build.census import CENSUS_FILE, Census, forget_erased_owners
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.tables.registry import TABLES
from vicino_batch.tidy import tidy_home
from vicino_batch.training import parts
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PUT, ItemChange
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import deletion, erasure, owner_digest, stamp_arrivals
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings
from vicino_engine.methods.learned.feature_registry import FEATURES

SETTINGS = Settings(predictor="baseline")


def add(home, rows, items=None):
    return import_files(home, [rows] if rows else [], items, ImportOptions(), SETTINGS).import_id


def archive(home, *events):
    Log(home).append("events", table_of(events, EVENT_SCHEMA))
    return Log(home).live_files("events")[-1]


def remove(path):
    for copy in path.parent.glob(f"{path.name}*"):
        copy.unlink()


def live_folder(home):
    return Versions(home).folder(Versions(home).live().version)


def damage(home):
    (live_folder(home) / "items.parquet").write_bytes(b"")
    (live_folder(home) / "manifest.json").write_text("{")


def newcomers(name, users, seed=1):
    return [{**row, "user_id": f"{name} {row['user_id']}"} for row in data.ratings(users, seed)]


def bots(count, first=0):
    """Each likes twenty films at random."""
    random, names = np.random.default_rng(first), [film["item_id"] for film in data.films()]
    return [
        {"user_id": f"bot {n // 20}", "item_id": str(random.choice(names)), "rating": 5}
        for n in range(first, first + count)
    ]


@pytest.fixture
def small(home):
    """Two imports, a catalogue, live events, a deletion and a live item: far too little for a comparison."""
    add(home, data.ratings(4))
    add(home, newcomers("more", 2))
    add(home, None, data.films())
    archive(home, event("u0", "western-24", 5), event(None, "horror-0", session_id="s"))
    archive(home, deletion("u1", "comedy-0"))
    Log(home).append("items", table_of([ItemChange("new", PUT, arrival=stamp_arrivals(1))], ITEM_SCHEMA))
    assert steps.build(home, SETTINGS).live
    return home


@pytest.fixture
def large(home):
    add(home, data.ratings())
    assert steps.build(home, SETTINGS).live
    return home


LOSSES = {
    "the imports": (lambda log: shutil.rmtree(log.imports_folder), "and 2 more"),
    "one import": (lambda log: shutil.rmtree(log.imports_folder / log.import_ids()[1]), "24 of the"),
    "an import's rows": (lambda log: remove(log.import_files("events")[1]), "import 2"),
    "live events": (lambda log: remove(log.live_files("events")[0]), "2 of the .* events"),
    "a deletion": (lambda log: remove(log.live_files("events")[1]), "1 of the 1 deletions"),
    "the catalogue": (lambda log: remove(log.import_files("items")[0]), "100 of the 101 catalogue"),
    "a live item": (lambda log: remove(log.live_files("items")[0]), "1 of the 101 catalogue"),
}


@pytest.mark.parametrize("lost", LOSSES)
def test_unexplained_loss_is_rejected_until_forced(small, lost):
    lose, named = LOSSES[lost]
    before = live_folder(small)
    lose(Log(small))
    # Neither new events nor unrelated deletions hide it.
    archive(small, *(event("u0", f"x{n}") for n in range(99)), deletion("u0", "y"), erasure("nobody"))
    for _ in range(2):
        verdict = steps.build(small, SETTINGS, unless_repeated=True).verdict
        assert re.search(f"has lost data.*{named}", verdict.reason)
    assert (live_folder(small), bool(Versions(small).last_rejected())) == (before, True)
    assert steps.build(small, SETTINGS, gate=False).live
    assert steps.build(small, SETTINGS).live


def test_every_path_that_builds_rejects_a_loss(small):
    log, versions = Log(small), Versions(small).all()
    remove(log.live_files("events")[0])
    build_if_needed(small, Settings(table_size=7))
    log.undo_import(log.import_ids()[1])
    with pytest.raises(VicinoError, match="has lost data"):
        rebuild_with_current_imports(small, SETTINGS)
    damage(small)
    with pytest.raises(VicinoError, match=r"no whole model.*has lost data"):
        build_if_needed(small, SETTINGS)
    version = steps.take_snapshot(small, SETTINGS)
    assert not steps.evaluate(small, version, steps.open_training(small, version)).passed
    assert Versions(small).all() == versions


@pytest.mark.parametrize("lost", ["one import", "live events"])
def test_a_home_without_a_census_goes_by_its_model(small, lost):
    (small.models / CENSUS_FILE).write_bytes(b"PK")
    LOSSES[lost][0](Log(small))
    assert "has lost data" in steps.build(small, SETTINGS).verdict.reason


@pytest.mark.parametrize("has_census", [True, False])
def test_deletions_erasures_undos_and_tidies_explain_any_loss(small, has_census):
    log = Log(small)
    if not has_census:
        (small.models / CENSUS_FILE).unlink()
    archive(small, *(deletion("u0", film["item_id"]) for film in data.films()), erasure("u1"), erasure("u2"))
    add(small, [*newcomers("more", 2), {"user_id": "copy", "item_id": "x"}])
    tidy_home(small, SETTINGS)
    assert steps.build(small, SETTINGS).live
    for import_id in reversed(log.import_ids()):
        log.undo_import(import_id)
        assert steps.build(small, SETTINGS).live
    assert read_manifest(live_folder(small)).events == 1


def test_the_census_forgets_an_erased_user(small):
    archive(small, erasure("u3"))
    before = Census.load(small.models / CENSUS_FILE).events
    forget_erased_owners(small, Erasures({owner_digest("u3"): 1}))
    assert len(before) - len(Census.load(small.models / CENSUS_FILE).events) == 12


def test_a_few_live_events_count_among_many_imported_ones(small, monkeypatch):
    monkeypatch.setattr("vicino_batch.build.census._MOST_FACTS", 4)
    monkeypatch.setattr("vicino_batch.build.census._ROWS_PER_BLOCK", 50)
    assert steps.build(small, SETTINGS).live
    remove(Log(small).live_files("events")[0])
    assert "has lost data" in steps.build(small, SETTINGS).verdict.reason


def test_a_site_that_starts_empty_passes_each_time_it_doubles(home):
    rows, done = sorted(data.ratings(200), key=lambda row: row["timestamp"]), 0
    for count in (0, 2, 300, 600, 1_200, 2_400):
        archive(home, *(event(*row.values()) for row in rows[done:count]))
        outcome, done = steps.build(home, SETTINGS, unless_repeated=True), count
        assert outcome.live, outcome
    assert "NDCG@10" in outcome.verdict.reason


def test_a_damaged_live_model_is_replaced_though_a_newer_one_has_the_same_inputs(small):
    versions = Versions(small)
    first, _ = versions.live().version, steps.build(small, SETTINGS)
    assert versions.roll_back() == versions.release() == first
    damage(small)
    assert steps.build(small, SETTINGS, unless_repeated=True).live


def test_a_damaged_live_model_is_no_standard(large):
    add(large, bots(1_000))
    (live_folder(large) / "arrays" / "items.likes.npy").write_bytes(b"")
    outcome = steps.build(large, SETTINGS, unless_repeated=True)
    assert (outcome.live, outcome.verdict.reason) == (True, "There was no model to compare it with.")


def scrambled(table):
    order = np.random.default_rng(0).permutation(table.shape[0])
    return table[:, order]


def reweighed(table):
    return sparse.csr_matrix((table.data[::-1].copy(), table.indices, table.indptr), table.shape)


def emptied(table):
    return sparse.csr_matrix(table.shape, dtype=np.float32)


@pytest.mark.parametrize("spoil", [scrambled, reweighed, emptied, lambda table: table * np.float32("inf")])
@pytest.mark.parametrize("name", TABLES)
def test_a_first_model_with_a_spoilt_shard_is_rejected(home, name, spoil):
    add(home, data.purchases(40, weeks=3) if name == "basket" else data.ratings(40))
    version = steps.take_snapshot(home, SETTINGS.model_copy(update={"shards": 2}))
    training = steps.open_training(home, version)
    for shard in steps.plan_shards(home, version):
        steps.build_shard(home, version, *shard, training)
    path = home.builds / version / "shards" / f"{name}.1.npz"
    sparse.save_npz(path, spoil(sparse.load_npz(path)))
    with np.errstate(invalid="ignore"):
        steps.assemble(home, version, training)
    assert f"defective: its table {name}" in steps.evaluate(home, version, training).reason
    assert (steps.publish(home, version).live, Versions(home).all()) == (False, [])


@pytest.mark.parametrize(("name", "spoil"), [("item_knn", scrambled), ("next", scrambled), ("walk", emptied)])
def test_a_table_that_is_wrong_every_time_is_rejected(small, monkeypatch, name, spoil):
    make = TABLES[name]
    monkeypatch.setitem(TABLES, name, lambda *arguments: spoil(make(*arguments)))
    assert f"defective: its table {name}" in steps.build(small, SETTINGS).verdict.reason


def against_popularity(network):
    return network - 1e3 * (np.array(FEATURES) == "item.popularity") * (np.arange(len(network)) == 0)[:, None]


@pytest.mark.parametrize("spoil", [np.negative, np.zeros_like, lambda n: n * np.nan, against_popularity])
def test_a_broken_network_is_rejected_though_nothing_else_has_changed(large, monkeypatch, spoil):
    make = parts.PARTS["auto"]

    def broken(training):
        part = make(training)
        return part | {"network": spoil(part["network"]).astype(np.float32)}

    monkeypatch.setitem(parts.PARTS, "auto", broken)
    assert "defective" in steps.build(large, SETTINGS).verdict.reason


def test_settings_that_empty_the_similar_items_are_rejected(large):
    verdict = steps.build(large, Settings(knn={"min_support": 1_000})).verdict
    assert (verdict.passed, "no item has a similar one" in verdict.reason) == (False, True)


def test_small_changes_add_up_to_a_comparison(large):
    compared = []
    for number in range(5):
        add(large, newcomers(f"hour {number}", 1, number))
        compared.append("NDCG@10" in steps.build(large, SETTINGS).verdict.reason)
    assert compared == [False, False, True, False, False]


def test_a_flood_of_noise_is_rejected_also_when_it_is_put_back(large):
    add(large, newcomers("more", 120))
    good = steps.build(large, SETTINGS)
    assert (good.live, "NDCG@10" in good.verdict.reason) == (True, True)
    noise = add(large, bots(100_000))
    assert "a loss of more than" in steps.build(large, SETTINGS).verdict.reason
    assert Versions(large).live().version == good.version
    Log(large).undo_import(noise)
    add(large, newcomers("later", 1))
    assert steps.build(large, SETTINGS).live
    Log(large).redo_import(noise)
    assert not steps.build(large, SETTINGS).verdict.passed


@pytest.mark.parametrize(("prefix", "passes"), [("", True), ("bot ", False)])
def test_a_new_fashion_passes_unless_only_newcomers_have_it(large, prefix, passes):
    """Those who liked one genre now like a new one, and have a great many more events."""
    random, rows = np.random.default_rng(0), []
    for copy in range(1 if passes else 8):
        for row in data.ratings():
            user, genre = f"{prefix * (copy + 1)}{row['user_id']}", int(row["user_id"][1:]) % 4
            rows += [{**row, "user_id": user}] * (not passes)
            rows += [
                {**row, "user_id": user, "item_id": f"new {genre}-{number}", "rating": 5}
                for number in random.choice(15, 2)
            ]
    add(large, rows)
    verdict = steps.build(large, SETTINGS).verdict
    assert (verdict.passed, "better on the new events" in verdict.reason) == (passes, passes)
