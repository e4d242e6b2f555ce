"""Starting from tables that Spark and Flink wrote. The guide covers the Connect sink."""

import json
import os
from datetime import UTC, datetime
from decimal import Decimal

from pyiceberg.catalog import load_catalog
from pyiceberg.table import StaticTable

from rows import assert_rows
from services.gateway import Gateway
from services.lake import CREDENTIALS

POSITION_DELETES, EQUALITY_DELETES = "total-position-deletes", "total-equality-deletes"


class GatewayOfS3(Gateway):
    """Reaches the suite's S3 server for any bucket, and so never Amazon's."""

    endpoint: str

    def spawn_options(self):
        return {"env": os.environ | CREDENTIALS | {"AWS_ENDPOINT_URL": self.endpoint}}


def live_rows(gateway: Gateway, table: str) -> list[dict]:
    catalog = load_catalog("frazil", type="rest", uri=gateway.url)
    return catalog.load_table(f"live.{table}").scan().to_arrow().to_pylist()


def write_with_spark(spark, name: str, version: int):
    """Makes a partitioned table, changes its rows and its columns, and returns its last summary."""
    mode = "copy-on-write" if version == 1 else "merge-on-read"
    spark.sql(f"""
        CREATE TABLE {name} USING iceberg PARTITIONED BY (region, months(at))
        TBLPROPERTIES ('format-version' = '{version}', 'write.delete.mode' = '{mode}',
            'write.update.mode' = '{mode}')
        AS SELECT int(id) AS id, 'new' AS state, if(id % 2 = 0, 'a/b', NULL) AS region,
            CAST(id / 4 AS decimal(9, 2)) AS total, timestamp_seconds(id * 86400) AS at,
            array(named_struct('sku', id, 'tags', map('k', id))) AS lines
        FROM range(0, 59, 1, 1)""")
    spark.sql(f"ALTER TABLE {name} ALTER COLUMN id TYPE bigint")
    spark.sql(f"ALTER TABLE {name} RENAME COLUMN state TO status")
    spark.sql(f"UPDATE {name} SET status = 'paid' WHERE id % 5 = 0")
    spark.sql(f"DELETE FROM {name} WHERE id % 7 = 0")
    return spark.sql(f"SELECT summary FROM {name}.snapshots ORDER BY committed_at DESC").first()[0]


def test_tables_that_spark_wrote(tmp_path, broker, s3, catalog, spark, new_topic):
    spark.sql("CREATE NAMESPACE IF NOT EXISTS mine.old")
    topics = {version: new_topic(prefix="sparked") for version in (1, 2, 3)}
    tables = {}
    for version, topic in topics.items():
        summary = write_with_spark(spark, f"mine.old.v{version}", version)
        assert (int(summary[POSITION_DELETES]) > 0) == (version > 1)
        assert ("added-dvs" in summary) == (version == 3)
        changed = {"id": 1, "status": "sent", "total": 9.5, "at": "2026-01-01T00:00:00Z"}
        changed["lines"] = [{"sku": 1, "tags": {"k": 2}}]
        topic.write([({"id": 1}, changed), ({"id": 2}, None)])
        tables[topic.table] = {"start_from": {"catalog": catalog.url, "table": f"old.v{version}"}}

    # This file is large enough to be read in parts.
    spark.sql("""
        CREATE TABLE mine.old.large USING iceberg TBLPROPERTIES ('format-version' = '3')
        AS SELECT id, sha2(string(id), 512) AS hash, parse_json(concat('{"n":[', id, ']}')) AS extra
        FROM range(0, 100000, 1, 1)""")
    log = "SELECT file FROM mine.old.large.metadata_log_entries ORDER BY timestamp DESC"
    start = {"metadata": spark.sql(log).first()[0], "offsets": [0, 0, 0]}
    large = new_topic(prefix="sparked", compacted=False)
    tables[large.table] = {"mode": "append", "start_from": start}

    gateway = GatewayOfS3(tmp_path, broker, "--topics", r"sparked\..*", config={"tables": tables})
    gateway.endpoint = s3.url
    with gateway:
        for version, topic in topics.items():
            rows = spark.table(f"mine.old.v{version}").where("id > 2").toArrow().to_pylist()
            sent = {"id": 1, "status": "sent", "total": Decimal("9.5")}
            sent["at"] = datetime(2026, 1, 1, tzinfo=UTC)
            sent["lines"] = [{"sku": 1, "tags": [("k", 2)]}]
            expected = [*rows, dict.fromkeys(rows[0]) | sent]
            assert_rows(live_rows(gateway, topic.table), expected)
            assert gateway.act("verify", topic.table)["differences"] == 0
        rows = live_rows(gateway, large.table)
        assert sorted(row["id"] for row in rows) == list(range(100000))
        assert all(json.loads(row["extra"]) == {"n": [row["id"]]} for row in rows)


def flink_job(broker, topic, warehouse, condition: str) -> str:
    """A script that copies the topic's changes, as far as it goes, into an upsert table."""
    shape = "(id INT, region STRING, status STRING, PRIMARY KEY (id, region) NOT ENFORCED)"
    return ";".join(
        [
            "SET pipeline.object-reuse=true",
            f"""CREATE TABLE changes {shape} WITH ('connector' = 'upsert-kafka',
                'topic' = '{topic.name}', 'properties.bootstrap.servers' = '{broker.address}',
                'key.format' = 'json', 'value.format' = 'json',
                'scan.bounded.mode' = 'latest-offset')""",
            f"""CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop',
                'warehouse' = 'file://{warehouse}')""",
            "CREATE DATABASE IF NOT EXISTS lake.shop",
            f"""CREATE TABLE IF NOT EXISTS lake.shop.orders {shape} PARTITIONED BY (region)
                WITH ('write.upsert.enabled' = 'true')""",
            f"INSERT INTO lake.shop.orders SELECT * FROM changes WHERE {condition}",
        ]
    )


def test_a_table_that_flinks_upsert_sink_wrote(tmp_path, broker, flink, new_topic):
    topic, model = new_topic(prefix="flinked"), {}

    def write(ids, status):
        keys = [{"id": id, "region": "ab"[id % 3 == 0]} for id in ids]
        topic.write((key, status and key | {"status": status}) for key in keys)
        model.update({key["id"]: status and key | {"status": status} for key in keys})

    write(range(40), "new")
    write(range(5), "changed at once")
    flink.run(flink_job(broker, topic, tmp_path, "TRUE"))
    write(range(0, 20, 2), "paid")
    write(range(16, 24, 2), None)
    # The rows of the odd ids stay in the first files.
    flink.run(flink_job(broker, topic, tmp_path, "MOD(id, 2) = 0"))

    metadata = tmp_path / "shop" / "orders" / "metadata"
    newest = f"file://{metadata}/v{(metadata / 'version-hint.text').read_text()}.metadata.json"
    summary = StaticTable.from_metadata(newest).current_snapshot().summary
    assert int(summary[EQUALITY_DELETES]) > 0
    assert int(summary[POSITION_DELETES]) > 0

    start = {"metadata": newest, "offsets": dict(topic.next_offsets)}
    write([1, 16], "sent")
    write([3], None)
    config = {"tables": {topic.table: {"start_from": start}}}
    with Gateway(tmp_path, broker, "--topics", r"flinked\..*", config=config) as gateway:
        assert_rows(live_rows(gateway, topic.table), [row for row in model.values() if row])
        assert gateway.act("verify", topic.table)["differences"] == 0
