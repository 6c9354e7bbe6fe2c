"""Bought together: the items that share an order, a session, or else a sitting."""

import numpy as np
from scipy import sparse

from vicino_batch.tables.kernel import top_k_product
from vicino_batch.training.run import Training
from vicino_engine.event_weights import LEAST_LIKED, strengths
from vicino_engine.habits import SITTING

# A large basket says less about each pair. An item that is in few baskets meets others there by chance.
_SIZE_POWER, _PRIOR_BASKETS = -0.5, 3.0
_LEAST_STRONG_SHARE = 0.02


def basket_table(training: Training, rows: np.ndarray | None) -> sparse.csr_matrix:
    """For each item in `rows`, those with the greatest cosine over baskets."""
    baskets = _baskets(training)
    weights = np.diff(baskets.indptr).clip(1) ** _SIZE_POWER
    scale = (baskets.T @ weights + _PRIOR_BASKETS) ** -0.5
    size = training.settings.table_size
    return top_k_product(
        baskets, size, user_weights=weights, source_scale=scale, target_scale=scale, rows=rows
    )


def _baskets(training: Training) -> sparse.csr_matrix:
    """Baskets × items. Ratings make none, and views only in a log that has next to nothing stronger."""
    events = training.evidence
    is_placed = (events.records["timestamp"] > 0) | (events.session_indices >= 0)
    rows = np.flatnonzero(np.isnan(events.records["rating"]) & is_placed)
    values = strengths(events.records.take(rows), training.event_weights)
    is_strong = values >= LEAST_LIKED
    rows = rows[is_strong if is_strong.sum() >= _LEAST_STRONG_SHARE * len(rows) else values > 0]

    owners, sessions = np.searchsorted(events.indptr, rows, "right"), events.session_indices[rows]
    order = np.argsort(owners << 32 | (sessions + 1), kind="stable")
    rows, owners, sessions = rows[order], owners[order], sessions[order]
    is_first = (np.diff(owners, prepend=-1) != 0) | (np.diff(sessions, prepend=-2) != 0)
    is_first |= (sessions < 0) & (np.diff(events.records["timestamp"][rows], prepend=0) > SITTING)
    entries = np.ones(len(rows), bool), (np.cumsum(is_first) - 1, events.item_indices[rows])
    return sparse.csr_matrix(entries, (max(is_first.sum(), 1), training.item_count)).astype(np.float32)
