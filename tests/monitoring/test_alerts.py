"""deploy/alerts.yml, under Prometheus's own tool."""

import re
import subprocess

import pytest
import yaml

from continuity.api import gauges
from continuity.types import Stats
from tests.support.servers import ROOT, program

FILE = ROOT / "deploy/alerts.yml"
[GROUP] = yaml.safe_load(FILE.read_text())["groups"]
RULES = {rule["alert"]: rule for rule in GROUP["rules"]}
BUSY = Stats(1000, 50, 0, 5, 20, 300, 8, 0, 4000, 120_000)
TROUBLES = {
    "ContinuityHoldIdle": (
        {"longest_idle_hold_ms": 3_600_000},
        "An agent has been held for 1h 0m 0s without a write.",
    ),
    "ContinuityLeasesAbandoned": (
        {"abandoned_leases": 2},
        "Leases that expired and that nobody has taken over: 2.",
    ),
    "ContinuityMessagesLate": ({"oldest_due_ms": 600_000}, "A message has been due for 10m 0s."),
    "ContinuitySchedulesLate": (
        {"late_schedules": 4},
        "Schedules whose tick no worker has sent: 4.",
    ),
    "ContinuityPrefixPaused": (
        {"paused_prefixes": 1},
        "Prefixes under which no turn may begin: 1.",
    ),
    "ContinuityMessagesFailing": (
        {"failing_messages": 5},
        "Messages that fail in attempt after attempt: 5.",
    ),
    "ContinuityMessagesFailed": (
        {"failed_messages": 3},
        "Messages that have used up their attempts: 3.",
    ),
}


def promtool(*arguments, given=None):
    done = subprocess.run([program("promtool"), *arguments], input=given, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def case(servers, firing=None, summary=None):
    """Twenty minutes of these servers' gauges, None if one is down. Only `firing` fires."""
    series = []
    for number, stats in enumerate(servers):
        lines = gauges.render(stats).decode().splitlines() if stats else []
        samples = [line.split() for line in lines if not line.startswith("#")]
        for name, value in [*samples, ("up", int(bool(stats)))]:
            labels = f'{{job="continuity", instance="{number}"}}'
            series.append({"series": name + labels, "values": f"{value}+0x20"})
    checks = [{"eval_time": "20m", "alertname": name, "exp_alerts": []} for name in RULES]
    if firing:
        rule, job = RULES[firing], {"job": "continuity"} if summary else {}
        annotations = rule["annotations"] | ({"summary": summary} if summary else {})
        alert = {"exp_labels": rule["labels"] | job, "exp_annotations": annotations}
        checks[list(RULES).index(firing)]["exp_alerts"] = [alert]
    return {"interval": "1m", "input_series": series, "alert_rule_test": checks}


@pytest.mark.slow
def test_each_alert_fires_once_for_its_own_trouble_and_none_for_a_busy_store(tmp_path):
    cases = [case([BUSY, BUSY]), case([BUSY, None])]
    cases += [case(servers, "ContinuityUnreachable") for servers in ([None, None], [])]
    for name, (figures, summary) in TROUBLES.items():
        cases.append(case([Stats(**vars(BUSY) | figures)] * 2, name, summary))
    assert RULES.keys() == {*TROUBLES, "ContinuityUnreachable"}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(FILE)], "tests": cases}))
    promtool("check", "rules", FILE)
    promtool("test", "rules", tmp_path / "test.yml")


@pytest.mark.slow
def test_prometheus_accepts_the_gauges_and_the_documented_job(tmp_path):
    promtool("check", "metrics", given=gauges.render(BUSY))
    [job] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.S)
    (tmp_path / "prometheus.yml").write_text(job)
    promtool("check", "config", "--syntax-only", tmp_path / "prometheus.yml")


def test_each_alert_has_its_entry_in_the_runbook():
    assert re.findall(r"^### (Continuity\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M) == [
        *RULES
    ]
    for name, rule in RULES.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
