"""Reads and checks a model's folder: Parquet that anyone can read, and arrays that servers map."""

import hashlib
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from vicino_core.errors import VicinoError
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.models.model import Manifest, Model
from vicino_core.numeric.arrays import read_only

MODEL_FORMAT = 1
_MANIFEST = "manifest.json"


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
    except VicinoError, OSError:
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
        if not path.exists() or checksum_of(path) != checksum:
            raise VicinoError(f"The model file {path} is damaged or missing. Run `vicino build`.")
        if path.suffix == ".npy":
            part, array = path.stem.split(".", 1)
            parts[part][array] = read_only(np.load(path, mmap_mode="r"))
    return Model(manifest, read_ids(folder, "items"), read_ids(folder, "users"), dict(parts))


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def is_whole(folder: Path) -> bool:
    """Whether a stored version can be served.

    The checksums are worked out again only when a file has changed.
    """
    try:
        found = [path.stat() for path in sorted(folder.rglob("*"))]
        return _loads(folder, tuple((stat.st_size, stat.st_ctime_ns) for stat in found))
    except OSError:
        return False


@lru_cache(maxsize=16)
def _loads(folder: Path, _signature: object) -> bool:
    try:
        read_model(folder)
    except ValueError:
        return False
    return True
