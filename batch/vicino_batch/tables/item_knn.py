"""Each item's most similar items, by the `knn.*` settings."""

from functools import partial

import numpy as np
from scipy import sparse

from vicino_batch.tables.kernel import neighbors
from vicino_batch.training.run import Training


def item_knn_table(training: Training, rows: np.ndarray | None) -> sparse.csr_matrix:
    knn = training.settings.knn
    return neighbors(
        training.owner_items(),
        k=training.settings.table_size,
        rows=rows,
        progress=partial(training.progress, "Similar items"),
        **knn.model_dump(exclude={"k", "normalize"}),
    )
