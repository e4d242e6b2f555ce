"""Records from Confluent's serializers, in three versions of a schema, read back by engines.

Version 2 adds a field to the order and one to its lines. Version 3 drops `coupon` and widens
`units`. A query follows each version, so the older rows are already in files.
"""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from rows import assert_rows
from serializers import Serializers

pytestmark = pytest.mark.parametrize("reader", ["spark-v2", "spark-v3", "duckdb-v2", "duckdb-v3"])

PLACED = datetime(2026, 1, 31, 12, 0, 0, 123456, UTC)
OSLO = {"city": "Oslo", "zip": 150}
BODO = {"city": "Bodø", "zip": None}


@pytest.fixture
def topic(new_topic):
    return new_topic()


@pytest.fixture
def serializers(registry, topic):
    return Serializers(registry, topic.name)


@pytest.fixture
def round_trip(engine, topic):
    """Writes each order in the next version of the schema, and returns the table's rows."""

    def round_trip(serializer, *orders):
        for version, order in enumerate(orders, start=1):
            topic.write([(str(order["id"]), serializer(version)(order))])
            assert engine.rows(f"rejected.{topic.table}") == []
            rows = engine.rows(f"live.{topic.table}")
            assert len(rows) == version
        return rows

    return round_trip


def line(units, **more) -> dict:
    return {"sku": "x", "units": units, **more}


def test_avro(round_trip, serializers):
    same = {"state": "PAID", "price": Decimal("-19.99"), "placed": PLACED, "counts": {"a": 1}}
    first = same | {"id": 1, "home": OSLO, "payment": 42, "coupon": "TEN", "lines": [line(1)]}
    second = same | {"id": 2, "home": BODO, "payment": OSLO, "coupon": None, "lines": []}
    second["due"] = date(2026, 2, 28)
    third = same | {"id": 3, "home": OSLO, "payment": None, "due": None}
    third["lines"] = [line(2**40, gift=True)]

    assert_rows(
        round_trip(serializers.avro, first, second, third),
        [
            first
            | {
                "payment": {"long": 42, "Address": None},
                "due": None,
                "lines": [line(1, gift=None)],
            },
            second | {"payment": {"long": None, "Address": OSLO}},
            third | {"coupon": None},
        ],
    )


def test_protobuf(round_trip, serializers):
    same = {"placed": PLACED, "counts": {"a": 1, "b": -2}}
    first = same | {"id": 1, "home": OSLO, "card": 42, "coupon": "", "lines": [line(1)]}
    second = same | {"id": 2, "home": BODO, "invoice": OSLO, "state": "PAID", "seal": b"\x00\xff"}
    third = same | {"id": 3, "lines": [line(2**40, gift=True), line(0, gift=False)]}

    unset = dict.fromkeys(["id", "home", "card", "invoice", "coupon", "seal"])
    defaults = unset | {"state": "NEW", "lines": []}
    assert_rows(
        round_trip(serializers.protobuf, first, second, third),
        [defaults | first | {"lines": [line(1, gift=None)]}, defaults | second, defaults | third],
    )


def test_json_schema(round_trip, serializers):
    first = {"id": 1, "home": OSLO, "payment": 42, "coupon": "TEN", "lines": [line(1)]}
    second = {"id": 2, "home": BODO, "payment": "cash", "coupon": None, "note": "hi", "lines": []}
    third = {"id": 3, "home": OSLO, "payment": None, "lines": [line(0.5, gift=True)]}

    payment = {"integer": None, "string": None}
    assert_rows(
        round_trip(serializers.json_schema, first, second, third),
        [
            first
            | {"payment": payment | {"integer": 42}, "note": None, "lines": [line(1, gift=None)]},
            second | {"payment": payment | {"string": "cash"}},
            third | {"coupon": None, "note": None},
        ],
    )
