"""`vicino evaluate`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from vicino.cli.flags import (
    DEFAULT_HOME,
    RATING_SETTINGS,
    HomeOption,
    JsonOption,
    with_options,
    with_settings,
)
from vicino.supervisor.standby import open_complete_home
from vicino.terminal import print_json, print_table, progress_bar, say
from vicino_batch.evaluation.compare import EvaluationProtocol, compare
from vicino_batch.evaluation.report import render_report
from vicino_batch.importing import ImportOptions, read_tables
from vicino_batch.user_files.urls import Url, scheme_of
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.numeric.compile_message import announce_compilation
from vicino_core.redis_store.acknowledged import read_catalogue_state, read_events, read_placements
from vicino_core.settings import Settings

_COLUMNS = {
    "ranking": (
        "ndcg",
        "recall",
        "precision",
        "coverage",
        "diversity",
        "novelty",
        "serendipity",
        "long_tail",
    ),
    "rating": ("rmse", "mae", "fallbacks"),
}
Names = list[str] | None


@with_options("protocol", EvaluationProtocol, "The split")
@with_options("options", ImportOptions, "Reading files")
@with_settings("knn", "table_size", "clip", *RATING_SETTINGS)
def evaluate(
    settings: Settings,
    options: ImportOptions,
    protocol: EvaluationProtocol,
    files: Annotated[
        Names, typer.Argument(help="By default, the home's events.", metavar="[FILE]...")
    ] = None,
    items: Annotated[
        str | None, typer.Option(help="A catalogue with titles and tags.", metavar="FILE")
    ] = None,
    test: Annotated[str | None, typer.Option(help="Test on this file.", metavar="FILE")] = None,
    method: Annotated[Names, typer.Option(help="A method to compare. Repeat it, or use commas.")] = None,
    predictor: Annotated[Names, typer.Option(help="A predictor to compare, likewise.")] = None,
    placement: Annotated[
        Names,
        typer.Option(help="A stored placement to compare with the plain list. Repeat it, or use commas."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Also write one HTML page with charts.", metavar="FILE.html")
    ] = None,
    home_path: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    if report is not None:
        _check_report_path(report)
    if files:
        events, item_table = read_tables(files, items, options, settings)
        catalogue = Catalogue(item_table)
        if placement:
            catalogue.placements = read_placements(open_complete_home(home_path, settings), settings)
    else:
        home = open_complete_home(home_path, settings)
        events, catalogue = read_events(home, settings), read_catalogue_state(home, settings).catalogue
    test_table = None if test is None else read_tables(test, None, options.without_queries(), settings)[0]
    methods, predictors = (names and ",".join(names).split(",") for names in (method, predictor))
    placements = ",".join(placement).split(",") if placement else []
    contestants: list[Any] | None = methods
    if placements:
        contestants = [
            *(methods or [settings.method]),
            *({"name": _label(p), "placement": p} for p in placements),
        ]
    with progress_bar() as progress, announce_compilation(say):
        table = compare(events, catalogue, settings, protocol, contestants, predictors, test_table, progress)
    if as_json:
        print_json({"results": table.to_pylist()})
    else:
        _print_results(table.to_pylist(), protocol.n)
        _print_costs(table.to_pylist(), (methods or [settings.method])[0], placements)
    if report is not None:
        sources = [Path(str(Url(name)) if scheme_of(name) else name).name for name in files or ()]
        report.write_text(render_report(table, events, protocol.n, sources), "utf-8")
        say(f"Wrote {report}.")


def _label(placement: str) -> str:
    return f"placement {placement}"


def _print_costs(results: list[dict[str, Any]], plain: str, placements: list[str]) -> None:
    """What each placement's rules cost and gain, against the plain list."""
    rows = {(row["split"], row["method"]): row for row in results if row["task"] == "ranking"}
    for (split, name), row in rows.items():
        if name in map(_label, placements):
            base = rows[split, plain]
            ndcg, coverage = (
                f"{row[m] / base[m] - 1:+.1%}" if base[m] else "unknown" for m in ("ndcg", "coverage")
            )
            print(f"{split}: against {plain}, {name} changes NDCG by {ndcg} and coverage by {coverage}.")


def _check_report_path(path: Path) -> None:
    """Before the long wait. In `--report ratings.csv` the user's data would be overwritten."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise VicinoError(f"--report takes the page to write, such as report.html, and not {path}.")
    if not path.parent.is_dir():
        raise VicinoError(f"--report: there is no folder {path.parent}.")


def _print_results(results: list[dict[str, Any]], n: int) -> None:
    for (split, task), group in groupby(results, lambda row: (row["split"], row["task"])):
        rows, (first, *others) = list(group), _COLUMNS[task]
        others += ["disliked_ndcg"] * (rows[0]["disliked_ndcg"] is not None)
        subject = f"Top {n}" if task == "ranking" else "Predicted ratings"
        print_table(
            ["method", first, "95% interval", *others],
            (
                [
                    row["method"],
                    row[first],
                    f"{row[f'{first}_low']:.4f}–{row[f'{first}_high']:.4f}",
                    *map(row.get, others),
                ]
                for row in sorted(rows, key=lambda row: row[first], reverse=task == "ranking")
            ),
            f"{subject}, {split}: {rows[0]['questions']:,} questions from {rows[0]['users']:,} users",
        )
        print()
