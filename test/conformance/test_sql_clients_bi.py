"""Superset and dbt, from their recipes in docs/clients.md. They run with BI=1."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from every_type import TEXT
from services.installed import DBT
from services.process import wait_until
from services.superset import Superset
from sql_clients import COLUMNS, DIALECTS, NAMES, NAMESPACES, TABLES, Recipes, new_gateway


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    with new_gateway(tmp_path_factory.mktemp("gateway"), broker, "tools") as gateway:
        yield gateway


@pytest.fixture(params=DIALECTS)
def recipes(request, gateway):
    return Recipes(gateway, request.param)


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    with Superset(tmp_path_factory.mktemp("superset")) as superset:
        yield superset


def test_superset(recipes, superset):
    call = superset.call
    settings = {"database_name": recipes.dialect}
    settings["sqlalchemy_uri"] = recipes.code("Superset", "text").strip()
    call("POST", "database/test_connection/", settings)
    database = call("POST", "database/", settings)["id"]

    assert sorted(call("GET", f"database/{database}/schemas/")["result"]) == NAMESPACES
    tables = call("GET", f"database/{database}/tables/?q=(schema_name:live)")["result"]
    assert [table["value"] for table in tables] == TABLES
    table = call("GET", f"database/{database}/table_metadata/?name=shop_kinds&schema=live")
    types = {column["name"]: column["longType"] for column in table["columns"]}
    assert set(COLUMNS) < set(types)
    assert (types["money"], types["numbers"]) == ("NUMERIC(22, 2)", "ARRAY")

    def chart(source: dict, query: dict) -> list[dict]:
        dataset = call("POST", "dataset/", {"database": database, "schema": "live"} | source)["id"]
        body = {"datasource": {"id": dataset, "type": "table"}, "queries": [query]}
        rows = call("POST", "chart/data", body)["result"][0]["data"]
        call("DELETE", f"dataset/{dataset}")  # In SQLite, no two datasets can have one name.
        return rows

    def metric(aggregate: str, column: str) -> dict:
        simple = {"expressionType": "SIMPLE", "label": "value", "aggregate": aggregate}
        return simple | {"column": {"column_name": column}}

    month = {"columnType": "BASE_AXIS", "timeGrain": "P1M", "expressionType": "SQL"}
    by_month = {
        "columns": [month | {"label": "instant", "sqlExpression": "instant"}, "text"],
        "metrics": [metric("AVG", "small")],
        "filters": [
            {"col": "instant", "op": "TEMPORAL_RANGE", "val": "2026-01-01 : 2026-02-01"},
            {"col": "day", "op": "TEMPORAL_RANGE", "val": "2026-01-31 : 2026-02-01"},
            {"col": "text", "op": "ILIKE", "val": "zo%"},
        ],
        "series_columns": ["text"],
        "series_limit": 5,
    }
    january = 1767225600000
    assert chart({"table_name": "shop_kinds"}, by_month) == [
        {"instant": january, "text": TEXT, "value": -7}
    ]
    virtual = {"table_name": "large", "sql": "select * from shop_sales where total > 20"}
    by_status = {
        "columns": ["status"],
        "metrics": [metric("SUM", "total")],
        "filters": [{"col": "status", "op": "IN", "val": ["paid", "placed"]}],
        "orderby": [[metric("SUM", "total"), False]],
    }
    assert chart(virtual, by_status) == [
        {"status": "placed", "value": 90},
        {"status": "paid", "value": 40},
    ]

    lab = {"database_id": database, "schema": "live"}
    query = f"select {NAMES}, 7 / 2 as half from shop_kinds where yes"
    [row] = call("POST", "sqllab/execute/", lab | {"sql": query})["data"]
    half = {"postgres": 3, "duckdb": 3.5}[recipes.dialect]
    assert (row["text"], row["small"], row["half"]) == (TEXT, -7, half)
    deleted = lab | {"schema": "deleted", "sql": "select count(*) as n from shop_sales"}
    assert call("POST", "sqllab/execute/", deleted)["data"] == [{"n": 0}]

    # The button Stop ends the query's session. Otherwise this would outlast its request.
    endless = lab | {"client_id": recipes.dialect}
    endless["sql"] = "select count(*) from generate_series(1, 1000000000000)"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(superset.send, "POST", "sqllab/execute/", endless)

        def has_session():
            queries = call("GET", "query/updated_since?q=(last_updated_ms:0)")["result"]
            return any(q["id"] == recipes.dialect and "cancel_query" in q["extra"] for q in queries)

        wait_until(has_session, "the query to start")
        call("POST", "query/stop", {"client_id": recipes.dialect})
        assert "data" not in running.result().json()


def test_dbt(recipes, tmp_path):
    freshness = {"error_after": {"count": 1, "period": "hour"}}
    tables = [
        {"name": "shop_sales", "config": {"loaded_at_field": "_kafka_timestamp"}},
        {"name": "shop_kinds", "config": {"loaded_at_field": "instant"}},
    ]
    sources = [{"name": "live", "config": {"freshness": freshness}, "tables": tables}]
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "sources.yml").write_text(json.dumps({"sources": sources}))
    (tmp_path / "dbt_project.yml").write_text("name: shop\nprofile: frazil\n")
    (tmp_path / "profiles.yml").write_text(recipes.code("dbt", "yaml"))
    environment = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Each start would compile dbt again.

    def dbt(*arguments, status=0):
        command = ["bash", "-c", recipes.code("dbt", "sh") + '"$@"', "bash", DBT, *arguments]
        ran = subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran.stdout

    def artifact(name):
        return json.loads((tmp_path / "target" / f"{name}.json").read_text())

    assert "All checks passed" in dbt("debug")
    query = "select max(total) as most, current_setting('sql_dialect') as dialect"
    query += " from {{ source('live', 'shop_sales') }}"
    shown = json.loads(dbt("--quiet", "show", "--output=json", "--inline", query))
    assert shown["show"] == [{"most": 60, "dialect": recipes.dialect}]

    dbt("source", "freshness", status=1)  # The instant in shop_kinds is long past.
    assert {result["unique_id"]: result["status"] for result in artifact("sources")["results"]} == {
        "source.shop.live.shop_sales": "pass",
        "source.shop.live.shop_kinds": "error",
    }

    dbt("docs", "generate")
    columns = artifact("catalog")["sources"]["source.shop.live.shop_kinds"]["columns"]
    assert set(COLUMNS) < set(columns)
    assert (columns["money"]["type"], columns["list"]["type"]) == ("numeric(22,2)", "text[]")
