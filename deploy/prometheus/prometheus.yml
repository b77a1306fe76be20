global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# A target must be one process. List each replica and each sandbox host under an address of its own.
scrape_configs:
  - job_name: offshift
    static_configs:
      - targets:
          - sessions:9090
          - projects:9090
          - publisher:9090
          - browser:9090
          - evaluations:9090
          - gateway:9090
          - sandboxes:9090

  # A bot that has never run raises no alert.
  - job_name: offshift-bots
    static_configs:
      - targets: [slack:9090, linear:9090, github:9090]
