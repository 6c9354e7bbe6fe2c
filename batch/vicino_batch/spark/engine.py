"""Runs the tasks of a build on Spark's executors. The DAGs read this file, so PySpark is imported late."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from vicino_batch.engines import Engine
from vicino_core.errors import VicinoError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LOOPBACK = "127.0.0.1"


def prepare_spark(master: str) -> dict[str, str]:
    """Check that a driver can start in this process, set its variables, and return its configuration."""
    package = find_spec("pyspark")
    if package is None or package.origin is None:
        raise VicinoError("Spark is missing. Install Vicino with its `spark` extra.")
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise VicinoError("Spark needs Java 17 or later. Put `java` on PATH, or set JAVA_HOME.")
    os.environ.setdefault("SPARK_HOME", os.path.dirname(package.origin))
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        # `local-cluster` starts its executors as if from a checkout of Spark, unless it is told this.
        os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    # Spark's web page has no login, and would listen on every interface.
    return {"spark.master": master, "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}


@contextmanager
def open_session(master: str) -> Iterator[SparkSession]:
    """A Spark session on this master, for the length of the block."""
    configuration: dict[str, Any] = prepare_spark(master)
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    try:
        session = SparkSession.builder.appName("vicino build").config(map=configuration).getOrCreate()
    except (Py4JError, PySparkException) as error:
        raise VicinoError(f"Spark does not start with the master {master}. {_cause_of(error)}") from None
    with session:
        yield session


def engine_of(session: SparkSession) -> Engine:
    """The engine that runs each call as a task of this session."""
    from py4j.protocol import Py4JError

    def run(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        try:
            tasks = session.sparkContext.parallelize(calls, max(len(calls), 1))
            results = tasks.map(partial(_attempt, function)).collect()
        except Py4JError as error:
            raise VicinoError(f"The Spark job failed. {_cause_of(error)}") from None
        for _, refusal in results:
            if refusal:
                raise VicinoError(refusal)
        return [result for result, _ in results]

    return run


def _attempt(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, str | None]:
    """A call's result, or its refusal as text.

    Another try would fail the same way, inside a Java stack trace.
    """
    try:
        return function(*arguments), None
    except VicinoError as error:
        return None, str(error)


def _cause_of(error: Exception) -> str:
    """An error's message, which holds any Python traceback, without the Java frames."""
    return "\n".join(line for line in str(error).splitlines() if line.strip() and not line.startswith("\t"))
