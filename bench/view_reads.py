"""Reads of the view `revenue`: their cost after a few changes, their delay, and their rate."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from events import COLUMNS, Stream, Topics, database
from meter import Figures, family_cpu_seconds, medians
from rig import Rig
from small import NO_RESULT_CACHE, STALENESS, temporary_directory
from small_systems import CHANGES_PER_SECOND, Query, Served, TunedPostgres
from view_frazil import View
from view_queries import REVENUE
from views import ORDERS

CHANGES_IN_A_STEP = 10
STEPS = 200
PROBE_SECONDS = 15
DASHBOARD_SECONDS = 10


@contextmanager
def _revenue(rig: Rig, orders: int) -> Iterator[tuple[View, Topics]]:
    """The first changes have the view's indexes and row stores built, in the background."""
    with (
        Topics(rig, Stream.shop(orders), REVENUE.tables) as topics,
        View(rig, "revenue", REVENUE, topics) as view,
    ):
        for _ in range(2):
            _step(view, topics)
        yield view, topics
        view.check()


def _step(view: View, topics: Topics) -> Figures:
    """The CPU time for a few changes and a read, as the mean of many such steps."""
    cpu, full_runs = family_cpu_seconds(view.pid), view.view_status()["full_runs"]
    flags = ("--url", view.sql_url, "--size", CHANGES_IN_A_STEP)
    topics.send(STEPS * CHANGES_IN_A_STEP, *flags, subcommand="step")
    view.settle()
    return {
        "cpu_ms": 1000 * (family_cpu_seconds(view.pid) - cpu) / STEPS,
        "full_runs": view.view_status()["full_runs"] - full_runs,
    }


def small_changes(rig: Rig):
    def at(orders: int) -> Figures:
        with _revenue(rig, orders) as (view, topics):
            return medians(lambda: _step(view, topics), rig.runs)

    small = at(rig.scaled(ORDERS) // 10)
    yield "View: 10 changes, small table", small
    large = at(rig.scaled(ORDERS))
    yield "View: 10 changes, 10x the table", large | {"of_small": large["cpu_ms"] / small["cpu_ms"]}


def freshness(rig: Rig):
    seconds = max(rig.scaled(PROBE_SECONDS), 2)
    with _revenue(rig, rig.scaled(ORDERS)) as (view, topics):

        def probe() -> Figures:
            cpu = family_cpu_seconds(view.pid)
            flags = ("--url", view.sql_url, "--rate", CHANGES_PER_SECOND)
            figures = topics.send(seconds * CHANGES_PER_SECOND, *flags, subcommand="probe")
            return figures | {"cores": (family_cpu_seconds(view.pid) - cpu) / seconds}

        probe()  # It warms up the broker.
        yield "View: freshness", medians(probe, rig.runs)


@contextmanager
def _postgres(rig: Rig, orders: int) -> Iterator[Served]:
    stream = Stream.shop(orders)
    rows = database(stream, stream.prelude, rig.directory)
    with temporary_directory() as name, TunedPostgres(Path(name), orders) as server:
        for table in REVENUE.tables:
            columns = ", ".join(f"{column} {type_}" for column, type_ in COLUMNS[table].items())
            server.execute(f"CREATE TABLE {table} ({columns}, PRIMARY KEY (id))")
            path = rig.scratch() / "rows.csv"
            rows.execute(f"COPY {table} TO '{path}' (HEADER false)")
            load = f"--command=\\copy {table} FROM '{path}' (FORMAT csv)"
            subprocess.run(["psql", "--no-psqlrc", "--quiet", load, server.url], check=True)
        server.execute("CREATE INDEX ON orders (customer) INCLUDE (total)")
        server.execute("VACUUM ANALYZE")
        postgres = _served(server.directory, server.url, server.pid)
        assert sorted(postgres.rows(REVENUE.sql)) == sorted(rows.execute(REVENUE.sql).fetchall())
        yield postgres


def _served(directory: Path, url: str, pid: int) -> Served:
    served = Served()
    served.directory, served.url, served.pid = directory, url, pid
    return served


def dashboard(rig: Rig):
    orders, seconds = rig.scaled(ORDERS), max(rig.scaled(DASHBOARD_SECONDS), 2)
    with _postgres(rig, orders) as postgres:
        computing = Query(REVENUE.sql, values=1)
        postgres.warm(computing, "-c work_mem=64MB")
        peer = postgres.measure(computing, seconds, "prepared", "-c work_mem=64MB")
    yield "PostgreSQL: revenue", peer

    reading = Query("SELECT segment, total FROM revenue", values=1)
    cases = {"fresh": "", "stale": STALENESS}
    uncached = {f"{case}, no result cache": f"{s} {NO_RESULT_CACHE}" for case, s in cases.items()}
    with _revenue(rig, orders) as (view, topics):
        url = f"postgresql://127.0.0.1:{view.ports['sql']}/frazil"
        frazil = _served(view.directory, url, view.pid)

        def measure(settings: str) -> Figures:
            figures = frazil.measure(reading, seconds, "prepared", settings)
            return figures | {"of_postgres": figures["per_s"] / peer["per_s"]}

        frazil.warm(reading, NO_RESULT_CACHE)
        for case, settings in (cases | uncached).items():
            yield f"View: dashboard, {case}", measure(settings)
        for case, settings in cases.items():
            with topics.sending((seconds + 1) * CHANGES_PER_SECOND, CHANGES_PER_SECOND):
                figures = measure(settings)
            yield f"View: dashboard, {case}, changing", figures


SECTIONS = {
    "views-small-changes": small_changes,
    "views-freshness": freshness,
    "views-dashboard": dashboard,
}
