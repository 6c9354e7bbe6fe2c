"""Experiment results for the API. They take a pass over the log, so callers share one."""

import asyncio

from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_ops.experiments.register import known_experiments
from vicino_ops.experiments.result_types import ExperimentResult


class ExperimentReports:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings
        self._working: asyncio.Task[list[ExperimentResult]] | None = None

    async def results(self) -> list[ExperimentResult]:
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(asyncio.to_thread(self._work_out))
        return await asyncio.shield(self._working)

    def _work_out(self) -> list[ExperimentResult]:
        if not known_experiments(self._home, self._settings):
            return []
        # DuckDB and SciPy's statistics take memory that a server without experiments need not spend.
        from vicino_ops.experiments.analysis import experiment_results

        return experiment_results(self._home, self._settings)
