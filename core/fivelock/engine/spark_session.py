"""The one place where Spark is reached, and where its errors end."""

from __future__ import annotations

import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar, cast

from fivelock.spec.errors import BadInput
from fivelock.spec.spark import without_options

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_SETTINGS = {
    # Every value is clamped before any arithmetic, so nothing overflows. Spark may still work out a branch that a row
    # does not take, and in ANSI mode that could raise an error, which would show that the row is there.
    "spark.sql.ansi.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "false",
    # The folder id=007 is not the folder id=7.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # Otherwise a table's name could be a path.
    "spark.sql.runSQLOnFiles": "false",
}
_Result = TypeVar("_Result")
_sessions: dict[str, SparkSession] = {}
_opening = threading.Lock()


def session(address: str) -> SparkSession:
    """Fivelock's own session, so that its settings reach no other work in the process."""
    if not all(map(find_spec, ("pyspark", "sqlglot"))):
        raise BadInput("A table on Spark needs the spark extra. In Fivelock's folder, type: pip install '.[spark]'")
    with _opening:
        # A server ends a session that has been idle, and a restarted one knows none.
        with suppress(Exception):
            if address.startswith("sc://") or not _sessions[address].sparkContext._jsc.sc().isStopped():
                return _configured(_sessions[address])
        _sessions.pop(address, None)
        failure = f"Spark could not be reached at {without_options(address)} ({{}}). Check that it is running, and " + (
            "the URL's token." if address.startswith("sc://") else "that Java 17 or newer is installed here."
        )
        _sessions[address] = quietly(lambda: _opened(address), failure)
        return _sessions[address]


def quietly(work: Callable[[], _Result], failure: str) -> _Result:
    """Spark's messages quote cells, paths and tokens. `failure` replaces them, with the error's kind for its `{}`."""
    try:
        return work()
    except BadInput:
        raise
    except Exception as error:
        kind = type(error).__name__
    # Raised out here, the new error holds no link to the old one.
    raise BadInput(failure.replace("{}", kind))


def checkpoint(frame: DataFrame) -> DataFrame:
    """The rows as they are now, held by the executors, with no way back to where they came from."""
    # Connect hands the result to the thread's active session, whichever one asked.
    if (active := getattr(type(frame.sparkSession), "_active_session", None)) is None:
        return frame.localCheckpoint(eager=True)
    before, active.session = getattr(active, "session", None), frame.sparkSession
    try:
        return frame.localCheckpoint(eager=True)
    finally:
        active.session = before


def release(frame: DataFrame) -> None:
    """Frees a checkpoint now. Connect has no such call, and frees it some time after the frame is dropped."""
    with suppress(Exception):
        frame._jdf.queryExecution().analyzed().rdd().unpersist(False)


def _configured(spark: SparkSession) -> SparkSession:
    for name, value in _SETTINGS.items():
        spark.conf.set(name, value)
    return spark


def _opened(address: str) -> SparkSession:
    from pyspark.logger import PySparkLogger

    # PySpark logs a failed query's message before it raises it.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # Only Arrow is used here, and a server that is down gets an error of Fivelock's own.
    warnings.filterwarnings("ignore", r"PySpark does not yet fully support pandas|\[RETRIES_EXCEEDED\]")
    return _configured(_connected(address) if address.startswith("sc://") else _driven(address))


def _connected(url: str) -> SparkSession:
    # Not through the builder, which would put the whole process into Connect's mode.
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession as Remote

    spark = Remote(url)
    # By default a server that is down is retried for ten minutes.
    spark.client.set_retry_policies([DefaultPolicy(max_retries=3)])
    return cast("SparkSession", spark)


def _driven(master: str) -> SparkSession:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    if running := SparkContext._active_spark_context:
        if running.master != master:
            raise BadInput(
                f"This process already drives the Spark master {running.master}, and Spark allows it only one. "
                f"Reach {master} from another process, or through Spark Connect."
            )
        return SparkSession(running).newSession()
    # The web UI has no login, and shows the text of failed tasks.
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    if master.startswith("local"):
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    context = SparkContext(master, "Fivelock", conf=SparkConf().setAll(list(settings.items())))
    # So does the log, which goes to whoever ran the command. An operator can still ask for it.
    if not context.getConf().contains("spark.log.level"):
        context.setLogLevel("OFF")
    return SparkSession(context).newSession()
