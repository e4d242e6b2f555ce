"""All of TPC-H, and bloom filters as another engine sees them."""

import duckdb
import psycopg
import pytest

from services.gateway import Gateway
from tpch import Tpch


def test_tpch(tmp_path, broker):
    tpch = Tpch(0.02)
    tpch.send(broker)
    with (
        Gateway(tmp_path, broker, config=tpch.settings()) as gateway,
        psycopg.connect(f"postgresql://127.0.0.1:{gateway.ports['sql']}") as connection,
    ):
        assert connection.execute("select count(*) from deleted.lineitem").fetchone()[0] > 1000
        assert len(tpch.queries) == 22
        for number, query in tpch.queries:
            got, want = connection.execute(query).fetchall(), tpch.rows(query)
            assert len(got) == len(want), number
            for row, wanted in zip(got, want, strict=True):
                close = (pytest.approx(v, rel=1e-12) if isinstance(v, float) else v for v in wanted)
                assert row == tuple(close), number


def test_duckdb_uses_the_bloom_filters(tmp_path, broker):
    topic = broker.create_topic("indexed", compacted=False)
    # So many rows make a chunk with a file of its own.
    topic.write((None, {"n": 2 * n, "s": f"s{2 * n}"}) for n in range(5000))
    config = {"topics": topic.name, "tables": {topic.name: {"index": ["n", "s"]}}}
    with Gateway(tmp_path, broker, config=config) as gateway:
        gateway.load("live.indexed")
        gateway.stop()
    probe = "SELECT bool_and(bloom_filter_excludes) FROM parquet_bloom_probe(?, ?, ?)"
    files = f"{gateway.data}/tables/indexed/*.parquet"
    for column, present, absent in (("n", 4000, 4001), ("s", "s4000", "s4001")):
        assert duckdb.execute(probe, [files, column, present]).fetchone() == (False,)
        assert duckdb.execute(probe, [files, column, absent]).fetchone() == (True,)
