"""MariaDB, captured by Maxwell with its default options: two tables in one topic."""

from pyiceberg.catalog import load_catalog

from rows import assert_rows
from services.mariadb import MariaDB
from services.maxwell import Maxwell

TABLES = ["shop.orders", "shop.refunds"]


def test_maxwell(tmp_path_factory, broker, serve, name):
    broker.create_topic(name, compacted=False)
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as mariadb:
        mariadb.execute("CREATE DATABASE shop")
        for table in TABLES:
            mariadb.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, label text, n double)")
        with Maxwell(tmp_path_factory.mktemp("maxwell"), broker, mariadb, name) as maxwell:
            change(mariadb)
            maxwell.catch_up()
        source = [row for table in TABLES for row in mariadb.rows(table, "id", "label", "n")]
    assert len(source) == 10

    with serve(name) as frazil:
        frazil.wait_for(name, state="live")
        live = load_catalog("frazil", uri=frazil.url).load_table(f"live.{name}")
        assert_rows(live.scan().to_arrow().to_pylist(), source)
        assert frazil.look(f"rejected.{name}").rows == 0
        frazil.must("verify", name)


def change(mariadb: MariaDB):
    for table in TABLES:
        mariadb.execute(f"""
            INSERT INTO {table}
            SELECT seq, CONCAT('{table} é ', seq), seq + 0.5 FROM shop.seq_0_to_5""")
    mariadb.execute("""
        UPDATE shop.orders SET n = NULL WHERE id = 1;
        DELETE FROM shop.orders WHERE id = 2;
        UPDATE shop.orders SET id = 10 WHERE id = 0;
        DELETE FROM shop.refunds WHERE id = 3;
        UPDATE shop.refunds SET id = 14, label = 'moved' WHERE id = 4""")
