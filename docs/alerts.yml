# Example Prometheus alerts for keylane. List this file under `rule_files`, and tune it to taste.
# "page" means that agents are losing work; "ticket" can wait until morning.
groups:
  - name: keylane
    rules:
      - alert: KeylaneDown
        expr: up{job="keylane"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: KeylaneNotReady
        expr: keylane_ready == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} has no key that can serve, or is shutting down"

      - alert: KeylaneLosingRequests
        expr: >
          rate(keylane_requests_lost_total[5m])
          / sum without (exit) (rate(keylane_requests_total[5m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are lost"

      - alert: KeylaneKeysNeedAttention
        # A closed key is tried again every half hour, and is ready for that moment.
        expr: max_over_time(keylane_keys{state=~"quota|invalid"}[10m]) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Pool {{ $labels.pool }} has {{ $value }} keys in the state {{ $labels.state }}"

      - alert: KeylaneModelOverloaded
        expr: keylane_closed_models > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "A model of pool {{ $labels.pool }} has been overloaded for 10 minutes"

      - alert: KeylaneShortOfLanes
        expr: histogram_quantile(0.9, rate(keylane_lane_wait_seconds_bucket[10m])) > 30
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One request in ten waits over {{ $value | humanizeDuration }} for a lane"

      - alert: KeylaneSettingsBroken
        expr: keylane_settings_problems + keylane_reload_refused > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The settings have a problem, or a reload was refused; run keylane check"

      - alert: KeylaneStateNotSaved
        expr: keylane_store_failing == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "State is not being saved, so a restart would forget leases and rests"

      - alert: KeylaneClusterDegraded
        expr: keylane_cluster_degraded == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "The shared store cannot be used, so new leases are refused"

      - alert: KeylaneLogLinesDropped
        expr: increase(keylane_log_dropped_lines_total[15m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The log's reader is too slow, and lines were dropped"
