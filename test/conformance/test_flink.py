"""Flink reads, streams and looks up, with the snippets from the engines page."""

from contextlib import closing
from itertools import islice

import pytest

from engines.snippets import snippet
from orders import Orders
from rows import assert_rows
from services.gateway import Gateway
from services.process import wait_until


def recipe(comment: str, gateway: Gateway, orders: Orders, **more: str) -> str:
    examples = {
        "http://127.0.0.1:8181": gateway.url,
        "127.0.0.1:5432": f"127.0.0.1:{gateway.ports['sql']}",
        "live.orders": orders.table("live"),
        "log.orders": orders.table("log"),
    }
    return snippet("Flink", comment, examples | more)


@pytest.mark.parametrize(("connect", "version"), [("Connect", "v2"), ("Sign in", "v3")])
def test_reading_live(flink, gateway, open_gateway, new_topic, connect, version):
    gateway, prefix = (open_gateway, "open") if connect == "Connect" else (gateway, "shop")
    orders = Orders(new_topic(prefix=prefix))
    orders.upsert(range(60), "placed")
    gateway.load(orders.table())
    orders.upsert(range(0, 60, 10), "paid")
    orders.delete([1, 10])
    summary = gateway.snapshot(orders.table())["summary"]
    assert int(summary["total-position-deletes"]) > 0
    orders.upsert([60], "not yet committed")

    rows = flink.run(recipe(connect, gateway, orders, v2=version), recipe("Read", gateway, orders))
    assert_rows(rows, orders.live)


def test_streaming_the_log_across_a_merge(flink, gateway, orders):
    def change(commits: int):
        for _ in range(commits):
            first = len(orders.log)
            orders.upsert(range(first, first + 4), "placed")
            orders.delete([first])
            gateway.load(orders.table("log"))

    def has_merged():
        snapshots = gateway.load(orders.table("log"))["snapshots"]
        return any(snapshot["summary"]["operation"] == "replace" for snapshot in snapshots)

    change(commits=2)
    total = len(orders.log) + 9 * 5 + 1
    scripts = [recipe(comment, gateway, orders) for comment in ("Sign in", "Stream")]
    with closing(flink.stream(f"SET rows={total}", *scripts)) as stream:
        rows = list(islice(stream, len(orders.log)))
        assert_rows(rows, orders.log)

        change(commits=9)
        wait_until(has_merged, "a merge")
        rows += islice(stream, len(orders.log) - len(rows))
        # Flink's own poll commits this record. A row that came twice would take its place.
        orders.upsert([0], "last")
        rows += stream
    assert_rows(rows, orders.log)


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
def test_a_lookup_join(flink, gateway, orders, dialect):
    orders.upsert(range(20), "placed")
    gateway.load(orders.table())
    orders.upsert([3], "paid")
    orders.delete([4])
    # More lookups than the driver makes before it prepares the query on the server.
    wanted = [*range(12), 99]
    payments = f"""CREATE TEMPORARY VIEW payments AS
        SELECT CAST(n AS BIGINT) AS order_id, PROCTIME() AS arrived
        FROM (VALUES {", ".join(f"({number})" for number in wanted)}) AS numbers (n)"""
    join = recipe("Look up", gateway, orders, **{"dialect=postgres": f"dialect={dialect}"})

    live = {row["id"]: row for row in orders.live}
    expected = [
        {"order_id": number}
        | {name: live.get(number, {}).get(name) for name in ("status", "total")}
        for number in wanted
    ]
    assert_rows(flink.run(payments, join), expected)
