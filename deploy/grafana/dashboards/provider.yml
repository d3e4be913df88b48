apiVersion: 1
providers:
  - name: streamnb
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
