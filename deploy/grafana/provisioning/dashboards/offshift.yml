apiVersion: 1
providers:
  - name: offshift
    folder: offshift
    type: file
    options: {path: /etc/grafana/dashboards}
