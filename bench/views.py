"""What it costs to keep a materialized view up to date, beside Flink SQL."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

from events import Stream, Topics
from meter import Figures
from rig import Rig
from view_flink import ViewJobs
from view_frazil import View
from view_queries import NEXMARK, REVENUE, Query

EVENTS = 1_000_000
RATE = 40_000
ORDERS = 1_000_000
WARM_UP_EVENTS = 500_000
WARM_UP_ORDERS = 10_000
QUERIES = NEXMARK | {"revenue": REVENUE}
# By whether the job discards its result.
PEERS = {False: "Flink to Iceberg", True: "Flink to nowhere"}


def _chosen(rig: Rig) -> Iterator[tuple[str, Query, Stream]]:
    for name in rig.queries or QUERIES:
        stream = Stream.nexmark(RATE) if name in NEXMARK else Stream.shop(rig.scaled(ORDERS))
        yield name, QUERIES[name], stream


def _with_rate(figures: Figures, topics: Topics) -> Figures:
    """Only the events of the tables that a query reads are sent, and counted."""
    events = topics.records(topics.sent) - topics.records(topics.stream.prelude)
    return {"events_per_cpu_s": events / figures["cpu_s"]} | figures


def of_frazil(rig: Rig):
    for name, query, stream in _chosen(rig):
        with Topics(rig, stream, query.tables) as topics, View(rig, name, query, topics) as view:
            yield f"Frazil: {name}", _with_rate(view.keep_up(rig.scaled(EVENTS), RATE), topics)


def of_flink(rig: Rig, *, discards: bool):
    """Each query has a JVM of its own, since one keeps some memory of every job that it has run."""
    for name, query, stream in _chosen(rig):
        with ViewJobs(rig, discards=discards) as flink:
            warm_up = Stream.shop(WARM_UP_ORDERS) if stream.is_debezium else stream
            with Topics(rig, warm_up, query.tables) as topics:
                flink.keep_up(query, topics, rig.scaled(WARM_UP_EVENTS), rate=0)
            with Topics(rig, stream, query.tables) as topics:
                figures = flink.keep_up(query, topics, rig.scaled(EVENTS), RATE)
                yield f"{PEERS[discards]}: {name}", _with_rate(figures, topics)


def ratios(results: dict[str, Figures]) -> Iterator[tuple[str, Figures]]:
    """Frazil's figures relative to Flink's. Nexmark's are geometric means over its queries."""
    for peer in PEERS.values():
        for title, names in (("Nexmark", NEXMARK), ("revenue", ["revenue"])):
            pairs = [(results.get(f"Frazil: {n}"), results.get(f"{peer}: {n}")) for n in names]
            if pairs := [pair for pair in pairs if all(pair)]:
                means = {
                    figure: geometric_mean(ours[figure] / theirs[figure] for ours, theirs in pairs)
                    for figure in ("events_per_cpu_s", "peak_mb")
                }
                yield f"Frazil / {peer}: {title}", means | {"queries": len(pairs)}


SECTIONS = {
    "views": of_frazil,
    "views-flink": partial(of_flink, discards=False),
    "views-flink-discarding": partial(of_flink, discards=True),
}
