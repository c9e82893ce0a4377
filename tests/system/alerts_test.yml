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

  - name: down, beside an upstream that is well, one that restarts and one that has lost an address
    interval: 30s
    input_series:
      - series: retryd_breaker_state{instance="a", upstream="down", address="http://down:80"}
        values: 2 0 2 2 0 2 2 0 2 2 2
      - series: retryd_results_total{instance="a", upstream="down", route="d", result="served"}
        values: 7+0x30
      - series: retryd_results_total{instance="a", upstream="well", route="w", result="served"}
        values: 0+9x30
      - series: retryd_breaker_state{instance="a", upstream="restarts", address="http://often:80"}
        values: 2 0 2 2 0 2 2 0 2 2 2
      - series: retryd_results_total{instance="a", upstream="restarts", route="r", result="served"}
        values: 0+9x30
      - series: retryd_breaker_state{instance="b", address="http://lost:80"}
        values: 2+0x30
      - series: retryd_breaker_state{instance="b", address="http://left:80"}
        values: 0+0x30
    alert_rule_test:
      - {eval_time: 2m, alertname: RetrydServiceDown}
      - eval_time: 4m
        alertname: RetrydServiceDown
        exp_alerts:
          - exp_labels: {instance: a, upstream: down, severity: critical}
            exp_annotations: {summary: "The service is down, as a sees it"}
      - eval_time: 12m
        alertname: RetrydAddressUnreachable
        exp_alerts:
          - exp_labels: {instance: b, address: "http://lost:80", severity: warning}
            exp_annotations: {summary: "b keeps failing to connect to http://lost:80"}

  - name: a quiet service has one broken path, which is all that is asked for
    interval: 30s
    input_series:
      - series: retryd_breaker_state{instance="a", address="http://quiet:80"}
        values: 1+0x30
      - series: retryd_results_total{instance="a", route="default", result="served"}
        values: 3+0x30
      - series: retryd_results_total{instance="a", route="default", result="failed"}
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: RetrydServiceDown}
      - {eval_time: 14m, alertname: RetrydAddressUnreachable}

  - name: every POST fails, which is half of the traffic; other routes fail rarely, or once
    interval: 1m
    input_series:
      - series: retryd_results_total{instance="a", upstream="u", route="half", result="served"}
        values: 0+60x10
      - series: retryd_results_total{instance="a", upstream="u", route="half", result="failed"}
        values: 0+60x10
      - series: retryd_results_total{instance="a", route="rarely", result="served"}
        values: 0+1000x10
      - series: retryd_results_total{instance="a", route="rarely", result="failed"}
        values: 0+10x10
      - series: retryd_results_total{instance="a", route="once", result="failed"}
        values: 0 1+0x9
    alert_rule_test:
      - {eval_time: 2m, alertname: RetrydRequestsFail}
      - eval_time: 4m
        alertname: RetrydRequestsFail
        exp_alerts:
          - exp_labels: {upstream: u, route: half, severity: critical}
            exp_annotations: {summary: 50% of requests on route half fail for their clients}

  - interval: 1m
    input_series:
      - series: retryd_stale_certificates{instance="a"}
        values: 1+0x10
      - series: retryd_stale_certificates{instance="mended"}
        values: 1 1 0+0x8
    alert_rule_test:
      - eval_time: 6m
        alertname: RetrydRenewalFailed
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a cannot use its new certificates and kept the old ones}

  - interval: 1m
    input_series:
      - series: retryd_results_total{instance="a", route="sick", result="served"}
        values: 0+90x30
      - series: retryd_results_total{instance="b", route="sick", result="client_fault"}
        values: 0+10x30
      - series: retryd_saved_total{instance="a", route="sick", by="retry"}
        values: 0+10x30
      - series: retryd_results_total{instance="a", route="well", result="served"}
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
