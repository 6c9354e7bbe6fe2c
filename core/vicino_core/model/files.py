"""A model's folder: Parquet that anyone can read, and arrays that server processes share by mapping."""

import hashlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from vicino_core.arrays import frozen
from vicino_core.durable import read_json, write_json
from vicino_core.errors import VicinoError
from vicino_core.model.model import TABLE_PREFIX, Manifest, Model, Table
from vicino_core.predictors.parquet import write_predictor

MODEL_FORMAT = 1
_MANIFEST = "manifest.json"


def write_model(model: Model, folder: Path) -> None:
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
    checksums = {str(path.relative_to(folder)): _checksum(path) for path in files}
    write_manifest(model.manifest.model_copy(update={"checksums": checksums}), folder)


def _write_table(table: Table, item_ids: pa.Array, path: Path, block: int = 2**14) -> None:
    schema = pa.schema({"item_id": pa.string(), "neighbor_id": pa.string(), "weight": pa.float32()})
    with pq.ParquetWriter(path, schema) as writer:
        for first in range(0, len(item_ids), block):
            bounds = table.indptr[first : first + block + 1]
            sources = np.repeat(np.arange(first, first + len(bounds) - 1), np.diff(bounds))
            span = slice(bounds[0], bounds[-1])
            columns = [item_ids.take(sources), item_ids.take(table.item_indices[span]), table.values[span]]
            writer.write_table(pa.table(columns, schema=schema))


def write_manifest(manifest: Manifest, folder: Path) -> None:
    write_json(folder / _MANIFEST, manifest.model_dump(mode="json"), MODEL_FORMAT)


def read_manifest(folder: Path) -> Manifest:
    return Manifest.model_validate(read_json(folder / _MANIFEST, MODEL_FORMAT))


def read_ids(folder: Path, name: str) -> pa.Array:
    return pq.ParquetFile(folder / f"{name}.parquet").read().column(0).combine_chunks()


def read_model(folder: Path) -> Model:
    """Map a model into memory. Compiled code trusts its indices, so every byte is checked first."""
    manifest = read_manifest(folder)
    try:
        model = _map_model(folder, manifest)
    except (VicinoError, OSError):
        if read_manifest(folder).checksums == manifest.checksums:
            raise
        return read_model(folder)
    # If a tidy has swapped the folder meanwhile, the arrays may be a mix of old and new.
    return model if read_manifest(folder).checksums == manifest.checksums else read_model(folder)


def _map_model(folder: Path, manifest: Manifest) -> Model:
    parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for name, checksum in manifest.checksums.items():
        path = folder / name
        if path.parent.name in ("tables", "predictor"):
            continue
        if not path.exists() or _checksum(path) != checksum:
            raise VicinoError(f"The model file {path} is damaged or missing. Run `vicino build`.")
        if path.suffix == ".npy":
            part, array = path.stem.split(".", 1)
            parts[part][array] = frozen(np.load(path, mmap_mode="r"))
    return Model(manifest, read_ids(folder, "items"), read_ids(folder, "users"), dict(parts))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
