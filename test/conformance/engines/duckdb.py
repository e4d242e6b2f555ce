from importlib.resources import files

import duckdb

from engines.engine import WAITING_SECTION, SQLEngine


def load_extension(connection, name: str):
    """Takes it from its Python package, so that DuckDB downloads nothing."""
    folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
    connection.execute(f"LOAD '{folder}/{name}.duckdb_extension'")


class DuckDB(SQLEngine):
    name = "DuckDB"

    def __init__(self, url, version, connect):
        super().__init__(url, version)
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        for name in ("avro", "httpfs", "iceberg"):
            load_extension(self._connection, name)
        self._connection.execute(self.snippet(connect))

    def wait_longer(self):
        self._connection.execute(self.snippet("DuckDB waits longer", section=WAITING_SECTION))

    def sql(self, statement):
        return (
            self._connection.execute(statement).to_arrow_table().to_pylist(maps_as_pydicts="strict")
        )
