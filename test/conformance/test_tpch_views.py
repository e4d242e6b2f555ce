"""All of TPC-H as materialized views, while their tables change."""

import psycopg
import pytest
import requests

from services.gateway import Gateway
from tpch import KEYS, Tpch

# The queries that each method keeps up to date.
METHODS = {
    "changed_rows": [1, 6],
    "matching_rows": [4, 5, 7, 8, 9, 12, 14, 19],
    "touched_groups": [13, 17, 20],
    "full_run": [2, 3, 10, 11, 15, 16, 18, 21, 22],
}
LARGE_TABLES = ("customer", "part", "partsupp", "orders", "lineitem")
# The tables that change in each round, and one in how many of their rows.
ROUNDS = [(LARGE_TABLES, 400), (("lineitem",), 100), (("supplier", "nation"), 10), (KEYS, 30)]


def _rows(connection: psycopg.Connection, view: str) -> list[tuple]:
    result = connection.execute(f"select * from {view}")
    shown = [i for i, column in enumerate(result.description) if not column.name.startswith("_")]
    return [tuple(row[i] for i in shown) for row in result]


def _assert_views_equal_their_queries(connection: psycopg.Connection, tpch: Tpch, when: str):
    for number, query in tpch.queries:
        got, want = sorted(_rows(connection, f"q{number}")), sorted(tpch.rows(query))
        assert len(got) == len(want), f"q{number} {when}"
        for row, wanted in zip(got, want, strict=True):
            close = (pytest.approx(v, rel=1e-12) if isinstance(v, float) else v for v in wanted)
            assert row == tuple(close), f"q{number} {when}"


def test_tpch_as_views(tmp_path, broker):
    tpch = Tpch(0.01, prefix="churning")
    tpch.send(broker)
    views = {f"q{number}": {"sql": query} for number, query in tpch.queries}
    assert len(views) == 22
    with (
        Gateway(tmp_path, broker, config=tpch.settings() | {"views": views}) as gateway,
        psycopg.connect(
            f"postgresql://127.0.0.1:{gateway.ports['sql']}", autocommit=True
        ) as connection,
    ):
        _assert_views_equal_their_queries(connection, tpch, "after the first fill")
        for number, (tables, one_in) in enumerate(ROUNDS):
            tpch.churn(tables, seed=number, one_in=one_in)
            _assert_views_equal_their_queries(connection, tpch, f"after round {number}")
        tables = requests.get(f"{gateway.url}/api/v1/tables", timeout=60).json()["tables"]

    methods = {table["name"]: table["view"]["method"] for table in tables if "view" in table}
    assert methods == {f"q{n}": method for method, numbers in METHODS.items() for n in numbers}
