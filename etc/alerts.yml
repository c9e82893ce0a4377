# Prometheus rules for retryd. docs/operating.md says what to do about each.
groups:
  - name: retryd
    rules:
      - alert: RetrydBudgetEmpty
        expr: sum without (route, reason) (rate(retryd_stops_total{reason="budget"}[2m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} fails more requests than its budget can retry"

      # A quiet breaker closes between requests, hence the minute's maximum.
      - alert: RetrydBreakerOpen
        expr: max_over_time(retryd_breaker_state[1m]) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.address }} is down, as {{ $labels.instance }} sees it"

      - alert: RetrydHidesFailures
        expr: >-
          sum without (instance, pod, by) (rate(retryd_saved_total[5m]))
          / sum without (instance, pod, status) (rate(retryd_requests_total[5m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests on route {{ $labels.route }}
            succeed only after a retry or a wait

      - alert: RetrydReloadFailed
        expr: increase(retryd_failed_reloads_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused new settings and kept the old ones"

      - alert: RetrydLogLinesDropped
        expr: rate(retryd_log_lines_dropped_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops access log lines"
