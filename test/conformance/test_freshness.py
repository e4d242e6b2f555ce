"""A query that follows a write sees it, and sees only what a read_committed consumer would."""

import json

from orders import key, order
from rows import assert_rows


def test_each_query_sees_the_write_before_it(engine, orders):
    orders.upsert(range(100), "new")
    assert_rows(engine.rows(orders.table()), orders.live)

    orders.upsert(range(50, 120), "paid")
    assert_rows(engine.rows(orders.table()), orders.live)

    orders.delete(range(0, 120, 7))
    assert engine.count(orders.table()) == len(orders.live)

    orders.upsert(range(0, 120, 5), "sent")
    paid = [row for row in orders.live if row["status"] == "paid"]
    assert_rows(engine.rows_where(orders.table(), "status = 'paid'"), paid)

    orders.delete(range(120))
    assert engine.rows(orders.table()) == []
    assert engine.count(orders.table()) == 0


def test_an_empty_topic_is_an_empty_table(engine, orders):
    orders.assert_views(engine)

    orders.upsert([1], "new")
    assert_rows(engine.rows(orders.table()), orders.live)


def test_only_committed_transactions_show(engine, orders):
    orders.upsert(range(10), "new")
    doomed = [(key(1), order(1, "aborted")), (key(2), None), (key(99), order(99, "aborted"))]
    with orders.topic.transaction(doomed, commit=False):
        assert_rows(engine.rows(orders.table()), orders.live)
    assert_rows(engine.rows(orders.table("log")), orders.log)

    with orders.topic.transaction([(key(n), order(n, "paid")) for n in range(10)], commit=True):
        pass
    assert_rows(engine.rows(orders.table()), [order(n, "paid") for n in range(10)])


def test_a_snapshot_names_its_kafka_offsets(gateway, orders):
    for status in ("new", "paid"):
        orders.upsert(range(100), status)
        offsets = json.loads(gateway.snapshot(orders.table())["summary"]["kafka.offsets"])
        assert offsets == {str(p): offset for p, offset in orders.topic.next_offsets.items()}
