"""Checks on what callers pass. Compiled code trusts its indices, so nothing gets there unchecked."""

from numbers import Integral
from typing import Any

import numpy as np
from pydantic import ValidationError
from scipy import sparse

from vicino_core.errors import FieldError
from vicino_core.numeric.csr import Csr
from vicino_core.settings.knn import KnnSettings

# Squares are summed in single precision, which ends at 3e38.
LARGEST_VALUE = 1e12
_LONGEST_SIDE = 2**31 - 1


def checked_matrix(name: str, matrix: Any) -> Csr:
    """A SciPy matrix as a `Csr`, copied only where it must be. Repeated entries add up, as in SciPy."""
    if not sparse.issparse(matrix) or matrix.ndim != 2:
        raise FieldError(
            name, f"expected a SciPy sparse matrix of users × items, got {type(matrix).__name__}"
        )
    if matrix.dtype.kind not in "biuf":
        raise FieldError(name, f"expected real numbers, got {matrix.dtype}")
    if max(matrix.shape) > _LONGEST_SIDE:
        raise FieldError(name, f"at most {_LONGEST_SIDE:,} users and items are supported")
    try:
        if matrix.format == "coo":
            matrix = sparse.coo_matrix((_addable(matrix.data), matrix.coords), matrix.shape)
        csr = sparse.csr_matrix(matrix)
        csr.check_format(full_check=True)
    except ValueError as error:
        raise FieldError(name, f"not a valid sparse matrix: {error}") from error
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.data = _addable(csr.data)
        csr.sum_duplicates()
    low, high = float(csr.data.min(initial=0)), float(csr.data.max(initial=0))
    if not np.isfinite([low, high]).all():
        raise FieldError(name, "holds NaN or infinity; leave a missing rating out instead")
    if max(-low, high) > LARGEST_VALUE:
        raise FieldError(name, f"holds a value beyond ±{LARGEST_VALUE:g}")
    return Csr.from_scipy(csr)


def _addable(values: np.ndarray) -> np.ndarray:
    """Integers as floats, since small ones would overflow where a cell repeats."""
    return values.astype(np.float64) if values.dtype.kind in "iu" else values


def checked_count(name: str, count: Any) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise FieldError(name, f"expected a whole number of at least 1, got {count!r}")
    return int(count)


def checked_rows(rows: Any, item_count: int) -> np.ndarray:
    if rows is None:
        return np.arange(item_count)
    indices = np.asarray(rows)
    if indices.ndim != 1 or (len(indices) and indices.dtype.kind not in "iu"):
        raise FieldError("rows", "expected a list of item indices")
    if ((indices < 0) | (indices >= item_count)).any():
        raise FieldError("rows", f"an item index is outside 0 to {item_count - 1}")
    return np.unique(indices).astype(np.int64)


def checked_factors(name: str, factors: Any, count: int) -> np.ndarray:
    if factors is None:
        return np.ones(count)
    array = np.asarray(factors, np.float64)
    if array.shape != (count,):
        raise FieldError(name, f"expected {count} numbers, got the shape {array.shape}")
    if not np.isfinite(array).all():
        raise FieldError(name, "holds NaN or infinity")
    return array


def checked_settings(**given: Any) -> KnnSettings:
    try:
        return KnnSettings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise FieldError(str(first["loc"][0]), f"{first['msg']}, got {first['input']!r}") from None
