# For `promtool test rules`. Each alert is shown series that should fire it and some that should
# not, and all that fires is compared.
rule_files: [../../../deploy/prometheus/alerts.yml]
tests:
  - name: one server goes, then the other
    interval: 1m
    input_series:
      - {series: 'up{job="modcast",instance="a"}', values: 1x4 0x30}
      - {series: 'up{job="modcast",instance="b"}', values: 1x19 0x15}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, token, ref) (ALERTS{alertstate="firing"})
        eval_time: 8m
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="ModcastServerDown",instance="a"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ModcastUnavailable"}', value: 1}

  - name: calls
    interval: 1m
    input_series:
      - {series: 'up{job="modcast",instance="well"}', values: 1x60}
      - {series: 'modcast_calls_total{instance="well",code="OK"}', values: 0+1000x60}
      - {series: 'modcast_calls_total{instance="well",code="UNAVAILABLE"}', values: 0+10x60}
      - {series: 'modcast_calls_total{instance="well",code="INTERNAL"}', values: 3x60}
      - {series: 'modcast_calls_total{instance="first",code="DATA_LOSS"}', values: _x35 1x25}
      - {series: 'modcast_calls_total{instance="again",code="INTERNAL"}', values: 1x35 2x25}
      - {series: 'modcast_calls_total{instance="full",code="OK"}', values: 0+1000x60}
      - {series: 'modcast_calls_total{instance="full",code="RESOURCE_EXHAUSTED"}', values: 0+99x60}
      - {series: 'modcast_calls_total{instance="well",code="UNAUTHENTICATED"}', values: 0+9x60}
      - {series: 'modcast_call_seconds_bucket{instance="well",method="Resolve",le="1"}', values: 0+999x60}
      - {series: 'modcast_call_seconds_bucket{instance="well",method="Resolve",le="5"}', values: 0+1000x60}
      - {series: 'modcast_call_seconds_bucket{instance="well",method="Resolve",le="+Inf"}', values: 0+1000x60}
      - {series: 'modcast_call_seconds_bucket{instance="slow",method="Resolve",le="1"}', values: 0+900x60}
      - {series: 'modcast_call_seconds_bucket{instance="slow",method="Resolve",le="5"}', values: 0+1000x60}
      - {series: 'modcast_call_seconds_bucket{instance="slow",method="Resolve",le="+Inf"}', values: 0+1000x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="ModcastStorageErrors",instance="first"}', value: 1}
          - {labels: '{alertname="ModcastStorageErrors",instance="again"}', value: 1}
          - {labels: '{alertname="ModcastCallsTurnedAway",instance="full"}', value: 1}
          - {labels: '{alertname="ModcastStartsSlow",instance="slow"}', value: 1}
          - {labels: '{alertname="ModcastTokensRefused"}', value: 1}

  - name: gauges
    interval: 1m
    input_series:
      - {series: 'up{job="modcast",instance="a"}', values: 1x30}
      - {series: 'modcast_token_expiry_timestamp_seconds{instance="a",token="soon"}', values: 86400x30}
      - {series: 'modcast_token_expiry_timestamp_seconds{instance="b",token="soon"}', values: 86400x30}
      - {series: 'modcast_token_expiry_timestamp_seconds{instance="a",token="later"}', values: 2000000x30}
      - {series: 'modcast_token_expiry_timestamp_seconds{instance="a",token="over"}', values: 60x30}
      - {series: 'modcast_certificate_expiry_timestamp_seconds{instance="a"}', values: 86400x30}
      - {series: 'modcast_certificate_expiry_timestamp_seconds{instance="b"}', values: 2000000x30}
      - {series: 'modcast_processes_swap_failed{instance="a",ref="prod",release="1"}', values: 2x30}
      - {series: 'modcast_processes_swap_failed{instance="b",ref="prod",release="1"}', values: 2x30}
      - {series: 'modcast_processes_swap_failed{instance="a",ref="test",release="1"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ModcastTokenExpiring",token="soon"}', value: 1}
          - {labels: '{alertname="ModcastCertificateExpiring",instance="a"}', value: 1}
          - {labels: '{alertname="ModcastSwapsFailing",ref="prod"}', value: 1}
