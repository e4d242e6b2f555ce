from importlib.resources import files

import duckdb

from engines.engine import SQLEngine


class DuckDB(SQLEngine):
    name = "DuckDB"

    def __init__(self, url, version, connect):
        super().__init__(url, version)
        # The extensions come from their Python packages, and DuckDB downloads nothing.
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        for name in ("avro", "httpfs", "iceberg"):
            folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
            self._connection.execute(f"LOAD '{folder}/{name}.duckdb_extension'")
        self._connection.execute(self.snippet(connect))

    def sql(self, statement):
        return (
            self._connection.execute(statement).to_arrow_table().to_pylist(maps_as_pydicts="strict")
        )
