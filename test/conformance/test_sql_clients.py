"""The drivers and tools of docs/clients.md, from their recipes, under both dialects."""

import ast
import asyncio
import io
import json
import os
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import connectorx
import pandas
import psycopg
import pyarrow
import pytest
import sqlalchemy
from psycopg.rows import dict_row

from every_type import BIG, MONEY, TEXT
from services.installed import KNEX_MODULES
from services.postgres import Postgres
from sql_clients import (
    COLUMNS,
    DIALECTS,
    NAMES,
    NAMESPACES,
    NULLS,
    ROW,
    SALES,
    TABLES,
    Recipes,
    new_gateway,
)

EVERY_TYPE = f"select {NAMES} from shop_kinds order by yes"
SCALARS = [name for name, column in COLUMNS.items() if column[1][0] != "_" and column[1] != "json"]
ARRAYS = [name for name, column in COLUMNS.items() if column[1][0] == "_"]
JSONS = [name for name, column in COLUMNS.items() if column[1] == "json"]
STATUSES = [{"id": sale["id"], "status": sale["status"]} for sale in SALES]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    with new_gateway(tmp_path_factory.mktemp("gateway"), broker, "drivers") as gateway:
        yield gateway


@pytest.fixture(params=DIALECTS)
def recipes(request, gateway):
    return Recipes(gateway, request.param)


@pytest.fixture(scope="module")
def postgres():
    with tempfile.TemporaryDirectory() as directory, Postgres(Path(directory)) as postgres:
        yield postgres


def run(code: str) -> dict:
    """Runs a recipe, and returns its variables."""
    variables = {}
    exec(code, variables)
    return variables


def with_json_read(row: dict) -> dict:
    """Parses the JSON that a driver has left as text."""
    return row | {name: row[name] and json.loads(row[name]) for name in JSONS}


def test_psql_copies(recipes, tmp_path):
    subprocess.run(["bash", "-ec", recipes.code("psql", "sh")], cwd=tmp_path, check=True)
    assert pandas.read_csv(tmp_path / "copy.csv").to_dict("records") == STATUSES


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy(recipes, driver):
    made = run(recipes.code("SQLAlchemy and pandas", "python").replace("psycopg", driver))
    engine, frame = made["engine"], made["frame"]
    assert frame[list(SALES[0])].sort_values("id").to_dict("records") == SALES

    inspector = sqlalchemy.inspect(engine)
    assert (inspector.default_schema_name, inspector.get_schema_names()) == ("live", NAMESPACES)
    assert sorted(inspector.get_table_names(schema="log")) == TABLES
    assert inspector.get_view_names() == inspector.get_sequence_names() == []
    assert inspector.has_table("shop_kinds")
    assert not inspector.has_table("client_payroll")
    metadata = sqlalchemy.MetaData()
    metadata.reflect(engine)
    assert sorted(metadata.tables) == TABLES
    kinds, sales = metadata.tables["shop_kinds"], metadata.tables["shop_sales"]
    assert [kinds.c[name].type.compile(engine.dialect) for name in COLUMNS] == [
        *("BOOLEAN", "INTEGER", "BIGINT", "REAL", "DOUBLE PRECISION", "NUMERIC(22, 2)", "DATE"),
        *("TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP WITH TIME ZONE", "TEXT", "BYTEA", "TEXT[]"),
        *("JSON", "JSON", "BIGINT[]", "DOUBLE PRECISION[]", "BOOLEAN[]", "JSON"),
    ]
    assert [*kinds.primary_key.columns, *kinds.indexes, *kinds.foreign_keys] == []

    with engine.connect() as connection:
        assert connection.exec_driver_sql("show sql_dialect").scalar() == recipes.dialect
        everything = sqlalchemy.select(*(kinds.c[name] for name in COLUMNS)).order_by(kinds.c.yes)
        assert connection.execute(everything).mappings().all() == [ROW, NULLS]
        # psycopg2 writes bytes into the statement, in a form that only PostgreSQL's dialect reads.
        is_misread = (driver, recipes.dialect) == ("psycopg2", "duckdb")
        for name in set(SCALARS + ARRAYS) - ({"bytes"} if is_misread else set()):
            found = sqlalchemy.select(kinds.c.small).where(kinds.c[name] == ROW[name])
            assert connection.scalars(found).all() == [-7], name
        savepoint = connection.begin_nested()
        connection.exec_driver_sql("set local search_path = log")
        with pytest.raises(sqlalchemy.exc.ProgrammingError):
            connection.exec_driver_sql("select * from missing")
        savepoint.rollback()
        assert connection.exec_driver_sql("select current_schema()").scalar() == "live"
        among = sqlalchemy.select(sales.c.id).where(sales.c.id == sqlalchemy.any_([2, 4, 99]))
        streamed = connection.execution_options(stream_results=True, max_row_buffer=1)
        assert streamed.scalars(among.order_by(sales.c.id)).all() == [2, 4]
    frame = pandas.read_sql_table("shop_kinds", engine).dropna(subset="yes")
    assert frame[["text", "list", "wall"]].to_dict("records") == [
        {name: ROW[name] for name in ("text", "list", "wall")}
    ]
    engine.dispose()


def test_asyncpg(recipes):
    async def check():
        made = {}
        code = recipes.code("asyncpg", "python")
        await eval(compile(code, "recipe", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), made)
        assert [row["status"] for row in made["rows"]] == ["paid", "sent"]
        async with made["pool"] as pool:
            async with pool.acquire() as connection:
                await check_connection(connection)
                process = await connection.fetchval("select pg_backend_pid()")
                assert process == connection.get_server_pid()
                await connection.execute("set search_path = log")
            query = "select pg_backend_pid(), current_schema(), current_setting('sql_dialect')"
            assert tuple(await pool.fetchrow(query)) == (process, "live", recipes.dialect)

    async def check_connection(connection):
        rows = await connection.fetch(EVERY_TYPE)
        assert [with_json_read(dict(row)) for row in rows] == [ROW, NULLS]
        for name in SCALARS + ARRAYS:
            query = f'select small from shop_kinds where "{name}" = $1'
            assert await connection.fetchval(query, ROW[name]) == -7, name
        for name in SCALARS:
            query = f'select small from shop_kinds where "{name}" = any($1)'
            assert await connection.fetchval(query, [None, ROW[name]]) == -7, name
        assert await connection.fetchval("select $1::bigint[]", [BIG, None]) == [BIG, None]
        async with connection.transaction():
            cursor = await connection.cursor("select id from shop_sales order by id")
            await cursor.forward(2)
            assert [row["id"] for row in await cursor.fetch(2)] == [3, 4]
        copy = io.BytesIO()
        await connection.copy_from_table("shop_sales", columns=["small"], output=copy, format="csv")
        assert copy.getvalue() == b"-7\n" * len(SALES)

    asyncio.run(check())


def test_adbc(recipes):
    made = run(recipes.code("ADBC", "python"))
    assert made["table"].to_pylist() == STATUSES
    with made["connection"] as connection, connection.cursor() as cursor:
        assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == (
            "frazil",
            "live",
        )
        objects = connection.adbc_get_objects(db_schema_filter="live").read_all().to_pylist()
        tables = objects[0]["catalog_db_schemas"][0]["db_schema_tables"]
        columns = {table["table_name"]: table["table_columns"] for table in tables}
        assert sorted(columns) == TABLES
        types = {c["column_name"]: c["xdbc_type_name"] for c in columns["shop_kinds"]}
        assert [types[name] for name in COLUMNS] == [column[1] for column in COLUMNS.values()]
        schema = connection.adbc_get_table_schema("shop_kinds", db_schema_filter="live")
        assert schema.field("numbers").type == pyarrow.list_(pyarrow.int64())
        with pytest.raises(connection.Error, match="does not exist"):
            connection.adbc_get_table_schema("client_payroll")

        rows = cursor.execute(EVERY_TYPE).fetch_arrow_table().to_pylist()
        assert [with_json_read(row) for row in rows] == [ROW | {"money": MONEY}, NULLS]
        assert cursor.execute(f"{EVERY_TYPE} limit 0").fetch_arrow_table().num_rows == 0
        for name in SCALARS + ARRAYS:
            cursor.execute(f'select small from shop_kinds where "{name}" = $1', [ROW[name]])
            assert cursor.fetchall() == [(-7,)], name


def test_connectorx(recipes):
    made = run(recipes.code("connectorx", "python"))
    assert made["table"].sort_by("id").to_pylist() == STATUSES
    query = "select current_setting('sql_dialect') d"
    table = connectorx.read_sql(made["url"], query, return_type="arrow")
    assert table.to_pylist() == [{"d": recipes.dialect}]
    # Its decimals have at most 18 digits before the point.
    query = EVERY_TYPE.replace('"money"', "(money % 1000)::numeric(22,2) as money")
    want = [ROW | {"money": ROW["money"] % 1000}, NULLS]
    for protocol in ("binary", "cursor"):
        table = connectorx.read_sql(made["url"], query, return_type="arrow", protocol=protocol)
        assert [with_json_read(row) for row in table.to_pylist()] == want, protocol
    query = "select big, text, day from shop_kinds where yes"
    table = connectorx.read_sql(made["url"], query, return_type="arrow", protocol="csv")
    assert table.to_pylist() == [{name: ROW[name] for name in ("big", "text", "day")}]


def test_knex(recipes):
    checks = (Path(__file__).parent / "testdata" / "sql" / "knex.js").read_text()
    program = f"(async () => {{ {recipes.code('knex', 'js')}\n{checks} }})()"
    environment = os.environ | {"NODE_PATH": str(KNEX_MODULES)}
    told = json.loads(
        subprocess.check_output(["node", "-e", program], env=environment, timeout=120)
    )

    assert told["rows"] == [{"status": "paid"}, {"status": "sent"}]
    assert (told["dialect"], told["exists"]) == (recipes.dialect, [True, False])
    assert told["hasColumn"]
    assert set(COLUMNS) < set(told["columns"])
    assert [told["columns"][name]["type"] for name in ("big", "list")] == ["bigint", "ARRAY"]
    assert {name: told["row"][name] for name in COLUMNS} == ROW | {
        "big": str(BIG),
        "money": MONEY,
        "day": "2026-01-31T00:00:00.000Z",
        "wall": "2026-01-31T12:00:00.123Z",
        "instant": "2026-01-31T12:00:00.123Z",
        "bytes": {"type": "Buffer", "data": [0, 255]},
        "numbers": ["1", None, str(BIG)],
    }
    assert (told["among"], told["count"]) == (["3"], [{"n": "6"}])
    assert told["canceled"].startswith("Defined query timeout of 500ms exceeded")


def test_postgres_fdw(recipes, postgres):
    with psycopg.connect(postgres.url, row_factory=dict_row) as connection:
        connection.execute(recipes.code("postgres_fdw", "sql"))
        # With rows that dear, the planner pushes down all that it can.
        connection.execute("alter server frazil options (add fdw_tuple_cost '100')")
        connection.execute("set search_path = frazil")

        def rows(query, *, pushes=None):
            if pushes:
                plan = connection.execute(f"explain verbose {query}").fetchall()
                assert pushes in "".join(str(line) for line in plan).partition("Remote SQL")[2]
            return connection.execute(query).fetchall()

        imported = rows("select foreign_table_name n from information_schema.foreign_tables")
        assert sorted(row["n"] for row in imported) == TABLES
        assert rows(EVERY_TYPE) == [ROW, NULLS]
        # Only PostgreSQL's dialect reads its literal of bytes.
        for name in set(SCALARS + ARRAYS) - ({"bytes"} if recipes.dialect == "duckdb" else set()):
            value = psycopg.sql.Literal(ROW[name]).as_string(connection) + f"::{COLUMNS[name][1]}"
            query = f'select small from shop_kinds where "{name}" = {value}'
            assert rows(query, pushes="WHERE") == [{"small": -7}], name
        for condition, ids in {
            "id = any('{1,2}'::bigint[])": [1, 2],
            "id not in (1, 2, 3) and status in ('paid', 'se\\nt')": [4],
            "total = any('{10.5,20}'::numeric[])": [2],
            "status like 'pa%' and total between 10 and 39": [1],
        }.items():
            found = rows(f"select id from shop_sales where {condition} order by id", pushes="WHERE")
            assert [row["id"] for row in found] == ids, condition
        query = "select small from shop_kinds where numbers @> '{1}' and not list && '{x}'"
        assert rows(query, pushes="@>") == [{"small": -7}]
        query = "select count(*) n, sum(total) total, max(k.text) t"
        query += " from shop_sales s join shop_kinds k using (small) group by k.yes"
        assert rows(query, pushes="GROUP BY") == [{"n": 6, "total": Decimal(210), "t": TEXT}]
        # Each row of the local side scans the foreign table again, with a parameter.
        query = "select (select total from shop_sales where id = n) from generate_series(1, 2) n"
        assert rows(query, pushes="$1") == [{"total": 10}, {"total": 20}]
        connection.execute("analyze shop_sales")
        assert rows("select reltuples from pg_class where relname = 'shop_sales'") == [
            {"reltuples": 6}
        ]
        connection.rollback()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "(format binary)",
        "(format csv, header)",
        "(header true, delimiter ',', null 'nil')",
        "(format csv, delimiter E'\\t', null 'NULL', quote '''', escape '\\', force_quote (n))",
        "with csv header delimiter as ';' force quote *",
    ],
)
def test_copy_gives_the_bytes_that_postgres_does(gateway, postgres, options):
    texts = ["", "NULL", "nil", "\\.", "a,b;c", "'\"\\", "\t\n\r\b\f\v", " é ", None]
    values = ", ".join(f"({n}, {psycopg.sql.quote(text)})" for n, text in enumerate(texts))
    values = values.replace("E'", "'").replace("\\\\", "\\")
    others = "1.50::numeric(5,2) m, true b, date '2026-01-31' d, array[s, 'x'] a"
    for columns in (f"n, s, {others}", "s as n"):
        for limit in (len(texts), 0):
            query = f"select {columns} from (values {values}) v(n, s) order by v.n limit {limit}"
            copies = []
            for url in (Recipes(gateway, "duckdb").url, postgres.url):
                with psycopg.connect(url) as connection:
                    cursor = connection.cursor()
                    with cursor.copy(f"copy ({query}) to stdout {options}") as copy:
                        copies.append(([bytes(data) for data in copy], cursor.rowcount))
            assert copies[0] == copies[1]


def test_statements_like_those_of_npgsql_and_grafana(recipes):
    """Neither program is run. These use the relations and functions that theirs use."""
    with psycopg.connect(recipes.url) as connection:

        def column(query):
            return [row[0] for row in connection.execute(query)]

        arrays = """
            select t.typname || ' of ' || element.typname from pg_type t
            join pg_proc p on p.oid = t.typreceive and p.proname = 'array_recv'
            join pg_type element on element.oid = t.typelem
            left join pg_range r on r.rngtypid = t.oid or r.rngmultitypid = t.oid
            left join pg_class c on c.oid = t.typrelid
            where r.rngsubtype is null and not t.typnotnull"""
        assert {"_int8 of int8", "_varchar of varchar"} < set(column(arrays))
        assert column("select enumlabel from pg_enum join pg_type t on t.oid = enumtypid") == []

        assert column("select current_setting('server_version_num')::int % 10000") == [0]
        assert column("select extversion from pg_extension") == []
        on_path = """quote_ident(table_schema) in (
            select case trim(path[n]) when '"$user"' then user else trim(path[n]) end
            from string_to_array(current_setting('search_path'), ',') path, generate_series(
              array_lower(string_to_array(current_setting('search_path'), ','), 1),
              array_upper(string_to_array(current_setting('search_path'), ','), 1)) as n)"""
        tables = "select quote_ident(table_name) from information_schema.tables"
        assert column(f"{tables} where {on_path} order by 1") == TABLES
        parts = """parse_ident('LOG."shop_sales"')"""
        columns = f"""select data_type from information_schema.columns
            where array_length({parts}, 1) = 2 and column_name = 'total'
            and table_schema = ({parts})[1] and table_name = ({parts})[2]"""
        assert column(columns) == ["bigint"]
        assert column("select quote_ident(unnest(['a', 'A', 'select', 'a\"b']))") == [
            *("a", '"A"', '"select"', '"a""b"')
        ]
