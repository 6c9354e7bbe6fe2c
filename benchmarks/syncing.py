"""What a nightly sync and a query cost, each as a whole process.

python -m benchmarks.syncing DIR [--rows 20000000] [--items 1000000] [--query-rows 5000000] [--runs 3]

It starts PostgreSQL and MySQL from conda-forge, as the tests do.
"""

import argparse
import shutil
import sqlite3
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.importing import SHAPES, generate, measure
from tests.support.databases import running_mysql, running_postgres

QUERY = "select * from ratings"
# Each driver's own read, which keeps nothing.
DRIVERS = {
    "PostgreSQL": "import adbc_driver_postgresql.dbapi as d; c = d.connect(url).cursor(); c.execute(sql); "
    "rows = c.fetch_record_batch()",
    "MySQL": "import connectorx; rows = connectorx.read_sql(url, sql, return_type='arrow_stream')",
    "SQLite": "import adbc_driver_sqlite.dbapi as d; c = d.connect(url).cursor(); c.execute(sql); "
    "rows = c.fetch_record_batch()",
}
READ = "import sys; _, url, sql = sys.argv; {}; sum(map(len, rows))"
COLUMNS = "n % 138000 user_id, n * 7919 % 27000 item_id, n % 5 + 1 rating, 1000000000 + n created_at"


def night_before(path: Path, rows: int) -> Path:
    """The file without every hundredth row, and with one in a thousand that is cancelled since."""
    earlier = path.with_name(f"before-{path.name}")
    if not earlier.exists():
        with path.open() as source, earlier.open("w") as target:
            target.write(next(source))
            for start in range(0, rows, 100):
                target.writelines(islice(islice(source, 100), 1, None))
                target.write(f"{start % 100_000},{start % 20_011},1,{10**9 + start}\n" * (start % 1_000 == 0))
    return earlier


def catalogues(folder: Path, count: int) -> Iterator[Path]:
    """Two nights of a catalogue, in which one price in a hundred changes."""
    for night in range(2):
        with (path := folder / f"items-{count}-{night}.csv").open("w") as file:
            file.write("id,title,category,brand,price,in_stock\n")
            file.writelines(
                f"{n},Product {n},c{n % 60},b{n % 900},{n % 200 + night * (n % 100 == 0)}.90,true\n"
                for n in range(count)
            )
        yield path


def compare_nights(folder: Path, first: list[object], second: list[object], runs: int) -> str:
    """A plain import of the second night, against its sync into a home that has the first."""
    command = "-m", "vicino", "import", "--home", (home := folder / "home")
    pairs = []
    for _ in range(runs):
        plain = measure(folder, *command, *second)
        shutil.rmtree(home)
        measure(folder, *command, *first, "--replace")
        pairs.append((measure(folder, *command, *second, "--replace"), plain))
        shutil.rmtree(home)
    return _row(pairs)


def compare_query(folder: Path, driver: str, url: str, runs: int) -> str:
    pairs = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=folder) as home:
            ours = measure(folder, "-m", "vicino", "import", url, "--query", QUERY, "--home", home)
        pairs.append((ours, measure(folder, "-c", READ.format(DRIVERS[driver]), url, QUERY)))
    return f"| {driver} | {_row(pairs)} |"


def _row(pairs: list[tuple[tuple[float, float], tuple[float, float]]]) -> str:
    ours, other = (statistics.median(run[0] for run in side) for side in zip(*pairs, strict=True))
    return f"{ours:.1f} s | {other:.1f} s | {ours / other:.2f} | {max(run[1] for run, _ in pairs):,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--query-rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    folder, rows, runs = arguments.folder, arguments.rows, arguments.runs
    folder.mkdir(parents=True, exist_ok=True)

    print("| source | rows | sync | first import | ratio | memory |\n" + "|---" * 6 + "|")
    for shape in SHAPES if rows else ():
        if not (path := folder / f"{shape}-{rows}.csv").exists():
            with ProcessPoolExecutor(1) as pool:
                pool.submit(generate, path, shape, rows).result()
        print(f"| {shape} | {rows:,} | {compare_nights(folder, [night_before(path, rows)], [path], runs)} |")
    if arguments.items:
        nights: list[list[object]] = [["--items", path] for path in catalogues(folder, arguments.items)]
        print(f"| catalogue | {arguments.items:,} | {compare_nights(folder, *nights, runs)} |", flush=True)
    if not (count := arguments.query_rows):
        return

    print("\n| database | import | the driver's read | ratio | memory |\n" + "|---" * 5 + "|")
    numbers = f"with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < {count})"
    with running_postgres() as postgres:
        postgres.run(
            f"create table ratings as select {COLUMNS} from generate_series(1::bigint, {count}) n; vacuum"
        )
        print(compare_query(folder, "PostgreSQL", postgres.url, runs), flush=True)
    create = f"create table ratings as {numbers} select {COLUMNS} from numbers;"
    with running_mysql([f"set cte_max_recursion_depth = {count};", create]) as url:
        print(compare_query(folder, "MySQL", url, runs), flush=True)
    (folder / "shop.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        connection.executescript(create)
    print(compare_query(folder, "SQLite", str(folder / "shop.db"), runs))


if __name__ == "__main__":
    main()
