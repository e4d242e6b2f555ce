"""Column statistics let an engine leave alone the files that a filter rules out."""

import math

import pytest

from rows import assert_rows


def test_a_filter_fetches_only_the_files_that_can_match(attach, reader, gateway, tap, orders):
    # Sizes this far apart stay in separate files through any merge.
    orders.upsert(range(20_000), "new")
    gateway.load(orders.table())
    orders.upsert(range(20_000, 20_005), "paid")
    files = attach("pyiceberg-v2", gateway.url).load(orders.table()).inspect.data_files()
    largest = max(files.to_pylist(), key=lambda file: file["record_count"])
    ids = largest["readable_metrics"]["id"]
    assert ids["upper_bound"] < 20_000

    def fetched_largest():
        name = largest["file_path"].rsplit("/", 1)[1]
        return any(path.endswith(name) and orders.topic.table in path for path in tap.fetched)

    engine = attach(reader, tap.url)
    assert_rows(engine.rows_where(orders.table(), "id >= 20000"), orders.live[20_000:])
    assert not fetched_largest()

    assert len(engine.rows_where(orders.table(), f"id = {ids['upper_bound']}")) == 1
    assert fetched_largest()


@pytest.mark.parametrize("reader", ["pyiceberg-v2", "duckdb-v2", "polars-v2", "clickhouse-v2"])
def test_nan_hides_no_row_from_a_filter(attach, reader, gateway, new_topic):
    topic = new_topic()
    table = f"live.{topic.table}"
    # Each list is a file of its own.
    for numbers in ([math.nan, 1.5, -2.0], [math.nan], [math.inf, -math.inf]):
        topic.write((f"{numbers}{x}", {"x": x}) for x in numbers)
        gateway.load(table)
    engine = attach(reader, gateway.url)

    def matching(condition):
        return sorted(str(row["x"]) for row in engine.rows_where(table, condition))

    assert matching("x IS NOT NULL") == ["-2.0", "-inf", "1.5", "inf", "nan", "nan"]
    assert matching("x = 1.5") == ["1.5"]
    assert matching("x < 0") == ["-2.0", "-inf"]
    # Engines differ on whether NaN is greater than a number, but each must treat both files alike.
    assert matching("x > 2") in (["inf"], ["inf", "nan", "nan"])
