# For `promtool test rules`: an hour that is healthy, and then hours in which everything is wrong.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="vicino", instance="api:8000"}', values: 1+0x60 0+0x300}
      - {series: vicino_redis_up, values: 1+0x60 0+0x300}
      - {series: vicino_worker_up, values: 1+0x60 0+0x300}
      - {series: vicino_nearline_lag_seconds, values: 1+0x60 31+0x300}
      - {series: vicino_archive_lag_seconds, values: 2+0x60 301+0x300}
      - {series: vicino_model_age_seconds, values: 600+0x60 90000+60x300}
      - {series: vicino_disk_free_bytes, values: 1e10+0x60 1e9+0x300}
      - {series: vicino_problems, values: 0+0x60 1+0x300}
      - {series: 'vicino_requests_total{route="/v1/events", method="POST", status="202"}', values: 0+100x360}
      - {series: 'vicino_requests_total{route="/v1/events", method="POST", status="503"}', values: 0+0x60 0+5x300}
      - {series: 'vicino_request_duration_seconds_bucket{route="/v1/recommendations", le="0.1"}', values: 0+100x60 6090+90x300}
      - {series: 'vicino_request_duration_seconds_bucket{route="/v1/recommendations", le="1.0"}', values: 0+100x361}
      - {series: 'vicino_request_duration_seconds_bucket{route="/v1/recommendations", le="+Inf"}', values: 0+100x361}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 59m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 5h, exp_samples: [{labels: "{}", value: 10}]}

  # An old model is no fault where no events came.
  - interval: 1m
    input_series:
      - {series: vicino_model_age_seconds, values: 90000+60x300}
      - {series: 'vicino_requests_total{route="/v1/events", method="POST", status="202"}', values: 7+0x300}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5h, exp_samples: []}
