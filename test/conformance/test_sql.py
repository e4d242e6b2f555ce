"""PostgreSQL's clients, over a column of every type."""

import json
import subprocess
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from threading import Timer
from uuid import UUID

import psycopg
import pytest
from psycopg.rows import dict_row

from every_type import BIG, COLUMNS, MONEY, TEXT, WALL
from services.installed import DEBEZIUM_JARS
from services.secure import CLIENT_ID, CLIENT_SECRET, SecureGateway
from sql_clients import DIALECTS

PROGRAMS = Path(__file__).parent / "testdata" / "sql"

NAMES = ", ".join(f'"{name}"' for name in COLUMNS)
ROW = {name: column[3] for name, column in COLUMNS.items()}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, broker):
    topic = broker.create_topic("shop.types", compacted=True)
    topic.write([("1", {name: column[2] for name, column in COLUMNS.items()}), ("2", {})])
    overrides = {name: column[0] for name, column in COLUMNS.items() if column[0]}
    config = {"topics": topic.name, "tables": {topic.name: {"columns": overrides}}}
    with SecureGateway(tmp_path_factory.mktemp("gateway"), broker, config=config) as gateway:
        yield gateway


@pytest.fixture
def url(gateway):
    return f"postgresql://{CLIENT_ID}:{CLIENT_SECRET}@127.0.0.1:{gateway.ports['sql']}/frazil"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_psql(url, dialect):
    url += f"?options=-csql_dialect%3D{dialect}"

    def psql(command):
        flags = ["--no-psqlrc", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        output = subprocess.check_output(["psql", url, *flags, "-c", command], text=True)
        return [line.split("|") for line in output.splitlines()]

    assert psql(r"\dt") == [["live", "shop_types", "table", "frazil"]]
    assert [row[1] for row in psql(r"\dt+")] == ["shop_types"]
    assert [row[0] for row in psql(r"\dt *.shop*")] == ["deleted", "live", "log", "rejected"]
    assert [row[0] for row in psql(r"\dn")] == ["deleted", "live", "log", "rejected"]
    assert psql(r"\df") == psql(r"\df+") == []
    for command in (r"\d shop_types", r"\d+ live.shop_types"):
        described = {row[0]: row[1] for row in psql(command)}
        assert list(described)[: len(COLUMNS)] == list(COLUMNS)
        assert (described["money"], described["list"]) == ("numeric(22,2)", "text[]")
    assert psql(f"select {NAMES} from shop_types order by yes") == [
        [
            *("t", "-7", str(BIG), "1.5", "0.1", MONEY, "2026-01-31", str(WALL), f"{WALL}+00"),
            *(TEXT, r"\x00ff", r'{"Zoë, \"Z\"",NULL,"NULL",""}', '{"a":[1]}', '{"k":1}'),
        ],
        [""] * len(COLUMNS),
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(url, binary):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        cursor, mark = connection.cursor(binary=binary), "%b" if binary else "%t"
        rows = cursor.execute(f"select {NAMES} from shop_types order by yes").fetchall()
        assert rows == [ROW, dict.fromkeys(COLUMNS)]
        for name, value in list(ROW.items())[:-3]:
            query = f'select count(*) n from shop_types where "{name}" = {mark}'
            for prepare in (False, True, True):
                assert cursor.execute(query, [value], prepare=prepare).fetchone() == {"n": 1}, name
        for value in (
            *(time(1, 2, 3, 4), timedelta(days=-3, seconds=5), UUID(int=7), date(1, 1, 1), b""),
            *([1, None, 2**40], [Decimal("0.001")], [WALL], "'; --", Decimal("0.00"), None),
        ):
            assert cursor.execute(f"select {mark} v", [value]).fetchone() == {"v": value}

        among = f"select count(*) n from (values ('a'), ('b,''c')) v(s) where s = any({mark})"
        for values, n in ((["b,'c", "z"], 1), ([], 0), ([None], 0), (None, 0)):
            assert cursor.execute(among, [values]).fetchone() == {"n": n}

        with connection.cursor("named", binary=binary) as named:
            named.execute("select range n from range(%s)", [10**12])
            assert named.fetchmany(2) == [{"n": 0}, {"n": 1}]
            assert named.fetchone() == {"n": 2}


def test_psycopg_cancels(url):
    with psycopg.connect(url, autocommit=True) as connection:
        Timer(1, connection.cancel_safe).start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute("select count(*) from range(1000000000000)")
        assert connection.execute("select current_user").fetchone() == (CLIENT_ID,)


def test_pgx(url):
    query = f"select {NAMES} from shop_types where small = $1"
    output = subprocess.check_output(["go", "run", "pgx.go", url, query], cwd=PROGRAMS, text=True)
    want = {name: column[2] for name, column in COLUMNS.items()}
    want |= {"money": Decimal(MONEY), "fraction": Decimal("0.1"), "wall": f"{WALL.isoformat()}Z"}
    want["day"] += "T00:00:00Z"
    assert [json.loads(line, parse_float=Decimal) for line in output.splitlines()] == [[want]] * 3


@pytest.mark.parametrize("dialect", DIALECTS)
def test_jdbc(gateway, dialect):
    url = f"jdbc:postgresql://127.0.0.1:{gateway.ports['sql']}/frazil"
    url += f"?user={CLIENT_ID}&password={CLIENT_SECRET}&options=-c%20sql_dialect={dialect}"
    java = ["java", "-Dfile.encoding=UTF-8", "-cp", next(DEBEZIUM_JARS.glob("postgresql-*.jar"))]
    command = [*java, PROGRAMS / "Browse.java", url, "shop_types", ",".join(COLUMNS)]
    lines = subprocess.check_output(command, text=True).splitlines()
    told = dict(line.split("=", 1) for line in lines)

    assert {"live", "log", "deleted", "rejected"} <= set(told["schemas"].split("|"))
    assert (told["catalogs"], told["tables"], told["scale"]) == ("frazil", "shop_types", "22|2")
    assert told["columns"].startswith("|".join(f"{n}|{c[1]}" for n, c in COLUMNS.items()))
    assert (told["keys"], told["imported"], told["indexes"], told["types"]) == ("", "", "", "true")
    row = f"row=true|-7|{BIG}|1.5|0.1|{MONEY}|2026-01-31|{WALL}|{WALL}|{TEXT}|00ff"
    row += f'|[{TEXT}, null, NULL, ]|{{"a":[1]}}|{{"k":1}}'
    assert [line for line in lines if line.startswith("row=")] == [row] * 7
