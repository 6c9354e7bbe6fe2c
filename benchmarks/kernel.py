"""Exact top-100 cosine: Vicino beside similaripy, implicit and sparse_dot_topn.

Each library runs in a process of its own, on all cores, from the orientation of the matrix that it wants.
Memory is read from /proc, so this needs Linux.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

K = 100
# A run that takes less than this is repeated, up to five times in all, and the best time counts.
SECONDS_OF_REPEATS = 6
SPEED_TARGETS = {"films": 3, "shop": 2, "gowalla": 2}


def run_vicino(user_items: sparse.csr_matrix, threads: int) -> sparse.csr_matrix:
    from vicino_batch.tables.kernel import neighbors

    return neighbors(user_items, K, "cosine", threads)


# In the peers' tables the item itself takes a place, hence K + 1.
def run_similaripy(item_users: sparse.csr_matrix, threads: int) -> sparse.csr_matrix:
    import similaripy

    return similaripy.cosine(item_users, k=K + 1, verbose=False, format_output="csr", num_threads=threads)


def run_implicit(user_items: sparse.csr_matrix, threads: int) -> sparse.csr_matrix:
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=K + 1, num_threads=threads)
    model.fit(user_items, show_progress=False)
    return model.similarity


def run_sparse_dot_topn(item_users: sparse.csr_matrix, threads: int) -> sparse.csr_matrix:
    from sparse_dot_topn import sp_matmul_topn

    norms = np.sqrt(np.asarray(item_users.power(2).sum(axis=1)).ravel())
    unit = item_users.copy()
    unit.data /= np.repeat(np.maximum(norms, 1e-30), np.diff(unit.indptr))
    return sp_matmul_topn(unit, unit.T.tocsr(), top_n=K + 1, n_threads=threads)


LIBRARIES = {
    "vicino": (run_vicino, "user_items"),
    "similaripy": (run_similaripy, "item_users"),
    "implicit": (run_implicit, "user_items"),
    "sparse_dot_topn": (run_sparse_dot_topn, "item_users"),
}


class Run(NamedTuple):
    seconds: float
    added_megabytes: float  # the peak, less what the loaded library and the input took before
    peak_megabytes: float
    weights: np.ndarray


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(library: str, folder: Path, threads: int) -> Run:
    warnings.simplefilter("ignore")
    run, orientation = LIBRARIES[library]
    matrix = sparse.load_npz(folder / f"{orientation}.npz")
    run(sparse.csr_matrix(np.ones((200, 200), np.float32)), threads)  # loads the library
    before = megabytes("VmRSS")
    times: list[float] = []
    while len(times) < 5 and sum(times) < SECONDS_OF_REPEATS:
        table = None
        start = time.perf_counter()
        table = run(matrix, threads)
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak = megabytes("VmHWM")
    return Run(min(times), peak - before, peak, best_weights(table))


def best_weights(table: sparse.csr_matrix) -> np.ndarray:
    """Each row's K greatest weights. Indices cannot be compared: libraries break ties differently."""
    table = sparse.csr_matrix(table)
    rows = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
    weights = np.zeros((table.shape[0], K + 1), np.float32)
    others = np.where(table.indices == rows, 0, np.nan_to_num(table.data))
    weights[rows, np.arange(table.nnz) - table.indptr[rows]] = others
    return np.sort(weights, axis=1)[:, 1:]


def compare(name: str, matrix: sparse.csr_matrix, threads: int) -> None:
    run_vicino(matrix, threads)  # fills Numba's cache
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(Path(folder, "user_items.npz"), matrix, compressed=False)
        sparse.save_npz(Path(folder, "item_users.npz"), matrix.T.tocsr(), compressed=False)
        for library in LIBRARIES:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                runs[library] = process.submit(measure, library, Path(folder), threads).result()
    ours = runs["vicino"]
    print(f"  {'':16} {'seconds':>8} {'added MB':>9} {'peak MB':>8} {'largest difference':>19}")
    for library, run in runs.items():
        difference = np.abs(run.weights - ours.weights).max()
        print(
            f"  {library:16} {run.seconds:8.3f} {run.added_megabytes:9.0f} {run.peak_megabytes:8.0f} "
            f"{difference:19.1e}"
        )
    ratio = min(run.seconds for run in runs.values() if run is not ours) / ours.seconds
    target = f" (target {SPEED_TARGETS[name]}×)" if name in SPEED_TARGETS else ""
    print(f"  {ratio:.1f}× the fastest peer{target}", flush=True)


def main() -> None:
    # Imported here, so that the peers' processes hold neither Numba nor pandas.
    from benchmarks import shapes
    from vicino_core.numeric.threads import core_count

    names = [*shapes.GENERATED, *shapes.REAL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the real sets")
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--threads", type=int, default=core_count())
    arguments = parser.parse_args()
    for name in arguments.sets:
        matrix = shapes.load(name, arguments.data)
        print(f"{name}: {shapes.describe(matrix)}")
        compare(name, matrix, arguments.threads)


if __name__ == "__main__":
    main()
