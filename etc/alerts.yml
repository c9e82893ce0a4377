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

      # A few failures are a large share of a quiet route, hence the least number.
      - alert: RetrydRequestsFail
        expr: >-
          sum without (instance, pod, result) (rate(retryd_results_total{result="failed"}[5m]))
          / sum without (instance, pod, result) (rate(retryd_results_total[5m])) > 0.05
          and sum without (instance, pod, result)
          (increase(retryd_results_total{result="failed"}[5m])) >= 5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of requests on route {{ $labels.route }}
            fail for their clients

      # State 1 does not count: one broken path can bring it about. A quiet breaker closes between
      # requests, hence the minute's maximum.
      - alert: RetrydServiceDown
        expr: >-
          min without (address) (max_over_time(retryd_breaker_state[1m])) == 2
          unless sum without (route, result) (rate(retryd_results_total{result="served"}[1m])) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "The service is down, as {{ $labels.instance }} sees it"

      - alert: RetrydAddressUnreachable
        expr: max_over_time(retryd_breaker_state[1m]) == 2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} keeps failing to connect to {{ $labels.address }}"

      - alert: RetrydHidesFailures
        expr: >-
          sum without (instance, pod, by) (rate(retryd_saved_total[5m]))
          / sum without (instance, pod, result) (rate(retryd_results_total[5m])) > 0.05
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

      - alert: RetrydRenewalFailed
        expr: retryd_stale_certificates > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot use its new certificates and kept the old ones"

      - alert: RetrydLogLinesDropped
        expr: rate(retryd_log_lines_dropped_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops access log lines"
