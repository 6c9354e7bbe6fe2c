"""`vicino import` against DuckDB's own CSV-to-Parquet copy, each as a whole process.

python -m benchmarks.importing DIR [--shape films|shop] [--rows 20000000 ...] [--runs 3]

The seeded CSV files are written to DIR once, and used again.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Users and items. In `films` a user's rows are together, as in MovieLens; `shop` is in order of time.
SHAPES = {"films": (138_000, 27_000), "shop": (1_000_000, 300_000)}
COPY = "import duckdb, sys; duckdb.execute(f\"COPY (FROM read_csv('{sys.argv[1]}')) TO '{sys.argv[2]}'\")"


def generate(path: Path, shape: str, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    users, items = SHAPES[shape]
    random = np.random.default_rng(0)
    popularity = np.cumsum(random.permutation((np.arange(items) + 50.0) ** -0.85))
    with path.with_suffix(".part").open("wb") as file:
        file.write(b"userId,itemId,rating,timestamp\n")
        for start in range(0, rows, 10**6):
            positions = np.arange(start, min(start + 10**6, rows))
            count, films = len(positions), shape == "films"
            columns = [
                positions * users // rows if films else random.integers(0, users, count),
                np.searchsorted(popularity, random.random(count) * popularity[-1]),
                random.integers(1, 11, count) / 2,
                10**9 + (random.integers(0, 5 * 10**8, count) if films else positions),
            ]
            pa.csv.write_csv(pa.table(columns, list("abcd")), file, pa.csv.WriteOptions(include_header=False))
    path.with_suffix(".part").rename(path)


def measure(folder: Path, *arguments: object) -> tuple[float, float]:
    """Seconds, and peak resident memory in MB."""
    # Both sides start from compiled bytecode, as after `pip install`, whatever this environment has.
    variables = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=variables
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(path: Path, runs: int) -> str:
    ours, theirs = [], []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            theirs.append(measure(path.parent, "-c", COPY, path, f"{scratch}/copy.parquet"))
            ours.append(measure(path.parent, "-m", "vicino", "import", path, "--home", f"{scratch}/home"))
    seconds = [statistics.median(run[0] for run in side) for side in (ours, theirs)]
    memory = [max(run[1] for run in side) for side in (ours, theirs)]
    return (
        f"{seconds[0]:.1f} s | {seconds[1]:.1f} s | {seconds[0] / seconds[1]:.2f} | "
        f"{memory[0]:,.0f} MB | {memory[1]:,.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shape", choices=SHAPES, nargs="+", default=list(SHAPES))
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000_000])
    parser.add_argument("--runs", type=int, default=3, help="0 only writes the files")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warm_up = arguments.folder / "warm-up.csv"
    warm_up.write_text("userId,itemId,rating,timestamp\n1,2,3,1000000000\n")
    compare(warm_up, 1)
    print(
        "| shape | rows | Vicino | DuckDB | ratio | Vicino's memory | DuckDB's memory |\n" + "|---" * 7 + "|"
    )
    for shape in arguments.shape:
        for rows in arguments.rows:
            path = arguments.folder / f"{shape}-{rows}.csv"
            if not path.exists():
                # In a process of its own, since a child starts from its parent's peak memory.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(generate, path, shape, rows).result()
            if arguments.runs:
                print(f"| {shape} | {rows:,} | {compare(path, arguments.runs)} |", flush=True)


if __name__ == "__main__":
    main()
