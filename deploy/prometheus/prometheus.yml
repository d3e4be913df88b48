global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One monitor has the figures of all the workers.
  # If it has a token, add `authorization: {credentials_file: /path/to/token}`.
  - job_name: streamnb
    static_configs:
      - targets: ["monitor:8642"]
