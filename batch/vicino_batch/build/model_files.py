"""Writes a model's folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from vicino_batch.build.predictor_files import write_predictor
from vicino_core.models.loading import checksum_of, write_manifest
from vicino_core.models.model import TABLE_PREFIX, Model
from vicino_core.numeric.csr import Csr
from vicino_core.numeric.threads import even_spans

_ROWS_PER_GROUP = 2**23


def write_model(model: Model, folder: Path) -> None:
    """Write every part of a model, training those that are still missing, and then its manifest."""
    (folder / "arrays").mkdir(parents=True)
    (folder / "tables").mkdir()
    pq.write_table(pa.table({"item_id": model.item_ids}), folder / "items.parquet")
    pq.write_table(pa.table({"user_id": model.user_ids}), folder / "users.parquet")
    for part, arrays in model.parts.items():
        for name, array in arrays.items():
            np.save(folder / "arrays" / f"{part}.{name}.npy", array, allow_pickle=False)
        if (name := part.removeprefix(TABLE_PREFIX)) != part:
            _write_table(model.table(name), model.item_ids, folder / "tables" / f"{name}.parquet")
    if "predictor" in model.parts:
        predictor = model.manifest.notes["predictor"]["name"]
        write_predictor(predictor, model.parts["predictor"], model.item_ids, folder / "predictor")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    checksums = {str(path.relative_to(folder)): checksum_of(path) for path in files}
    write_manifest(model.manifest.model_copy(update={"checksums": checksums}), folder)


def _write_table(table: Csr, item_ids: pa.Array, path: Path) -> None:
    """Write a table as Parquet.

    Ids go in as a dictionary, once per row group, and readers get plain strings.
    """
    coded = pa.dictionary(pa.int32(), item_ids.type)
    schema, lengths = (
        pa.schema({"item_id": coded, "neighbor_id": coded, "weight": pa.float32()}),
        np.diff(table.indptr),
    )
    options = {
        "use_dictionary": schema.names[:2],
        "dictionary_pagesize_limit": 2**31 - 1,
        "write_statistics": False,
    }
    with pq.ParquetWriter(path, schema, store_schema=False, **options) as writer:
        for first, last in even_spans(lengths, 1 + len(table.values) // _ROWS_PER_GROUP):
            span = slice(table.indptr[first], table.indptr[last])
            sources = np.repeat(np.arange(last - first, dtype=np.int32), lengths[first:last])
            columns = [
                pa.DictionaryArray.from_arrays(sources, pa.concat_arrays([item_ids[first:last]])),
                pa.DictionaryArray.from_arrays(table.indices[span].view(np.int32), item_ids),
                table.values[span],
            ]
            writer.write_table(pa.table(columns, schema=schema), row_group_size=max(1, len(sources)))
