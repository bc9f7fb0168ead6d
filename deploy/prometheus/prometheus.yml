# Scrape each server itself, not a balancer: the counters are each server's own.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: modcast
    scheme: https
    # From: modcast token create prometheus --role audit
    authorization: {credentials_file: /etc/prometheus/modcast.token}
    tls_config: {ca_file: /etc/prometheus/modcast-ca.pem}
    static_configs:
      - targets: ["modcast1.example.org:7412", "modcast2.example.org:7412"]
