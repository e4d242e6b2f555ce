"""What it costs to turn a topic into a table."""

from functools import partial

import frazil
import limits
from flink import Flink
from meter import medians
from rig import Rig
from sink import Sink
from traffic import Workload

RECORDS = 5_000_000
WIDE_RECORDS = 200_000
WARM_UP_RECORDS = 300_000


def _workloads(rig: Rig) -> dict[str, Workload]:
    return {
        "JSON": Workload.standard(rig.scaled(RECORDS)),
        "200 columns": Workload.standard(rig.scaled(WIDE_RECORDS), Columns=200),
    }


def _result(rig: Rig, name: str, workload: Workload, run):
    figures = medians(run, rig.runs)
    return name, {"records_per_cpu_s": workload.Records / figures["cpu_s"]} | figures


def of_frazil(rig: Rig):
    records, shared = rig.scaled(RECORDS), _workloads(rig)
    for name, workload, mode in [
        ("JSON", shared["JSON"], "keyed"),
        ("JSON, a tenth the size", Workload.standard(records // 10), "keyed"),
        ("JSON, appending", shared["JSON"], "append"),
        ("Debezium", Workload.standard(records, Format="debezium"), "keyed"),
        ("Avro", Workload.standard(records, Format="avro"), "keyed"),
        ("200 columns", shared["200 columns"], "keyed"),
    ]:
        yield _result(rig, f"Frazil: {name}", workload, partial(frazil.ingest, rig, workload, mode))


def of_limits(rig: Rig):
    workload = _workloads(rig)["JSON"]
    yield _result(rig, "Bare consumer: JSON", workload, partial(limits.consume, rig, workload))
    lines = limits.dump(rig, workload)
    yield _result(rig, "pyarrow: JSON", workload, partial(limits.convert, lines, workload))
    lines.unlink()


def _of_peer(rig: Rig, peer_name: str, peer: Sink | Flink):
    with peer:
        peer.ingest(Workload.standard(rig.scaled(WARM_UP_RECORDS)))
        for name, workload in _workloads(rig).items():
            yield _result(rig, f"{peer_name}: {name}", workload, partial(peer.ingest, workload))


def of_sink(rig: Rig):
    return _of_peer(rig, "Connect sink", Sink(rig))


def of_flink(rig: Rig):
    return _of_peer(rig, "Flink upsert", Flink(rig))
