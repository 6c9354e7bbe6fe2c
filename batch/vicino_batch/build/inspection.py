"""A quick check of a written model: it is loaded as a server loads it, and held against its own events.

Each test is one that a sound model passes on any data, however poor, so that a good build is not rejected.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from vicino_batch.tables.registry import tables_for
from vicino_batch.training.run import Training
from vicino_core.catalogue.items import Catalogue
from vicino_core.events.recent import RecentEvents
from vicino_core.models.loading import read_model
from vicino_core.models.model import Model
from vicino_core.numeric.csr import Csr
from vicino_core.settings.declarations import Method
from vicino_engine.event_weights import strengths
from vicino_engine.lists import Lists
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_engine.methods.learned.feature_registry import EVIDENCE_COUNT, FEATURE_COUNT
from vicino_engine.preferences import Profiles, joined_profiles
from vicino_engine.requests import RecommendRequest
from vicino_engine.scorer import Scorer

# Works out a table's part for some items, as a shard does.
TablePart = Callable[[str, np.ndarray], sparse.csr_matrix]

_ITEMS, _OWNERS, _LIST_LENGTH = 100, 300, 10
_LONGEST_PROFILE = 1_000
_LEAST_AGREEMENT = 0.95
_LEAST_HITS, _LEAST_SHARE_OF_HITS = 30, 0.1


def find_defect(folder: Path, training: Training, table_part: TablePart) -> str | None:
    """The first thing that is wrong with the model in `folder`, in words."""
    try:
        model = read_model(folder)
    except ValueError:
        return "its files do not match their checksums"
    return next(_defects(model, training, table_part), None)


def _defects(model: Model, training: Training, table_part: TablePart) -> Iterator[str]:
    """Each thing that is wrong, in words. Arrays are checked first, since compiled code trusts them."""
    if not model.item_ids.equals(training.snapshot.item_ids) or not np.array_equal(
        model.parts["items"]["keys"], training.keys
    ):
        yield "its items are not those of its events"
    if not training.item_count:
        return
    # Items are in order of popularity, so these are of every rank.
    spread = np.geomspace(1, training.item_count, _ITEMS), np.linspace(1, training.item_count, _ITEMS)
    items = np.unique(np.concatenate(spread).astype(np.int64) - 1)
    together = _had_together(training, items)
    notes = model.manifest.notes
    for name in tables_for(training.settings.method):
        table = _matrix_of(model.table(name), training.item_count)
        if table is None:
            yield f"its table {name} is malformed"
            continue
        fresh = table_part(name, items)
        # A shard of `ridge` has the weights that lead to its items, and not those that lead from them.
        if not _agrees(table, fresh, items, by_column=name == "ridge"):
            yield f"its table {name} is not what its events give"
        stored = table[items]
        from_elsewhere = name == "item_knn" and {"given_table", "sampled_one_user_in"} & notes.keys()
        if not from_elsewhere and stored.multiply(together).count_nonzero() < stored.count_nonzero():
            yield f"its table {name} joins items that nobody had together"
        if name in ("walk", "ridge") and not table.nnz and training.interactions.lengths.max(initial=0) > 1:
            yield f"its table {name} is empty"
    if "auto" in model.parts and not _is_sound_ranker(model):
        yield "its ranker's network is broken"
    yield from _list_defects(model, training)


def _matrix_of(table: Csr, item_count: int) -> sparse.csr_matrix | None:
    try:
        matrix = table.to_scipy(copy=True)
        matrix.check_format()
    except ValueError:
        return None
    return matrix if table.row_count == item_count and np.isfinite(matrix.data).all() else None


def _had_together(training: Training, items: np.ndarray) -> sparse.csr_matrix:
    """These items × all items: whether any owner has both."""
    events = training.snapshot
    entries = np.ones(len(events.item_indices), bool), events.item_indices.copy(), events.indptr.copy()
    owned = sparse.csr_matrix(entries, (events.owner_count, training.item_count))
    return owned[:, items].T.tocsr() @ owned


def _agrees(table: sparse.csr_matrix, fresh: sparse.csr_matrix, items: np.ndarray, by_column: bool) -> bool:
    """Whether nearly all the weight of these items is where a second computation puts it."""
    if by_column:
        lengths = np.diff(table.indptr)
        uncut = np.flatnonzero(lengths < lengths.max(initial=1))  # the longest rows may have been cut short
        stored, fresh = table[:, items][uncut], fresh[:, items][uncut]
    else:
        stored, fresh = table[items], fresh[items]
    return bool(abs(stored - fresh).sum() <= (1 - _LEAST_AGREEMENT) * (abs(stored).sum() + abs(fresh).sum()))


def _is_sound_ranker(model: Model) -> bool:
    """Whether the network's numbers are finite, and evidence for an item can only raise its score."""
    part = model.parts["auto"]
    for network in (part["network"], part["network_with_seen"]):
        if network.shape[1:] != (FEATURE_COUNT,):
            return False
        # Row 0 and the odd rows add to the score, and the others subtract.
        adding, subtracting = (
            np.vstack([network[:1], network[1::2]])[:, :EVIDENCE_COUNT],
            network[2::2, :EVIDENCE_COUNT],
        )
        if (adding < 0).any() or (subtracting > 0).any() or not network[:, :EVIDENCE_COUNT].any():
            return False
    return all(np.isfinite(array).all() for array in part.values())


def _list_defects(model: Model, training: Training) -> Iterator[str]:
    """Ask the scorer for the lists of the latest owners, each without the item that they liked last."""
    scorer = Scorer(model, Catalogue(), training.settings)
    recent = MemoryProfiles(training.snapshot).recent()
    scorer.set_recent(recent)
    profiles, wanted = _queries(training, recent)

    def lists_by(method: Method | None) -> Lists:
        return scorer.rank(profiles, [None] * len(wanted), RecommendRequest(n=_LIST_LENGTH, method=method))

    def hits(lists: Lists) -> int:
        return int(
            np.count_nonzero(
                (lists.item_indices >= 0) & (training.keys[lists.item_indices] == wanted[:, None])
            )
        )

    if not len(wanted):
        return
    lists = lists_by(None)
    if not np.isfinite(lists.scores[lists.item_indices >= 0]).all():
        yield "its lists have scores that are not numbers"
    if "auto" in model.parts:
        # The tables have seen the answers, so `walk` finds many. A ranker that reads them finds a fair share.
        own, by_table, by_popularity = hits(lists), hits(lists_by("walk")), hits(lists_by("popular"))
        if by_table >= _LEAST_HITS and own < _LEAST_SHARE_OF_HITS * by_table and own <= by_popularity:
            yield f"its lists find {own} liked items, where its table walk finds {by_table}"


def _queries(training: Training, recent: RecentEvents) -> tuple[Profiles, np.ndarray]:
    """Profiles, and the key of the item that was taken out of each."""
    indptr, records = training.snapshot.profiles
    latest = pc.unique(pa.array(recent.owners)).to_numpy()
    # Undated events are never recent.
    owners = latest if len(latest) else np.arange(0, len(indptr) - 1, 1 + len(indptr) // _OWNERS)
    profiles, wanted = [], []
    for owner in owners[:_OWNERS].tolist():
        own = records[indptr[owner] : indptr[owner + 1]][-_LONGEST_PROFILE:]
        if len(liked := own["key"][strengths(own, training.event_weights) > 0]):
            profiles.append(own[own["key"] != liked[-1]])
            wanted.append(liked[-1])
    return joined_profiles(profiles), np.array(wanted, np.uint64)
