"""The long fault suite, and the soak. Both fail at the first difference from what was acknowledged.

python -m benchmarks.faults kills [--kills 200] [--events 1000000] [--seed 0] [--hosted]
python -m benchmarks.faults soak [--rounds 10] [--events 1000000]
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.faults.rig import Rig, patiently, running_rig
from tests.faults.scenarios import HOSTED_SCENARIOS, SCENARIOS, SLOW_SCENARIOS, crash_once

# The supervisor holds back a child that keeps dying young, and then nothing would be under load.
_LEAST_LIFE_SECONDS = {"redis": 10.5, "worker": 10.5, "serve": 20}
_COMMANDS = {"worker": 4, "import": 8, "build": 1, "tidy": 1}


def run_kills(folder: Path, kills: int, events: int, seed: int, hosted: bool) -> None:
    started, scenarios = time.monotonic(), HOSTED_SCENARIOS * 3 if hosted else SCENARIOS + SLOW_SCENARIOS
    with running_rig(folder, seed, users=5_000, items=2_000, hosted=hosted) as rig:
        waiting = rig.random.sample(scenarios, len(scenarios))
        # A hosted Redis dies only in its failovers.
        born = {name: time.monotonic() for name in _LEAST_LIFE_SECONDS if not hosted or name != "redis"}
        while (done := rig.kills.total()) < kills or waiting:
            rig.traffic.wanted_events = min(events, events * (done + 5) // kills)
            ripe = [name for name in born if time.monotonic() - born[name] > _LEAST_LIFE_SECONDS[name]]
            if done >= kills * (1 - len(waiting) / len(scenarios)) and waiting:
                fault = waiting.pop()
                fault(rig)
                seconds = time.monotonic() - started
                print(f"{seconds:4.0f} s, {rig.ledger.events:9,} events: {fault.__name__}", flush=True)
            elif ripe:
                name = rig.random.choice(ripe)
                rig.kill(name)
                born[name] = time.monotonic()
            else:
                crash_once(rig, *rig.random.choices(list(_COMMANDS), list(_COMMANDS.values())))
            assert rig.traffic.violations == []
        rig.traffic.wanted_events = events
        patiently(lambda: rig.ledger.events >= events)
        rig.verify_files()
        print(*(f"{count:4} kills of {name}" for name, count in sorted(rig.kills.items())), sep="\n")
        ledger = rig.ledger
        print(f"{rig.kills.total()} kills, {ledger.events:,} events, {len(ledger.erased_at)} users erased,")
        print(
            f"{rig.traffic.reads:,} reads, {time.monotonic() - started:.0f} s. Nothing lost, doubled or back."
        )


def run_soak(folder: Path, rounds: int, events: int, seed: int) -> None:
    """The same users rate the same items again and again, with a build and a tidy in each round."""
    print("| events | API | worker | Redis | Redis's files | models | log | (MiB)")
    with running_rig(folder, seed, users=300, items=200) as rig:
        for number in range(1, rounds + 1):
            rig.traffic.wanted_events = events * number // rounds
            patiently(lambda: rig.ledger.events >= rig.traffic.wanted_events)
            rig.run("build", "--force")
            rig.run("tidy")
            rig.verify()
            sizes = " | ".join(f"{size / 2**20:.1f}" for size in _sizes(rig))
            print(f"| {rig.ledger.events:,} | {sizes} |", flush=True)


def _sizes(rig: Rig) -> list[int]:
    with rig.traffic.paused():
        rig.settle()
        tiers = [[p, *p.children(recursive=True)] for p in map(rig.process, ("serve", "worker"))]
        memory = [sum(process.memory_info().rss for process in tier) for tier in tiers]
        folders = [(rig.home.path / name).rglob("*") for name in ("redis", "models", "log")]
        disk = [sum(path.stat().st_size for path in paths if path.is_file()) for paths in folders]
        return [*memory, rig.redis("INFO", "memory")["used_memory"], *disk]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", choices=["kills", "soak"])
    for name, default in {"kills": 200, "rounds": 10, "events": 1_000_000, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--hosted", action="store_true", help="a primary and a replica behind one address")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="vicino-") as folder:
        if options.run == "kills":
            run_kills(Path(folder), options.kills, options.events, options.seed, options.hosted)
        else:
            run_soak(Path(folder), options.rounds, options.events, options.seed)


if __name__ == "__main__":
    main()
