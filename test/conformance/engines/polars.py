import polars as pl

from engines.pyiceberg import PyIceberg


class Polars(PyIceberg):
    """PyIceberg loads the table, and Polars reads its files."""

    name = "Polars"

    def read(self, comment, examples):
        self._scan(examples["live.orders"])
        exec(self.snippet(comment, examples), self.variables)
        return self.variables["rows"].to_dicts()

    def rows_where(self, table, condition):
        return self._scan(table).filter(pl.sql_expr(condition)).collect().to_dicts()

    def count(self, table):
        return self._scan(table).select(pl.len()).collect().item()

    def copy_into_itself(self, table):
        self._scan(table).collect().write_iceberg(self.load(table), mode="append")

    def _scan(self, table: str) -> pl.LazyFrame:
        self.load(table)
        exec(self.snippet("Scan"), self.variables)
        return self.variables["scan"]()
