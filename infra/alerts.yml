# The gauges describe the home, and every server reports them, so the rules take the worst.
groups:
  - name: vicino
    rules:
      - alert: VicinoApiDown
        expr: up{job="vicino"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The API at {{ $labels.instance }} does not answer, or refuses the read key."}

      - alert: VicinoRedisDown
        expr: min(vicino_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Redis does not answer. Writes get 503, and lists are not personal."}

      - alert: VicinoWorkerDown
        expr: max(vicino_worker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No worker runs, so new events change no answer."}

      - alert: VicinoErrors
        expr: |
          sum(rate(vicino_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum(rate(vicino_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "More than 1% of requests fail."}

      - alert: VicinoSlowRecommendations
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(vicino_request_duration_seconds_bucket{route="/v1/recommendations"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than 1% of recommendations take over 100 ms."}

      - alert: VicinoProfilesLag
        expr: max(vicino_nearline_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Events wait over 30 s before they change an answer."}

      - alert: VicinoArchiveLags
        expr: max(vicino_archive_lag_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Events have been in Redis alone for over 5 minutes."}

      - alert: VicinoModelIsStale
        # Builds skip while nothing changes, so an old model matters only if events came since.
        expr: |
          max(vicino_model_age_seconds) > 86400 and on ()
            sum(increase(vicino_requests_total{route="/v1/events", method="POST", status=~"2.."}[1d] offset 3h)) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The live model is over a day old. Builds fail or are rejected, or a rollback holds."}

      - alert: VicinoDiskIsFilling
        expr: min(vicino_disk_free_bytes) < 2 * 2^30
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The home's disk has under 2 GiB free."}

      - alert: VicinoHasProblems
        expr: max(vicino_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "`vicino status` names a problem."}
