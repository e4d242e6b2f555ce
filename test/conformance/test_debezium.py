"""PostgreSQL, captured by Debezium with schemas on and off: each `live` table equals its source."""

from datetime import time
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import requests

from rows import assert_rows
from services.debezium import Debezium
from services.gateway import Gateway
from services.postgres import Postgres

SETUP = Path(__file__).parent / "testdata" / "postgres" / "setup.sql"
ALTERED = SETUP.parent / "altered" / "after.sql"

# Topic prefixes, and whether their records carry schemas.
PREFIXES = {"typed": True, "plain": False}

# Without a schema, these types have to be told.
OVERRIDES = {
    "plain.public.kinds": {
        "columns": {
            "price": "decimal(12,2)",
            "huge": "decimal(38,10)",
            "amount": "decimal",
            "born": "date",
            "seen": "timestamp(micros)",
            "seen_ms": "timestamp(millis)",
            "at": "timestamptz",
            "alarm": "time(micros)",
            "blob": "binary",
        }
    },
    # It is always null in most of them, and so would have no column.
    "plain.public.pgbench_*": {"columns": {"filler": "string"}},
    "plain.public.pgbench_history": {"columns": {"mtime": "timestamp(micros)"}},
}

SOURCES = {
    "kinds": """
        SELECT id, small, flag, ratio::float8, score, price, huge, amount, name, code, born, seen,
               seen_ms, at, alarm, uid::text, mood::text, body, doc::text, blob, tags, counts, added
        FROM kinds""",
    "scratch": "SELECT * FROM scratch",
    "pgbench_accounts": "SELECT * FROM pgbench_accounts",
    "pgbench_branches": "SELECT * FROM pgbench_branches",
    "pgbench_tellers": "SELECT * FROM pgbench_tellers",
    "pgbench_history": "SELECT * FROM pgbench_history",
}

# Columns that Iceberg holds as text, and how to read them back.
PARSERS = {"amount": Decimal, "alarm": time.fromisoformat}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    directory = tmp_path_factory.mktemp("gateway")
    flags = ["--topics", r"(typed|plain|stock)\.public\..*"]
    with Gateway(directory, broker, *flags, config={"tables": OVERRIDES}) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def postgres():
    # Not under pytest's own directory, which only its owner may enter.
    with TemporaryDirectory() as directory, Postgres(Path(directory)) as postgres:
        postgres.pgbench("--initialize", "--quiet")
        postgres.execute("DELETE FROM pgbench_accounts WHERE aid > 20000")
        postgres.execute(SETUP.read_text())
        postgres.execute(ALTERED.with_name("before.sql").read_text())
        yield postgres


@pytest.fixture(scope="module", autouse=True)
def captured(tmp_path_factory, broker, gateway, postgres):
    def run_pgbench():
        postgres.pgbench("--no-vacuum", "--client=2", "--transactions=500")

    def commit_everything():
        """Makes the next updates find their keys' previous rows in files."""
        debezium.catch_up()
        for prefix in PREFIXES:
            gateway.load(f"live.{prefix}_public_kinds")

    with Debezium(tmp_path_factory.mktemp("debezium"), broker, postgres) as debezium:
        for prefix, schemas in PREFIXES.items():
            debezium.capture(prefix, schemas=schemas)
        debezium.capture_with("stock", {"table.include.list": "public.(marks|defaulted|emptied)"})
        commit_everything()

        run_pgbench()
        postgres.execute("""
            CALL add_kinds(30);
            UPDATE kinds SET small = small / 2, price = price / 3 WHERE id <> 23;
            UPDATE kinds SET id = 99 WHERE id = 10;
            DELETE FROM kinds WHERE id IN (11, 24);
            DELETE FROM pgbench_accounts WHERE aid % 100 = 0;
            TRUNCATE scratch""")
        commit_everything()

        debezium.stop_connectors()
        run_pgbench()
        postgres.execute("""
            ALTER TABLE kinds ADD added integer, DROP retired, ALTER small TYPE bigint;
            CALL add_kinds(40);
            UPDATE kinds SET added = id, small = 1e12 WHERE id % 2 = 0;
            INSERT INTO scratch SELECT n, 'after' FROM generate_series(25, 40) AS n""")
        gateway.restart()
        debezium.resume_connectors()

        run_pgbench()
        postgres.execute("UPDATE kinds SET body = body || '!', blob = NULL WHERE id = 34")
        postgres.execute("UPDATE kinds SET flag = NOT flag WHERE id > 30")
        postgres.execute(ALTERED.read_text())
        commit_everything()


@pytest.mark.parametrize("reader", ["pyiceberg-v2", "duckdb-v3"])
@pytest.mark.parametrize("table", SOURCES)
@pytest.mark.parametrize("prefix", PREFIXES)
def test_live_equals_its_source(engine, postgres, prefix, table):
    name = f"{prefix}_public_{table}"
    assert engine.rows(f"rejected.{name}") == []

    source = postgres.rows(SOURCES[table])
    assert source
    assert_rows([parsed(row) for row in engine.rows(f"live.{name}")], source)


# What docs/debezium.md says of each ALTER TABLE. Row 2 was updated after it, and row 1 was not.
AFTER_ALTER = {
    "added": [{"id": 1, "extra": None}, {"id": 2, "extra": 7}],
    "dropped": [{"id": 1, "label": "one"}, {"id": 2, "label": None}],
    "renamed": [{"id": 1, "label": "one", "title": None}, {"id": 2, "label": None, "title": "two"}],
    "widened": [{"id": 1, "n": 1}, {"id": 2, "n": 10**12}],
    "converted": [{"id": 1, "n": "1"}, {"id": 2, "n": "20 cm"}],
    "rekeyed": [{"id": 1, "label": "one"}, {"id": 2, "label": "two"}, {"id": 2, "label": "two"}],
    "old_name": [{"id": 1}, {"id": 2}],
    "new_name": [{"id": 2}],
    "removed": [{"id": 1}, {"id": 2}],
}


@pytest.mark.parametrize("reader", ["pyiceberg-v2"])
@pytest.mark.parametrize("table", AFTER_ALTER)
@pytest.mark.parametrize("prefix", PREFIXES)
def test_alter_table_shows_only_in_later_events(engine, prefix, table):
    assert_rows(engine.rows(f"live.{prefix}_public_{table}"), AFTER_ALTER[table])


@pytest.mark.parametrize("reader", ["pyiceberg-v2"])
@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_large_value_that_a_rename_loses_is_a_warning(engine, gateway, prefix):
    def read(table):
        [row] = engine.rows(f"live.{prefix}_public_{table}")
        url = f"{gateway.url}/api/v1/tables/{prefix}_public_{table}"
        return row, requests.get(url, timeout=60).json().get("warnings", [])

    row, [warning] = read("toasted")
    assert row.get("content") is None
    assert 'large value of "content"' in warning

    row, warnings = read("toasted_full")
    assert (row["content"], warnings) == ("x" * 5000, [])


@pytest.mark.parametrize("reader", ["pyiceberg-v2"])
def test_default_options_replace_nulls_and_skip_truncates(engine):
    def labels(table):
        return [row["label"] for row in engine.rows(f"live.{table}")]

    assert labels("stock_public_defaulted") == ["none"]
    assert labels("typed_public_defaulted") == [None]
    assert sorted(labels("stock_public_emptied")) == ["one", "two"]
    assert labels("typed_public_emptied") == []


def parsed(row: dict) -> dict:
    return row | {name: parse(row[name]) for name, parse in PARSERS.items() if row.get(name)}
