"""`vicino restore`, `tidy` and `dags`."""

from dataclasses import asdict

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.supervisor.airflow_home import dags_folder
from vicino.terminal import print_json, progress_bar
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.redis_store.connection import REDIS_ERRORS
from vicino_core.settings import Settings


@with_settings()
def restore(settings: Settings, home_path: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """It is safe while Vicino runs. The worker does the same by itself when it finds Redis empty."""
    from vicino_core.redis_store.attachment import check_fitness
    from vicino_core.redis_store.connection import connect
    from vicino_core.redis_store.keys import Keys
    from vicino_streaming.epochs import prepare
    from vicino_streaming.restore import Restorer

    home = Home.open(home_path)
    keys = Keys.of(home, settings)
    try:
        check_fitness(home, settings)
        with connect(home, settings) as client, progress_bar() as progress:
            prepare(client, home, keys)
            count = Restorer(client, home, keys, progress).catch_up(everything=True)
    except REDIS_ERRORS as error:
        raise VicinoError(
            f"Redis cannot be used ({error}). Start `vicino up`, or set VICINO_REDIS_URL."
        ) from None
    if as_json:
        print_json({"events": count})
    else:
        print(f"Merged {count:,} events into Redis.")


@with_settings()
def tidy(settings: Settings, home_path: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """It is safe while Vicino runs, and while it does not. `vicino up` and the DAG run it daily."""
    from vicino.supervisor.standby import open_complete_home, standing_in
    from vicino_batch.tidy import tidy_home

    home = open_complete_home(home_path, settings)
    with standing_in(home, settings):
        report = tidy_home(home, settings)
    if as_json:
        print_json(asdict(report))
    else:
        print(report.sentence())


def dags(home_path: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    if as_json:
        print_json({"path": str(dags_folder())})
    else:
        print(dags_folder())
