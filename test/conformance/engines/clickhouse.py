import pyarrow
from chdb.session import Session

from engines.engine import SQLEngine


class ClickHouse(SQLEngine):
    name = "ClickHouse"
    has_binary = False

    def __init__(self, url, version, connect, session: Session):
        super().__init__(url, version)
        self._session = session
        session.query(self.snippet(connect))

    def sql(self, statement):
        data = self._session.query(statement, "ArrowStream").bytes()
        return pyarrow.ipc.open_stream(data).read_all().to_pylist() if data else []

    def copy_into_itself(self, table):
        # Otherwise ClickHouse itself refuses, and the gateway never sees the write.
        self._session.query("SET allow_insert_into_iceberg = 1")
        super().copy_into_itself(table)
