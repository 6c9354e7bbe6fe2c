"""The `item_knn` table of a snapshot that is larger than memory. The matrix stays in mapped files."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from vicino_batch.scale_out.budget import Budget
from vicino_batch.scale_out.sampling import owners_of, rescale
from vicino_batch.tables.kernel.api import weighing_for, weighted_for
from vicino_batch.tables.kernel.streamed import row_length, spans_of, stream_table
from vicino_batch.training.run import Training
from vicino_core.events.snapshot import Snapshot
from vicino_core.numeric.csr import Csr
from vicino_core.settings import Settings
from vicino_engine.knn.similarity import SimilarityParameters


def write_matrix(whole: Snapshot, sample: Training, folder: Path) -> None:
    """Save owners × items, weighted for the similarity. Each block is read with the scale of the `sample`."""
    folder.mkdir()
    lengths = [np.zeros(1, np.int64)]
    with (folder / "indices").open("wb") as indices, (folder / "values").open("wb") as values:
        for span in spans_of(whole.indptr, Budget(sample.settings.memory_gb).events_per_block):
            block = Training(owners_of(whole, np.arange(*span)), sample.settings)
            rescale(block, sample.scale)
            block.keys, block.rated = sample.keys, sample.rated
            matrix = block.owner_items().sorted_indices()
            lengths.append(np.diff(matrix.indptr))
            matrix.indices.astype(np.int32, copy=False).tofile(indices)
            matrix.data.astype(np.float32, copy=False).tofile(values)
    np.save(folder / "indptr.npy", np.cumsum(np.concatenate(lengths)))
    in_place = _mapped(folder / "values", np.float32, "r+")
    _, roots = weighted_for(sample.settings.knn, _read_matrix(folder, sample.item_count), in_place)
    np.save(folder / "roots.npy", roots)


def rows_per_pass(item_count: int, settings: Settings) -> int:
    return Budget(settings.memory_gb).rows_per_pass(
        4 * row_length(item_count, SimilarityParameters.of(settings.knn))
    )


def streamed_item_knn(folder: Path, training: Training, rows: np.ndarray | None) -> sparse.csr_matrix:
    """The `item_knn` rows of these items, from the saved matrix, within the budget."""
    matrix, settings = _read_matrix(folder, training.item_count), training.settings
    return stream_table(
        matrix,
        np.load(folder / "roots.npy"),
        weighing_for(settings.knn, matrix),
        settings.table_size,
        np.arange(training.item_count) if rows is None else rows,
        rows_per_pass=rows_per_pass(training.item_count, settings),
        ratings_per_block=Budget(settings.memory_gb).ratings_per_block,
        progress=partial(training.progress, "Similar items"),
    )


def _read_matrix(folder: Path, item_count: int) -> Csr:
    indices, values = _mapped(folder / "indices", np.int32, "r"), _mapped(folder / "values", np.float32, "r")
    return Csr.of(np.load(folder / "indptr.npy"), indices, values, item_count)


def _mapped(path: Path, dtype: type, mode: Literal["r", "r+"]) -> np.ndarray:
    # An empty file cannot be mapped.
    return np.asarray(np.memmap(path, dtype, mode)) if path.stat().st_size else np.empty(0, dtype)
