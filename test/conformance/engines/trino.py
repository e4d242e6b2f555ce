from trino import dbapi
from trino.exceptions import TrinoExternalError
from trino.types import NamedRowTuple

from engines.engine import SQLEngine
from services.trino import TrinoServer


class Trino(SQLEngine):
    name = "Trino"

    def __init__(self, url, version, connect, server: TrinoServer):
        super().__init__(url, version)
        self._connection = dbapi.connect(host="127.0.0.1", port=server.port, user="test")
        # The page shows a catalog file, which Trino reads only as it starts.
        lines = f"{self.snippet('Connect')}\n{self.snippet(connect)}".splitlines()
        properties = dict(line.split("=") for line in lines)
        connector = properties.pop("connector.name")
        listed = ", ".join(f"\"{name}\" = '{value}'" for name, value in properties.items())
        self.sql(f"CREATE CATALOG {self.catalog} USING {connector} WITH ({listed})")

    def sql(self, statement):
        cursor = self._connection.cursor()
        try:
            rows = cursor.execute(statement).fetchall()
        except TrinoExternalError as error:
            # Trino's own message leaves out what the gateway said.
            raise RuntimeError(str(error.failure_info)) from error
        names = [column.name for column in cursor.description or []]
        return [dict(zip(names, _plain(row), strict=True)) for row in rows]


def _plain(value):
    """Turns Trino's row values into dicts, as the other engines give them."""
    if isinstance(value, NamedRowTuple):
        return dict(zip(value._names, map(_plain, value), strict=True))
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value
