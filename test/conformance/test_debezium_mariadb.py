"""MariaDB, captured by Debezium as it comes and under topic routing."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import requests

from rows import assert_rows
from services.debezium import MariaDBDebezium, exact_options
from services.gateway import Gateway
from services.mariadb import MariaDB

pytestmark = pytest.mark.parametrize("reader", ["pyiceberg-v2"])

# Each has the same tables, with the same ids in `routed` and `merged`.
TENANTS = ["north", "south", "west"]
TABLES = ["routed", "merged", "spread"]


def router(name: str, kind: str, options: dict) -> dict:
    options = {"type": kind} | options
    return {f"transforms.{name}.{option}": value for option, value in options.items()}


def route(table: str, regex="topic.regex", replacement="topic.replacement") -> dict:
    return {regex: rf"sharded\.\w+\.{table}", replacement: f"sharded.{table}"}


LOGICAL = "io.debezium.transforms.ToLogicalTopicRouter"
REGEX = "org.apache.kafka.connect.transforms.RegexRouter"
ROUTING = (
    {"transforms": "routed,merged,spread"}
    | router("routed", LOGICAL, route("routed"))
    | router("merged", REGEX, route("merged", "regex", "replacement"))
    | router("spread", LOGICAL, route("spread") | {"key.enforce.uniqueness": False})
)

SETTINGS = {
    "sharded.merged": {
        "key_source": ["db", "table"],
        "source_columns": ["ts_ms", "pos"],
        "columns": {"_source_ts_ms": "timestamptz(millis)"},
    }
}

ORDERS = """
    CREATE DATABASE shop;
    CREATE TABLE shop.orders (
        id integer PRIMARY KEY, total decimal(12,2), placed date, seen datetime(6),
        paid timestamp(3) NULL, state enum('open', 'paid'), note text, photo blob);
    INSERT INTO shop.orders
    SELECT seq, seq * 10.25, '2026-01-31', '2026-01-31 08:15:30.250123', '2026-01-31 08:15:30.25',
           'open', 'café', x'00ff' FROM shop.seq_1_to_3"""


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    flags = ["--topics", r"maria\.shop\..*|sharded\.(routed|merged|spread)"]
    directory = tmp_path_factory.mktemp("gateway")
    with Gateway(directory, broker, *flags, config={"tables": SETTINGS}) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as mariadb:
        mariadb.execute(ORDERS)
        for number, tenant in enumerate(TENANTS):
            mariadb.execute(f"CREATE DATABASE {tenant}")
            for table, first in {"routed": 0, "merged": 0, "spread": 100 * number}.items():
                mariadb.execute(f"""
                    CREATE TABLE {tenant}.{table} (id integer PRIMARY KEY, label text);
                    INSERT INTO {tenant}.{table}
                    SELECT {first} + seq, CONCAT('{tenant} ', seq) FROM shop.seq_1_to_9""")
        yield mariadb


@pytest.fixture(scope="module", autouse=True)
def captured(tmp_path_factory, broker, gateway, mariadb):
    with MariaDBDebezium(tmp_path_factory.mktemp("debezium"), broker, mariadb) as debezium:
        debezium.capture_with("maria", {"database.include.list": "marks,shop"})
        sharded = {"database.include.list": ",".join(["marks", *TENANTS])}
        debezium.capture_with("sharded", sharded | ROUTING | exact_options(schemas=False))
        debezium.catch_up()
        gateway.load("live.sharded_spread")
        gateway.restart()

        mariadb.execute("""
            UPDATE shop.orders SET total = -0.05, state = 'paid', note = NULL WHERE id = 1;
            DELETE FROM shop.orders WHERE id = 2;
            ALTER TABLE shop.orders ADD weight double;
            UPDATE shop.orders SET id = 4, weight = 1.5 WHERE id = 3""")
        for table in TABLES:
            mariadb.execute(f"""
                TRUNCATE TABLE north.{table};
                INSERT INTO north.{table} VALUES (1, 'again');
                DELETE FROM south.{table} WHERE id % 3 = 0;
                UPDATE south.{table} SET id = id + 1000 WHERE id % 3 = 1;
                USE west;
                TRUNCATE {table}""")
        debezium.catch_up()


def test_a_connector_with_default_options(engine):
    same = {
        "placed": date(2026, 1, 31),
        "seen": datetime(2026, 1, 31, 8, 15, 30, 250123),
        "paid": datetime(2026, 1, 31, 8, 15, 30, 250000, UTC),
        "photo": b"\x00\xff",
    }
    expected = [
        {"id": 1, "total": Decimal("-0.05"), "state": "paid", "note": None, "weight": None},
        {"id": 4, "total": Decimal("30.75"), "state": "open", "note": "café", "weight": 1.5},
    ]
    assert_rows(engine.rows("live.maria_shop_orders"), [row | same for row in expected])
    assert engine.rows("rejected.maria_shop_orders") == []


@pytest.mark.parametrize("table", TABLES)
def test_a_routed_table_equals_its_sources(engine, gateway, mariadb, table):
    name = f"sharded_{table}"
    source = [row for db in TENANTS for row in mariadb.rows(f"{db}.{table}", "id", "label")]
    assert len(source) == 7
    assert_rows(engine.rows(f"live.{name}"), source)
    assert engine.rows(f"rejected.{name}") == []
    assert gateway.act("verify", name)["differences"] == 0

    status = requests.get(f"{gateway.url}/api/v1/tables/{name}", timeout=60).json()
    assert status.get("warnings", []) == []


def test_a_delete_keeps_its_source_columns(engine):
    deleted = [row for row in engine.rows("deleted.sharded_merged") if row["_source_db"] == "south"]
    assert sorted(row["id"] for row in deleted) == [1, 3, 4, 6, 7, 9]
    for row in deleted:
        assert row["_source_pos"] > 0
        assert abs(row["_source_ts_ms"] - row["_kafka_timestamp"]).total_seconds() < 600
