from engines.engine import Engine


class PyIceberg(Engine):
    name = "PyIceberg"

    def __init__(self, url, version, connect):
        super().__init__(url, version)
        self.variables = {}
        exec(self.snippet(connect, section=PyIceberg.name), self.variables)

    def load(self, table: str):
        exec(self.snippet("Load", {"live.orders": table}, PyIceberg.name), self.variables)
        return self.variables["table"]

    def read(self, comment, examples):
        self.load(examples["live.orders"])
        exec(self.snippet(comment, examples), self.variables)
        return self.variables["rows"].to_pylist()

    def rows_where(self, table, condition):
        return self.load(table).scan(row_filter=condition).to_arrow().to_pylist()

    def count(self, table):
        return self.load(table).scan().count()

    def copy_into_itself(self, table):
        loaded = self.load(table)
        loaded.append(loaded.scan().to_arrow())
