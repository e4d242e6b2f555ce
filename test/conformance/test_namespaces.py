"""The four namespaces, filters and time travel, as written and again after compaction."""

from dataclasses import dataclass

import pytest

from orders import Orders
from rows import assert_rows
from services.process import wait_until

FILTERS = {
    "status = 'new'": lambda row: row["status"] == "new",
    "status = 'never'": lambda row: False,
    "id >= 95 AND id < 130": lambda row: 95 <= row["id"] < 130,
    "total > 200.5": lambda row: row["total"] > 200.5,
    "_kafka_key IN ('order-3', 'order-9', 'order-101')": lambda row: row["id"] in (3, 9, 101),
}


@dataclass
class History:
    orders: Orders
    old_snapshot: dict
    old_rows: list[dict]


@pytest.fixture(scope="module", params=["recent", "after_compaction"])
def history(request, gateway, new_topic):
    orders = Orders(new_topic())
    orders.upsert(range(200), "new")
    gateway.load(orders.table())
    orders.upsert(range(100, 150), "paid")
    orders.delete(range(0, 200, 9))
    history = History(orders, gateway.snapshot(orders.table()), orders.live)

    if request.param == "after_compaction":
        churn_until_compaction(gateway, orders)

    orders.upsert([*range(140, 160), 18], "sent")
    orders.delete([101, 18, 18, 4000])
    orders.write_broken_json(3)
    gateway.load(orders.table())
    orders.upsert([27], "back")
    return history


def churn_until_compaction(gateway, orders):
    commits = 40
    for step in range(commits):
        orders.upsert(range(20 + step, 180 + step), f"step {step}")
        orders.delete([20 + step])
        orders.write_broken_json(step)
        gateway.load(orders.table())

    def total(namespace, what):
        return int(gateway.snapshot(orders.table(namespace))["summary"][f"total-{what}"])

    wait_until(lambda: total("log", "data-files") < commits / 2, "a merge")
    wait_until(lambda: total("live", "records") < 2 * len(orders.live), "a compaction")


def test_namespaces(engine, history):
    history.orders.assert_views(engine)


def test_filters(engine, history):
    orders = history.orders
    for condition, matches in FILTERS.items():
        expected = [row for row in orders.live if matches(row)]
        assert_rows(engine.rows_where(orders.table(), condition), expected)


def test_time_travel_by_snapshot_id(engine, history):
    rows = engine.rows_at_snapshot(history.orders.table(), history.old_snapshot["snapshot-id"])
    assert_rows(rows, history.old_rows)


def test_time_travel_by_time(engine, history):
    rows = engine.rows_at_time(history.orders.table(), history.old_snapshot["timestamp-ms"])
    assert_rows(rows, history.old_rows)


def test_an_append_table_keeps_every_record(engine, new_topic):
    topic = new_topic(compacted=False)
    clicks = [{"n": n, "page": f"/{n % 3}"} for n in range(30)]
    topic.write((click["page"], click) for click in clicks)
    assert_rows(engine.rows(f"live.{topic.table}"), clicks)

    topic.write((None, click) for click in clicks)
    assert_rows(engine.rows(f"live.{topic.table}"), clicks * 2)


def test_a_write_is_refused_as_read_only(engine, orders):
    orders.upsert(range(5), "new")
    with pytest.raises(Exception, match="read-only"):
        engine.copy_into_itself(orders.table())
    assert_rows(engine.rows(orders.table()), orders.live)
