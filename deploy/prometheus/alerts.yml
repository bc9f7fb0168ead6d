# For a job named modcast. A scrape also fails while a server's database is away. Every server
# reports the same tokens and processes, hence max() over those.
groups:
  - name: modcast
    rules:
      - alert: ModcastUnavailable
        expr: absent(up{job="modcast"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server answers, or the database is away. Hosts run only what they have cached.

      - alert: ModcastServerDown
        expr: up{job="modcast"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach the database."

      - alert: ModcastStorageErrors
        # A series begins with its first error, which increase() does not see.
        expr: |
          sum by (instance) (
            increase(modcast_calls_total{code=~"INTERNAL|DATA_LOSS"}[15m]) > 0
            or (
              modcast_calls_total{code=~"INTERNAL|DATA_LOSS"}
              unless last_over_time(modcast_calls_total[1d] offset 15m)
            )
          )
        labels: {severity: critical}
        annotations:
          summary: "The storage of {{ $labels.instance }} has failed a call. See its log."

      - alert: ModcastCallsTurnedAway
        expr: |
          sum by (instance) (rate(modcast_calls_total{code=~"UNAVAILABLE|RESOURCE_EXHAUSTED"}[5m]))
          / sum by (instance) (rate(modcast_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at a limit, or its database is busy."

      - alert: ModcastStartsSlow
        # A program that has a cached release waits 2 seconds for this call.
        expr: |
          histogram_quantile(
            0.99, sum by (instance, le) (rate(modcast_call_seconds_bucket{method="Resolve"}[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is slow to resolve, so programs may start on stale code."

      - alert: ModcastTokensRefused
        expr: sum(rate(modcast_calls_total{code="UNAUTHENTICATED"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls keep coming with a bad token. See 'modcast audit --kind denied'.

      - alert: ModcastTokenExpiring
        expr: max by (token) (modcast_token_expiry_timestamp_seconds) - time() > 0 < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The token {{ $labels.token }} expires within two weeks."

      - alert: ModcastCertificateExpiring
        # Only for a server's own certificate. It does not know HAProxy's.
        expr: modcast_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks."

      - alert: ModcastSwapsFailing
        expr: sum by (ref) (max by (ref, release) (modcast_processes_swap_failed)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} processes could not update to {{ $labels.ref }}. See 'modcast fleet'."
