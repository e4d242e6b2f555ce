"""How long each engine waits for the answer to a `loadTable` request: see docs/engines.md.

All cases wait at the same time, each behind a relay of its own, so the file takes 12 minutes.
"""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from typing import NamedTuple

import pytest

from engines.holder import Holder
from frazil import Frazil
from services.installed import TRINO
from services.trino import TrinoServer

HOLD_SECONDS = 660
INTERIM_SECONDS = 10


class Limit(NamedTuple):
    """When an engine gives up one request, and when it gives up the query, in seconds."""

    request: int
    query: int


# The ways are a silent connection, interim answers as the gateway sends them, and silence
# with the page's setting. An engine whose limit is None waits to the end, and gets its row.
LIMITS = {
    ("PyIceberg", "silence"): None,
    ("PyIceberg", "interim answers"): None,
    ("Polars", "silence"): None,
    ("Polars", "interim answers"): None,
    ("DuckDB", "silence"): Limit(30, 120),
    ("DuckDB", "interim answers"): Limit(30, 120),
    ("DuckDB", "setting"): None,
    ("Spark", "silence"): Limit(180, 180),
    ("Spark", "interim answers"): None,
    ("Spark", "setting"): None,
    ("ClickHouse", "silence"): Limit(30, 330),
    ("ClickHouse", "interim answers"): None,
    ("Trino", "silence"): Limit(180, 180),
    ("Trino", "interim answers"): None,
}


class Outcome(NamedTuple):
    rows: int | None  # None if the query failed.
    seconds: int
    abandoned: list[int]
    error: str


def attach(name: str, url: str, runtime):
    """The engines are imported here, so that a process loads only its own."""
    module = import_module(f"engines.{name.lower()}")
    return getattr(module, name)(url, "v2", "Connect", *runtime)


def count_rows(name: str, way: str, url: str, table: str, *runtime) -> tuple[int | None, int, str]:
    engine = attach(name, url, runtime)
    if way == "setting":
        engine.wait_longer()
    began, rows, error = time.monotonic(), None, ""
    try:
        rows = len(engine.rows(table))
    except Exception as failure:
        error = str(failure)[:300]
    return rows, round(time.monotonic() - began), error


def count_rows_in_clickhouse(way: str, url: str, table: str):
    """A process has only one ClickHouse session, so each case has a process of its own."""
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as directory, Session(directory) as session:
        return count_rows("ClickHouse", way, url, table, session)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, broker, binary):
    from engines.spark import start_session

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    topic = broker.create_topic("awaited", compacted=True)
    topic.write([({"id": 1}, {"id": 1})])
    table = f"live.{topic.table}"
    with ExitStack() as stack:
        enter, directory = stack.enter_context, tmp_path_factory.mktemp
        gateway = enter(Frazil(binary, directory("gateway"), broker, topic.name))
        runtimes = {"Spark": [enter(start_session(directory("spark")))]}
        if TRINO.exists():
            runtimes["Trino"] = [enter(TrinoServer(directory("trino")))]
        holders = {}
        for name, way in LIMITS:
            interim_every = INTERIM_SECONDS if way == "interim answers" else None
            if name != "Trino" or name in runtimes:
                holders[name, way] = enter(Holder(gateway.port, HOLD_SECONDS, interim_every))
        threads = enter(ThreadPoolExecutor(len(holders)))
        processes = enter(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
        queries = {
            (name, way): processes.submit(count_rows_in_clickhouse, way, holder.url, table)
            if name == "ClickHouse"
            else threads.submit(count_rows, name, way, holder.url, table, *runtimes.get(name, []))
            for (name, way), holder in holders.items()
        }
        results = {case: query.result() for case, query in queries.items()}
    return {
        case: Outcome(rows, seconds, holders[case].abandoned, error)
        for case, (rows, seconds, error) in results.items()
    }


@pytest.mark.parametrize("case", LIMITS, ids=" with ".join)
def test_how_long_an_engine_waits(outcomes, case):
    if case not in outcomes:
        pytest.skip("Trino is not installed: run with TRINO=1")
    outcome, limit = outcomes[case], LIMITS[case]
    print(outcome)
    if limit is None:
        assert (outcome.rows, outcome.abandoned) == (1, [])
        assert outcome.seconds >= HOLD_SECONDS
    else:
        assert outcome.rows is None
        assert Limit(outcome.abandoned[0], outcome.seconds) == pytest.approx(limit, rel=0.15)
