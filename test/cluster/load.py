"""A writer, and readers that hold each answer against what was written before they asked."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import requests

from services.topic import Topic

KEYS, BATCH = 500, 40
CLOCK = "clock"


class Load:
    """Each round changes some keys of every table, and last writes its number to `CLOCK`."""

    def __init__(self, topics: list[Topic], urls: list[str]):
        self.topics = topics
        self.model = {topic.table: {} for topic in topics}
        self.records = 0
        self.answers = Counter()
        # When the last request began that each node answered as fresh, by URL and table.
        self.fresh_at = {}
        self._acknowledged = 0
        self._write_round(random.Random(0))
        self._stop, self._pool = Event(), ThreadPoolExecutor(1 + len(urls) * len(topics))
        self._work = [self._pool.submit(self._write)]
        self._work += [self._pool.submit(self._read, url, t.table) for url in urls for t in topics]

    def check(self):
        for work in self._work:
            if work.done():
                work.result()

    def stop(self):
        self._stop.set()
        self._pool.shutdown()
        self.check()

    def _write(self):
        chance = random.Random(1)
        while not self._stop.wait(0.1):
            self._write_round(chance)

    def _write_round(self, chance: random.Random):
        n = self._acknowledged + 1
        for topic in self.topics:
            keys = [f"k{chance.randrange(KEYS)}" for _ in range(BATCH)]
            records = [(key, {"n": n} if chance.random() > 0.1 else None) for key in keys]
            records.append((CLOCK, {"n": n}))
            topic.write(records)
            self.model[topic.table] |= dict(records)
        self._acknowledged, self.records = n, self.records + BATCH + 1

    def _read(self, url: str, table: str):
        ways = [_by_lookup, _by_sql, _by_load]
        while not self._stop.wait(0.3):
            began, floor = time.monotonic(), self._acknowledged
            ways.append(ask := ways.pop(0))
            try:
                n, stale = ask(url, table)
            except requests.HTTPError as error:
                reply = error.response
                assert reply.status_code == 503, reply.text
                assert reply.headers["Retry-After"]
                self.answers["503"] += 1
            except requests.RequestException:
                self.answers["no answer"] += 1
            else:
                assert stale or n >= floor, f"{ask.__name__} of {table} at {url}: {n} < {floor}"
                self.answers["stale" if stale else "fresh"] += 1
                if not stale:
                    self.fresh_at[url, table] = began


def _request(url: str, body: dict | None = None) -> dict:
    reply = requests.request("POST" if body else "GET", url, json=body, timeout=(2, 90))
    reply.raise_for_status()
    return reply.json()


def _by_lookup(url: str, table: str):
    found = _request(f"{url}/api/v1/tables/{table}/lookup", {"keys": [CLOCK], "fresh": True})
    return (found["rows"][0] or {"n": 0})["n"], "stale" in found


def _by_sql(url: str, table: str):
    found = _request(f"{url}/api/v1/sql", {"sql": f"select coalesce(max(n), 0) from {table}"})
    return found["rows"][0][0], "stale" in found


def _by_load(url: str, table: str):
    """The log has every record, so its size tells the round."""
    metadata = _request(f"{url}/v1/namespaces/log/tables/{table}?snapshots=refs")["metadata"]
    rounds = int(metadata["snapshots"][-1]["summary"]["total-records"]) // (BATCH + 1)
    return rounds, metadata["properties"].get("frazil.stale") == "true"
