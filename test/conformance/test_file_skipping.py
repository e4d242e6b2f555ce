"""Column statistics let an engine leave alone the files that a filter rules out."""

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
