"""A predictor as files that anyone can read."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vicino_engine.predictors.blend import TREES
from vicino_engine.predictors.registry import predictor_class

_PARAMETERS = pa.schema(
    {"name": pa.string(), "shape": pa.list_(pa.int64()), "values": pa.list_(pa.float64())}
)


def write_predictor(name: str, arrays: Mapping[str, np.ndarray], item_ids: pa.Array, folder: Path) -> None:
    """Write a predictor's parameters. items.parquet has a row per item, and a last one for unmet items."""
    folder.mkdir()
    by_item, parameters = {"item_id": pa.concat_arrays([item_ids, pa.nulls(1, item_ids.type)])}, []
    for key, array in predictor_class(name).readable(arrays).items():
        flat = array.ravel()
        if key == TREES:
            (folder / "trees.txt").write_bytes(flat.tobytes())
        elif key.rpartition(".")[2].startswith("item_"):
            by_item[key] = (
                flat if array.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, array.shape[1])
            )
        else:
            parameters.append({"name": key, "shape": array.shape, "values": flat.astype(np.float64)})
    pq.write_table(pa.table(by_item), folder / "items.parquet")
    pq.write_table(pa.Table.from_pylist(parameters, _PARAMETERS), folder / "parameters.parquet")
