# For `promtool test rules`. Each alert has a series that raises it and one that must not.
rule_files: [../../etc/alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 1m
    input_series:
      - series: retryd_stops_total{instance="empty", route="default", reason="budget"}
        values: 0+60x20
      - series: retryd_stops_total{instance="burst", route="default", reason="budget"}
        values: 0+0x7 500+0x12
      - series: retryd_stops_total{instance="burst", route="default", reason="attempts"}
        values: 0+60x20
    alert_rule_test:
      - {eval_time: 4m, alertname: RetrydBudgetEmpty}
      - eval_time: 9m
        alertname: RetrydBudgetEmpty
        exp_alerts:
          - exp_labels: {instance: empty, severity: critical}
            exp_annotations: {summary: empty fails more requests than its budget can retry}

  - interval: 30s
    input_series:
      - series: retryd_breaker_state{instance="a", address="http://down:80"}
        values: 2 0 1 2 0 2 1 0 2 2 2
      - series: retryd_breaker_state{instance="a", address="http://restarted:80"}
        values: 0 0 0 0 0 0 0 2 2 0 0
    alert_rule_test:
      - {eval_time: 2m, alertname: RetrydBreakerOpen}
      - eval_time: 4m
        alertname: RetrydBreakerOpen
        exp_alerts:
          - exp_labels: {instance: a, address: "http://down:80", severity: critical}
            exp_annotations: {summary: "http://down:80 is down, as a sees it"}

  - interval: 1m
    input_series:
      - series: retryd_requests_total{instance="a", route="sick", status="200"}
        values: 0+90x30
      - series: retryd_requests_total{instance="b", route="sick", status="404"}
        values: 0+10x30
      - series: retryd_saved_total{instance="a", route="sick", by="retry"}
        values: 0+10x30
      - series: retryd_requests_total{instance="a", route="well", status="200"}
        values: 0+100x30
      - series: retryd_saved_total{instance="a", route="well", by="retry"}
        values: 0+2x30
    alert_rule_test:
      - {eval_time: 10m, alertname: RetrydHidesFailures}
      - eval_time: 20m
        alertname: RetrydHidesFailures
        exp_alerts:
          - exp_labels: {route: sick, severity: warning}
            exp_annotations:
              summary: 10% of requests on route sick succeed only after a retry or a wait

  - interval: 1m
    input_series:
      - series: retryd_failed_reloads_total{instance="a"}
        values: 0 0 1+0x30
      - series: retryd_log_lines_dropped_total{instance="a"}
        values: 0+5x10 50+0x20
    alert_rule_test:
      - eval_time: 3m
        alertname: RetrydReloadFailed
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a refused new settings and kept the old ones}
      - {eval_time: 25m, alertname: RetrydReloadFailed}
      - eval_time: 8m
        alertname: RetrydLogLinesDropped
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a drops access log lines}
      - {eval_time: 25m, alertname: RetrydLogLinesDropped}
