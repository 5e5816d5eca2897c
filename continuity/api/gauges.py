"""Stats in Prometheus's text format. It needs the `prometheus` extra."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from continuity.api.rendering import STATS_HELP
from continuity.types import Stats


@dataclass(frozen=True)
class _Gauges(Collector):
    """Not Gauge objects, which the host's registry or its multiprocess files would keep."""

    stats: Stats

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, text in STATS_HELP.items():
            value = getattr(self.stats, name)
            if name.endswith("_ms"):
                name, value = f"{name.removesuffix('_ms')}_seconds", (value or 0) / 1000
            yield GaugeMetricFamily(f"continuity_{name}", text, value)


def render(stats: Stats) -> bytes:
    return generate_latest(_Gauges(stats))
