"""The queries that Frazil and Flink keep up to date, and the check of their results.

All but `revenue` ask the questions of the Nexmark suite, github.com/nexmark/nexmark.
"""

from dataclasses import dataclass

import duckdb

from events import COLUMNS


def _flink_window(kind: str, table: str, *seconds: int) -> str:
    intervals = ", ".join(f"INTERVAL '{count}' SECOND" for count in seconds)
    return f"TABLE({kind}(TABLE {table}, DESCRIPTOR(date_time), {intervals}))"


_FLINK_WINDOWS = {
    f"tumbling_{table}": _flink_window("TUMBLE", table, 10)
    for table in ("person", "auction", "bid")
} | {"hopping_bid": _flink_window("HOP", "bid", 2, 10)}


def _duckdb_window(table: str, start: str) -> str:
    starts = f"SELECT *, {start} AS window_start FROM {table}"
    return f"(SELECT *, window_start + INTERVAL 10 SECOND AS window_end FROM ({starts}))"


_DUCKDB_WINDOWS = {
    f"tumbling_{table}": _duckdb_window(table, "time_bucket(INTERVAL 10 SECOND, date_time)")
    for table in ("person", "auction", "bid")
} | {
    "hopping_bid": _duckdb_window(
        "bid", "time_bucket(INTERVAL 2 SECOND, date_time) - to_seconds(unnest([0, 2, 4, 6, 8]))"
    )
}


@dataclass(frozen=True)
class Query:
    tables: tuple[str, ...]
    # Both systems get the same text, except for the windows, which it names in braces.
    template: str
    # The columns that identify a row of the result, if later events can change one.
    key: tuple[str, ...] = ()
    # The columns that depend on which of several tied rows `row_number` puts first.
    tied: tuple[str, ...] = ()

    @property
    def sql(self) -> str:
        return " ".join(self.template.format(**_DUCKDB_WINDOWS).split())

    @property
    def flink_sql(self) -> str:
        return " ".join(self.template.format(**_FLINK_WINDOWS).split())

    def columns(self) -> dict[str, str]:
        """The result's columns, with their types in DuckDB."""
        db = duckdb.connect()
        for table in self.tables:
            declared = ", ".join(f"{name} {type_}" for name, type_ in COLUMNS[table].items())
            db.execute(f"CREATE TABLE {table} ({declared})")
        return {row[0]: row[1] for row in db.execute(f"DESCRIBE {self.sql}").fetchall()}

    def check(self, db: duckdb.DuckDBPyConnection, result: str):
        """Raises an error unless the relation `result` has the rows that the query gives in db."""
        columns = self.columns()
        certain = ", ".join(name for name in columns if name not in self.tied)
        db.execute(f"CREATE OR REPLACE TEMP TABLE wanted AS SELECT {certain} FROM ({self.sql})")
        assert db.execute("FROM wanted LIMIT 1").fetchall(), f"{self.sql} gives no rows"
        got = f"SELECT {certain} FROM {result}"
        faults = {
            "lacks": f"FROM wanted EXCEPT ALL {got}",
            "should not have": f"{got} EXCEPT ALL FROM wanted",
        }
        if self.tied:
            unranked = ", ".join(name for name in columns if name != "place")
            with_ties = self.sql.replace("row_number()", "rank()")
            faults["has rows that are not even tied, such as"] = (
                f"SELECT {unranked} FROM {result} EXCEPT ALL SELECT {unranked} FROM ({with_ties})"
            )
        for fault, sql in faults.items():
            if rows := db.execute(f"FROM ({sql}) LIMIT 3").fetchall():
                raise AssertionError(f"the result {fault} {rows}")


_BANDS = {
    "": "",
    "low_": " FILTER (WHERE price < 10000)",
    "middle_": " FILTER (WHERE price >= 10000 AND price < 1000000)",
    "high_": " FILTER (WHERE price >= 1000000)",
}


def _by_band(argument: str, name: str) -> str:
    return ", ".join(f"count({argument}){only} AS {band}{name}" for band, only in _BANDS.items())


_BIDS = _by_band("*", "bids")
_DISTINCT = f"{_by_band('DISTINCT bidder', 'bidders')}, {_by_band('DISTINCT auction', 'auctions')}"
_DAY = "CAST(date_time AS DATE)"
_BID = "auction, bidder, price, channel, url, date_time, extra"
_AUCTION = """a.item_name, a.description, a.initial_bid, a.reserve, a.date_time AS opened,
    a.expires, a.seller, a.category, a.extra AS auction_extra"""
_TIMELY_BIDS = """auction a JOIN bid b
    ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires"""
_BIDS_IN_WINDOW = """SELECT auction, window_start, window_end, count(*) AS bids
    FROM {hopping_bid} GROUP BY auction, window_start, window_end"""

NEXMARK = {
    "q0": Query(("bid",), "SELECT auction, bidder, price, date_time, extra FROM bid"),
    "q1": Query(
        ("bid",), "SELECT auction, bidder, price * 0.908 AS euros, date_time, extra FROM bid"
    ),
    "q2": Query(("bid",), "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0"),
    "q3": Query(
        ("person", "auction"),
        """SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
        WHERE a.category = 10 AND p.state IN ('CA', 'ID', 'OR')""",
    ),
    "q4": Query(
        ("auction", "bid"),
        f"""SELECT category, floor(avg(best)) AS mean_price FROM (
            SELECT a.category, max(b.price) AS best FROM {_TIMELY_BIDS} GROUP BY a.id, a.category
        ) GROUP BY category""",
        key=("category",),
    ),
    "q5": Query(
        ("bid",),
        f"""SELECT c.window_start, c.auction, c.bids FROM ({_BIDS_IN_WINDOW}) c JOIN (
            SELECT window_start, window_end, max(bids) AS most FROM ({_BIDS_IN_WINDOW})
            GROUP BY window_start, window_end
        ) m ON m.window_start = c.window_start AND m.window_end = c.window_end
            AND c.bids >= m.most""",
        key=("window_start", "auction"),
    ),
    "q7": Query(
        ("bid",),
        """SELECT b.auction, b.bidder, b.price, b.date_time, b.extra FROM bid b JOIN (
            SELECT window_end, max(price) AS best FROM {tumbling_bid}
            GROUP BY window_start, window_end
        ) w ON w.best = b.price
        WHERE b.date_time BETWEEN w.window_end - INTERVAL '10' SECOND AND w.window_end""",
    ),
    "q8": Query(
        ("person", "auction"),
        """SELECT p.id, p.name, p.window_start FROM (
            SELECT id, name, window_start, window_end FROM {tumbling_person}
            GROUP BY id, name, window_start, window_end
        ) p JOIN (
            SELECT seller, window_start, window_end FROM {tumbling_auction}
            GROUP BY seller, window_start, window_end
        ) a ON a.seller = p.id AND a.window_start = p.window_start
            AND a.window_end = p.window_end""",
    ),
    "q9": Query(
        ("auction", "bid"),
        f"""SELECT id, item_name, description, initial_bid, reserve, opened, expires, seller,
            category, auction_extra, auction, bidder, price, date_time, extra
        FROM (
            SELECT a.id, {_AUCTION}, b.auction, b.bidder, b.price, b.date_time, b.extra,
                row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) AS place
            FROM {_TIMELY_BIDS}
        ) WHERE place <= 1""",
        key=("id",),
        tied=("bidder", "extra"),
    ),
    "q15": Query(
        ("bid",),
        f"SELECT {_DAY} AS bid_day, {_BIDS}, {_DISTINCT} FROM bid GROUP BY {_DAY}",
        key=("bid_day",),
    ),
    "q16": Query(
        ("bid",),
        f"""SELECT channel, {_DAY} AS bid_day,
            max(60 * extract(HOUR FROM date_time) + extract(MINUTE FROM date_time)) AS last_minute,
            {_BIDS}, {_DISTINCT}
        FROM bid GROUP BY channel, {_DAY}""",
        key=("channel", "bid_day"),
    ),
    "q17": Query(
        ("bid",),
        f"""SELECT auction, {_DAY} AS bid_day, {_BIDS}, min(price) AS lowest, max(price) AS highest,
            floor(avg(price)) AS mean_price, sum(price) AS total
        FROM bid GROUP BY auction, {_DAY}""",
        key=("auction", "bid_day"),
    ),
    "q18": Query(
        ("bid",),
        f"""SELECT {_BID} FROM (
            SELECT {_BID},
                row_number() OVER (PARTITION BY bidder, auction ORDER BY date_time DESC) AS place
            FROM bid
        ) WHERE place <= 1""",
        key=("auction", "bidder"),
        tied=("price", "channel", "url", "extra"),
    ),
    "q19": Query(
        ("bid",),
        f"""SELECT * FROM (
            SELECT {_BID}, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS place
            FROM bid
        ) WHERE place <= 10""",
        key=("auction", "place"),
        tied=("bidder", "channel", "url", "date_time", "extra"),
    ),
    "q20": Query(
        ("auction", "bid"),
        f"""SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra, {_AUCTION}
        FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10""",
    ),
}

REVENUE = Query(
    ("customers", "orders"),
    """SELECT c.segment, sum(o.total) AS total
    FROM orders o JOIN customers c ON c.id = o.customer GROUP BY c.segment""",
    key=("segment",),
)
