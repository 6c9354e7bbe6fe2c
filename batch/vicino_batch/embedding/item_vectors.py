"""Which items get a vector, from what text, and the table that an import takes them from."""

import numpy as np
import pyarrow as pa

from vicino_batch.embedding.text_model import TextModel
from vicino_core.catalogue.items import Catalogue
from vicino_core.progress import Progress, silent
from vicino_engine.items.content import without_markup

_MOST_CHARACTERS = 8_000


def item_vectors(
    catalogue: Catalogue, model: str, *, again: bool = False, progress: Progress = silent
) -> pa.Table:
    """Rows of `item_id` and `vector` for the items with text and no vector, or `again` for all with text."""
    texts = {
        item_id: ". ".join(filter(None, (item.title, ", ".join(item.tags), item.description)))[
            :_MOST_CHARACTERS
        ]
        for item_id, item in catalogue.items.items()
        if (item.title or item.description) and (again or not item.vector)
    }
    vectors = np.zeros((0, 1), np.float32)
    if texts:
        vectors = TextModel(model).vectors(without_markup([*texts.values()]).to_pylist(), progress)
    column = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
    return pa.table({"item_id": pa.array(texts, pa.string()), "vector": column})
