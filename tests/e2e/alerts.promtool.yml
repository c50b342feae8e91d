# For `promtool test rules`, which monitoring.test.mjs runs.
rule_files: [../../docs/alerts.yml]
tests:
  - name: one request in ten is lost at one gateway, and one in a thousand at another
    interval: 1m
    input_series:
      - { series: 'keylane_requests_total{instance="a",exit="finished"}', values: 0+90x10 }
      - { series: 'keylane_requests_total{instance="a",exit="lanes_busy"}', values: 0+10x10 }
      - { series: 'keylane_requests_lost_total{instance="a"}', values: 0+10x10 }
      - { series: 'keylane_requests_total{instance="b",exit="finished"}', values: 0+999x10 }
      - { series: 'keylane_requests_total{instance="b",exit="lanes_busy"}', values: 0+1x10 }
      - { series: 'keylane_requests_lost_total{instance="b"}', values: 0+1x10 }
    alert_rule_test:
      - alertname: KeylaneLosingRequests
        eval_time: 9m
        exp_alerts:
          - exp_labels: { instance: a, severity: page }
            exp_annotations: { summary: 10% of requests are lost }

  - name: spent keys stay reported through their retrial, and resting ones never are
    interval: 1m
    input_series:
      - { series: 'keylane_keys{pool="2",state="quota"}', values: 4x28 0 4x5 }
      - { series: 'keylane_keys{pool="2",state="resting"}', values: 3x35 }
    alert_rule_test:
      - alertname: KeylaneKeysNeedAttention
        eval_time: 32m
        exp_alerts:
          - exp_labels: { pool: "2", state: quota, severity: ticket }
            exp_annotations: { summary: Pool 2 has 4 keys in the state quota }
