"""TPC-H from DuckDB's generator, sent through Kafka with updates and deletes."""

from collections.abc import Iterable

import duckdb

from engines.duckdb import load_extension
from services.broker import Broker

KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
# What a tenth of the rows of a table then become. A twentieth are deleted.
UPDATES = {
    "supplier": "s_acctbal = s_acctbal + 100",
    "customer": "c_acctbal = c_acctbal + 100, c_mktsegment = 'BUILDING'",
    "part": "p_size = 15",
    "partsupp": "ps_availqty = ps_availqty + 1",
    "orders": "o_orderstatus = 'F', o_orderdate = o_orderdate + 1",
    "lineitem": "l_quantity = l_quantity + 1, l_returnflag = 'R'",
}
# What `churn` does to a row. It moves rows between groups, join partners and the sides of filters.
CHURN = {
    "region": "r_comment = reverse(r_comment)",
    "nation": "n_regionkey = (n_regionkey + 1) % 5",
    "supplier": "s_acctbal = s_acctbal + 100, s_nationkey = (s_nationkey + 13) % 25",
    "customer": "c_acctbal = -c_acctbal, c_nationkey = (c_nationkey + 1) % 25",
    "part": "p_size = 5 + 10 * (p_partkey % 2), p_brand = 'Brand#23', p_container = 'MED BOX'",
    "partsupp": "ps_availqty = ps_availqty // 2, ps_supplycost = ps_supplycost / 2",
    "orders": "o_custkey = o_custkey + 1, o_orderdate = o_orderdate + 40",
    "lineitem": "l_quantity = l_quantity + 60, l_discount = 0.06, l_shipdate = l_shipdate + 40",
}
_PINS = {"INTEGER": "int", "BIGINT": "long", "VARCHAR": "string"}


class Tpch:
    """`database` holds the rows that the topics end with."""

    def __init__(self, scale: float, prefix: str = "tpch"):
        self._prefix, self._topics = prefix, {}
        self.database = duckdb.connect()
        load_extension(self.database, "tpch")
        self.database.execute(f"CALL dbgen(sf = {scale})")
        self.queries = self.rows("SELECT query_nr, query FROM tpch_queries()")

    def rows(self, query: str) -> list[tuple]:
        return self.database.execute(query).fetchall()

    def settings(self) -> dict:
        """The gateway's, which give the columns their types."""
        tables = {}
        for table in KEYS:
            types = {row[0]: _PINS.get(row[1], row[1]) for row in self.rows(f"DESCRIBE {table}")}
            settings = {"name": table, "mode": "keyed", "columns": types}
            tables[f"{self._prefix}.{table}"] = settings
        return {"topics": rf"{self._prefix}\..*", "tables": tables}

    def send(self, broker: Broker):
        for table, key in KEYS.items():
            self._topics[table] = broker.create_topic(f"{self._prefix}.{table}", compacted=False)
            self.database.execute(f"CREATE TABLE deleted_{table} AS FROM {table} LIMIT 0")
            self._write(table, "to_json(t)", "true")
            if table in UPDATES:
                updated, deleted = (f"hash({', '.join(key)}) % {n} = 1" for n in (10, 21))
                self._update(table, UPDATES[table], updated)
                self._delete(table, deleted)

    def churn(self, tables: Iterable[str], seed: int, one_in: int):
        """Updates and deletes one in so many rows, and inserts about as many deleted ones again."""
        for table in tables:
            lot = f"hash({', '.join(KEYS[table])}, {seed}) % {one_in}"
            restored = f"FROM deleted_{table} WHERE {lot} < 20"
            self._write(table, "to_json(t)", "true", rows=f"({restored})")
            self.database.execute(f"INSERT INTO {table} {restored}; DELETE {restored}")
            self._update(table, CHURN[table], f"{lot} = 0")
            self._delete(table, f"{lot} = 1")

    def _update(self, table: str, assignments: str, where: str):
        self.database.execute(f"UPDATE {table} SET {assignments} WHERE {where}")
        self._write(table, "to_json(t)", where)

    def _delete(self, table: str, where: str):
        self._write(table, "NULL", where)
        self.database.execute(f"INSERT INTO deleted_{table} FROM {table} WHERE {where}")
        self.database.execute(f"DELETE FROM {table} WHERE {where}")

    def _write(self, table: str, value: str, where: str, rows: str = ""):
        key = f"to_json(struct_pack({', '.join(KEYS[table])}))"
        self.database.execute(f"SELECT {key}, {value} FROM {rows or table} t WHERE {where}")
        while records := self.database.fetchmany(50_000):
            self._topics[table].write(records)
