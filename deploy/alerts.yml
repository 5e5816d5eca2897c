# Prometheus alert rules. docs/monitoring.md has the scrape job, and docs/runbook.md each remedy.
#
# Every server reports the same figures, so max() keeps one alert however many are scraped.
groups:
  - name: continuity
    rules:
      - alert: ContinuityUnreachable
        expr: absent(up{job="continuity"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No server gives Continuity's metrics, so no other alert can fire.
          runbook: docs/runbook.md#continuityunreachable

      - alert: ContinuityHoldIdle
        # Raise this above the longest that a healthy agent is held without writing.
        expr: max without (instance) (continuity_longest_idle_hold_seconds) > 900
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: An agent has been held for {{ $value | humanizeDuration }} without a write.
          runbook: docs/runbook.md#continuityholdidle

      - alert: ContinuityLeasesAbandoned
        expr: max without (instance) (continuity_abandoned_leases) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Leases that expired and that nobody has taken over: {{ $value }}."
          runbook: docs/runbook.md#continuityleasesabandoned

      - alert: ContinuityMessagesLate
        # A message between attempts counts too, so raise this above your longest RetryLater.
        expr: max without (instance) (continuity_oldest_due_seconds) > 300
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A message has been due for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#continuitymessageslate

      - alert: ContinuitySchedulesLate
        expr: max without (instance) (continuity_late_schedules) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Schedules whose tick no worker has sent: {{ $value }}."
          runbook: docs/runbook.md#continuityscheduleslate

      - alert: ContinuityPrefixPaused
        # Raise this above the longest pause that your handlers or operators mean to make.
        expr: max without (instance) (continuity_paused_prefixes) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Prefixes under which no turn may begin: {{ $value }}."
          runbook: docs/runbook.md#continuityprefixpaused

      - alert: ContinuityMessagesFailing
        expr: max without (instance) (continuity_failing_messages) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Messages that fail in attempt after attempt: {{ $value }}."
          runbook: docs/runbook.md#continuitymessagesfailing

      - alert: ContinuityMessagesFailed
        expr: max without (instance) (continuity_failed_messages) > 0
        labels:
          severity: warning
        annotations:
          summary: "Messages that have used up their attempts: {{ $value }}."
          runbook: docs/runbook.md#continuitymessagesfailed
