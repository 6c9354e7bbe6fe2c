"""`vicino experiments`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, JsonOption, with_settings
from vicino.supervisor.standby import open_complete_home
from vicino.terminal import print_json, print_table
from vicino_core.errors import VicinoError
from vicino_core.settings import Settings
from vicino_ops.experiments.analysis import experiment_results
from vicino_ops.experiments.result_types import ExperimentResult, Interval


@with_settings()
def experiments(
    settings: Settings,
    name: Annotated[str | None, typer.Argument(help="By default, all that have run.")] = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Each variant's users, conversion and lift over the control, with 95% intervals by user."""
    results = experiment_results(open_complete_home(home_path, settings), settings, name)
    if name is not None and not results:
        raise VicinoError(f"There is no experiment called {name!r}.")
    if as_json:
        print_json({"experiments": results})
    elif not results:
        print("There is no experiment yet. Declare one under [experiment] in vicino.toml, or in a placement.")
    else:
        for result in results:
            _print_result(result)


def _print_result(result: ExperimentResult) -> None:
    moments = [datetime.fromtimestamp(moment, UTC) for moment in (result["first"], result["last"]) if moment]
    period = ", {:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M} UTC".format(*moments) if moments else ""
    print_table(
        ["variant", "users", "lists", "conversion", "lift", "outcome"],
        (
            [
                variant["name"],
                f"{variant['users']:,}",
                f"{variant['lists']:,}",
                _with_interval(variant["conversion"], ".1%"),
                _with_interval(variant["lift"], "+.1%"),
                variant["outcome"],
            ]
            for variant in result["variants"]
        ),
        result["name"] + "".join(f", in {name}" for name in result["placements"]) + period,
    )
    print(f"\n{result['summary']}\n{result['crediting']}\n")


def _with_interval(estimate: Interval | None, form: str) -> str | None:
    if estimate is None:
        return None
    return f"{estimate['value']:{form}} ({estimate['low']:{form}} to {estimate['high']:{form}})"
