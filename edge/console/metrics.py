"""The station's own counts, in Prometheus's format."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge.status.station import Station
from edge.system.health import Subject
from edge.types import RECHECK


def metrics_text(station: Station) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_StationCollector(station))
    return generate_latest(registry)


class _StationCollector(Collector):
    def __init__(self, station: Station) -> None:
        self._station = station

    def collect(self) -> Iterator[Metric]:
        station, health, tally = self._station, self._station.health, self._station.tally
        raised = [alarm.subject for alarm in health.alarms()]
        gauges = {
            "ready": ("1 while a sorter may rely on the grader", health.ready),
            "simulated": ("1 if the fruit is simulated", station.source.simulated),
            "lot": ("The open lot's number", station.lots.current.id),
            "disk_free_bytes": ("For the records", shutil.disk_usage(station.state).free),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"edge_grade_{name}", meaning, float(value))
        counters = {
            "frames": ("Frames followed", tally.frames),
            "searches": ("Frames that the detector searched", tally.searches),
            "console_pictures": (
                "Pictures encoded for viewers",
                sum(view.encoded for view in station.live_views),
            ),
        }
        for name, (meaning, value) in counters.items():
            yield CounterMetricFamily(f"edge_grade_{name}", meaning, value)
        by_outlet = {RECHECK: 0} | tally.by_outlet
        yield _labelled(CounterMetricFamily, "fruit", "Fruit decided", "outlet", by_outlet)
        yield _labelled(CounterMetricFamily, "lost", "Given up by a queue", "what", health.losses)
        alarms = {subject: raised.count(subject) for subject in get_args(Subject)}
        yield _labelled(GaugeMetricFamily, "alarms", "Standing alarms", "subject", alarms)
        delays_s = {quantile: tally.delay_s(quantile) for quantile in (0.5, 0.99)}
        meaning = "From a fruit's last frame to its decision, of late"
        yield _labelled(GaugeMetricFamily, "decision_seconds", meaning, "quantile", delays_s)


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[Any, float],
) -> Metric:
    family = kind(f"edge_grade_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
