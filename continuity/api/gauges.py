"""Stats in Prometheus's text format. It needs the `prometheus` extra."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from continuity.api.replies import StatsSerializer
from continuity.types import Stats


@dataclass(frozen=True)
class _Gauges(Collector):
    """Not Gauge objects, which the host's registry or its multiprocess files would keep."""

    stats: Stats

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, field in StatsSerializer.shared().fields.items():
            value = getattr(self.stats, name)
            if name.endswith("_ms"):
                name, value = f"{name.removesuffix('_ms')}_seconds", (value or 0) / 1000
            yield GaugeMetricFamily(f"continuity_{name}", str(field.help_text), value)


def render(stats: Stats) -> bytes:
    return generate_latest(_Gauges(stats))
