"""The scheduler's child process: a sync and a build, or a tidy, at low priority, as the DAGs do."""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.logging_setup import configure_logging
from vicino_core.settings import Settings, load_settings

_NICENESS = 10

logger = logging.getLogger("vicino.scheduler")


def build(home: Home, settings: Settings) -> None:
    from vicino_batch import steps
    from vicino_batch.sync import sync_sources

    for synced in sync_sources(home, settings):
        if synced.summary is None or synced.summary.stored:
            logger.log(logging.ERROR if synced.error else logging.INFO, synced.sentence())
    outcome = steps.build(home, settings, unless_repeated=True)
    if not outcome.verdict.passed:
        logger.error("The build was rejected, and the live model stays. %s", outcome.verdict.reason)
    elif outcome.live:
        logger.info("Model %s is live. %s", outcome.version, outcome.verdict.reason)


def tidy(home: Home, settings: Settings) -> None:
    from vicino_batch.tidy import tidy_home

    logger.info(tidy_home(home, settings).sentence())


def main(job: str, home_path: str) -> None:
    os.nice(_NICENESS)
    # Linux may share the cores out by session first, and this process has a session of its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
    configure_logging()
    try:
        home = Home.open(home_path)
        {"build": build, "tidy": tidy}[job](home, load_settings(home.path))
    except (VicinoError, OSError) as error:
        logger.error("The %s failed: %s", job, error)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
