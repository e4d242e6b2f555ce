"""The parts of Parquet's footer that engines have read in different ways."""

from datetime import datetime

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
