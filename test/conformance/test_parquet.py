"""The parts of Parquet that engines have read in different ways."""

from datetime import datetime

from rows import assert_rows

SCHEMA = {
    "type": "struct",
    "fields": [
        {"field": "id", "type": "int64"},
        {"field": "seen", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "score", "type": "double"},
    ],
}


def test_a_local_timestamp_and_bounds_of_zero(engine, new_topic):
    """The timestamp also has the older annotation, which by itself would mean UTC."""
    topic = new_topic()
    row = {"id": 1, "seen": 1_769_860_800_000_001, "score": 0.0}
    topic.write([("1", {"schema": SCHEMA, "payload": row})])

    [found] = engine.rows_where(f"live.{topic.table}", "score <= 0.0 AND score >= 0.0")
    assert found["seen"].replace(tzinfo=None) == datetime.fromisoformat(
        "2026-01-31 12:00:00.000001"
    )
    # ClickHouse has no timestamp without a zone.
    assert found["seen"].tzinfo is None or engine.name == "ClickHouse"


def test_long_runs_of_nulls_and_rising_numbers(engine, new_topic):
    """The levels mix repeated and packed runs, and the ids are compressed without a search."""
    topic = new_topic()
    rare = {i: f"r{i}" for i in (0, 3, 200, 201, 290, 599)}
    rows = [{"id": 1000 * i, "rare": rare.get(i)} for i in range(600)]
    topic.write([(str(row["id"]), row) for row in rows])

    assert_rows(engine.rows(f"live.{topic.table}"), rows)
