"""The memory of `vicino build` at each stage, with and without a budget. Linux only.

python -m benchmarks.budget WORK_FOLDER
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa

from benchmarks import shapes
from benchmarks.homes import YEAR
from tests.support.processes import VICINO
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.settings import Settings

STAGES = ("snapshot", "tables and the rest")


def home_of(users: int, work: Path) -> Home:
    home = Home.create(work / f"netflix-{users}")
    if not Log(home).import_ids():
        matrix = shapes.netflix(users).tocoo()
        timestamps = 1_600_000_000 + np.random.default_rng(0).integers(YEAR, size=matrix.nnz)
        columns = {
            "user_id": matrix.row,
            "item_id": matrix.col,
            "rating": matrix.data,
            "timestamp": timestamps,
        }
        import_files(home, [pa.table(columns)], None, ImportOptions(), Settings())
    return home


def peaks_of(home: Home, flags: list[str]) -> dict[str, int]:
    """Resident bytes less mapped files, which the system can drop and read again."""
    command = [*VICINO, "build", "--force", "--home", home.path, *flags]
    build, peaks, stage = (
        psutil.Popen(command, stdout=subprocess.DEVNULL),
        dict.fromkeys(STAGES, 0),
        STAGES[0],
    )
    while build.poll() is None:
        if list(home.builds.glob("[!.]*")):
            stage = STAGES[1]
        with suppress(psutil.NoSuchProcess):
            memory = build.memory_info()
            peaks[stage] = max(peaks[stage], memory.rss - memory.shared)
        time.sleep(0.02)
    if build.returncode:
        sys.exit("The build failed.")
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--users", type=int, default=48_000)
    parser.add_argument("--budgets", nargs="+", default=["none", "0.5"], help="in GB")
    arguments = parser.parse_args()
    home = home_of(arguments.users, arguments.work)
    print(f"{Log(home).imports()[0].events:,} ratings\n")
    print(f"| `memory_gb` | {' | '.join(STAGES)} | time |\n|---|---|---|---|")
    for budget in arguments.budgets:
        began = time.monotonic()
        peaks = peaks_of(home, [] if budget == "none" else ["--memory-gb", budget])
        cells = [
            budget,
            *(f"{peak / 1e9:.2f} GB" for peak in peaks.values()),
            f"{time.monotonic() - began:.0f} s",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
