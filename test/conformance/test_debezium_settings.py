"""`key` and `aggregate` over what Debezium really sends: the source's rows, or a pause."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import requests

from rows import assert_rows
from services.debezium import Debezium
from services.gateway import Gateway
from services.postgres import Postgres
from services.process import wait_until

# Topic prefixes, and whether their records carry schemas.
PREFIXES = {"keyed_typed": True, "keyed_plain": False}

BY_EMAIL = {"key": ["email"]}
SUM = {"aggregate": {"amount": "sum"}}
SUM_BY_TEAM = SUM | {"key": ["team"]}

RAISE = "UPDATE {table} SET amount = amount + 1 WHERE id < 3"
RENAME = "UPDATE {table} SET email = 'new@example.com' WHERE id = 1"
DELETE = "DELETE FROM {table} WHERE id = 2"
INSERT = "INSERT INTO {table} VALUES (9, 'late@example.com', 'red', 100)"

ROWS = "SELECT id, email, amount FROM {table}"
SUMS = "SELECT team, sum(amount) AS amount FROM {table} GROUP BY team"

# Each table's replica identity, settings and changes, and the query that it must equal.
CARRIED = {
    "steady": ("DEFAULT", BY_EMAIL, [RAISE, INSERT], ROWS),
    "whole": ("FULL", BY_EMAIL, [RAISE, DELETE], ROWS),
    "indexed": ("USING INDEX indexed_email_key", BY_EMAIL, [RAISE, DELETE], ROWS),
    "by_id": ("DEFAULT", {"key": ["id"]}, [RENAME, DELETE], ROWS),
    "inserted": ("DEFAULT", SUM_BY_TEAM, [INSERT], SUMS),
    "revised": ("FULL", SUM_BY_TEAM, [RENAME, RAISE], SUMS),
}

# The same, but with a part of the reason for the pause.
REFUSED = {
    "renamed": ("DEFAULT", BY_EMAIL, [RENAME], "an old row could be left behind"),
    "deleted": ("DEFAULT", BY_EMAIL, [DELETE], "its row cannot be found"),
    "summed": ("DEFAULT", SUM, [RENAME], "has counted this row already"),
    "shared": ("FULL", SUM_BY_TEAM, [DELETE], "cannot take a deleted row out"),
}

TABLES = CARRIED | REFUSED


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    settings = {f"keyed_*.public.{table}": case[1] for table, case in TABLES.items()}
    flags = ["--topics", r"keyed_(typed|plain)\.public\..*"]
    directory = tmp_path_factory.mktemp("gateway")
    with Gateway(directory, broker, *flags, config={"tables": settings}) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def postgres():
    # Not under pytest's own directory, which only its owner may enter.
    with TemporaryDirectory() as directory, Postgres(Path(directory)) as postgres:
        for table, (identity, *_) in TABLES.items():
            postgres.execute(f"""
                CREATE TABLE {table} (
                    id integer PRIMARY KEY, email text NOT NULL UNIQUE,
                    team text NOT NULL DEFAULT 'red', amount integer NOT NULL);
                ALTER TABLE {table} REPLICA IDENTITY {identity};
                INSERT INTO {table}
                SELECT n, n || '@example.com', (ARRAY['red', 'blue'])[n % 2 + 1], 10 * n
                FROM generate_series(1, 6) AS n""")
        yield postgres


@pytest.fixture(scope="module", autouse=True)
def captured(tmp_path_factory, broker, gateway, postgres):
    with Debezium(tmp_path_factory.mktemp("debezium"), broker, postgres) as debezium:
        for prefix, schemas in PREFIXES.items():
            debezium.capture(prefix, schemas=schemas)
        # Each table reads one change before its next is made. Under USING INDEX a delete goes to
        # another partition than its row's update, and reading the delete first pauses the table.
        for step in range(max(len(case[2]) for case in TABLES.values())):
            debezium.catch_up()
            for prefix in PREFIXES:
                for table in TABLES:
                    gateway.load(f"live.{prefix}_public_{table}")
            for table, (_, _, changes, _) in TABLES.items():
                if step < len(changes):
                    postgres.execute(changes[step].format(table=table))
        debezium.catch_up()


def status(gateway: Gateway, table: str) -> dict:
    return requests.get(f"{gateway.url}/api/v1/tables/{table}", timeout=60).json()


@pytest.mark.parametrize("reader", ["pyiceberg-v2"])
@pytest.mark.parametrize("table", CARRIED)
@pytest.mark.parametrize("prefix", PREFIXES)
def test_live_equals_its_source(engine, gateway, postgres, prefix, table):
    name = f"{prefix}_public_{table}"
    source = postgres.rows(CARRIED[table][3].format(table=table))
    assert_rows(engine.rows(f"live.{name}"), source)
    assert engine.rows(f"rejected.{name}") == []
    assert status(gateway, name)["state"] == "live"


@pytest.mark.parametrize("table", REFUSED)
@pytest.mark.parametrize("prefix", PREFIXES)
def test_the_table_pauses_and_says_why(gateway, prefix, table):
    name = f"{prefix}_public_{table}"
    wait_until(lambda: status(gateway, name)["state"] == "paused", f"{name} to pause")
    paused = status(gateway, name)
    assert paused["cause"] == "settings"
    assert REFUSED[table][3] in paused["message"]
    assert gateway.load(f"live.{name}")["properties"]["frazil.stale"] == "true"
