# For `promtool test rules`. ALERTS shows all that fire, so each case also shows which do not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: every boot fails, on two replicas of which one restarts
    interval: 1m
    input_series:
      - {series: 'offshift_boots_total{result="failed", instance="a"}', values: 0 1 1 0x20}
      - {series: 'offshift_boots_total{result="failed", instance="b"}', values: 0 0 1 2x20}
      - {series: 'offshift_boots_total{result="ready", instance="a"}', values: 40 40 40 0x20}
      - {series: 'offshift_fatal_errors_total{cause="sandbox_start_failed"}', values: 0 1 2 3x20}
      - {series: 'offshift_fatal_errors_total{cause="host_lost"}', values: 0 1x22}
    promql_expr_test:
      - expr: &firing count by (alertname, cause, service, status, consumer, reader, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="BootsFailing"}', value: 1}
          - {labels: '{alertname="FatalErrors", cause="sandbox_start_failed"}', value: 1}
      - {expr: *firing, eval_time: 22m, exp_samples: []}

  - name: every session is merely slow
    interval: 1m
    input_series:
      - {series: 'offshift_boots_total{result="failed"}', values: 0x60}
      - {series: 'offshift_boots_total{result="ready"}', values: 0x40 1+1x20}
      - {series: 'offshift_sessions{status="booting"}', values: 16x60}
      - {series: 'offshift_longest_wait_seconds{status="booting"}', values: 0+60x60}
      - {series: 'offshift_longest_wait_seconds{status="queued"}', values: 0+60x60}
      - {series: 'offshift_consumer_lag_seconds{consumer="sandboxes-sandbox_requested"}', values: 0+60x60}
      - {series: 'offshift_oldest_job_seconds{service="slack", queue="watches"}', values: 0+60x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples: &only-waiting [{labels: '{alertname="PromptsWaiting", status="queued"}', value: 1}]
      - {expr: *firing, eval_time: 60m, exp_samples: *only-waiting}

  - name: one repository is broken among many
    interval: 1m
    input_series:
      - {series: 'offshift_boots_total{result="failed"}', values: 0+1x20}
      - {series: 'offshift_boots_total{result="ready"}', values: 0+2x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: a service is gone, one replica of another is unwell, and a bot has never run
    interval: 1m
    input_series:
      - {series: 'offshift_service_healthy{service="slack"}', values: 1 1 stale}
      - {series: 'offshift_service_healthy{service="gateway", instance="a"}', values: 1x10}
      - {series: 'offshift_service_healthy{service="gateway", instance="b"}', values: 0x10}
      - {series: 'up{job="offshift", instance="publisher:9090"}', values: 0x10}
      - {series: 'up{job="offshift-bots", instance="linear:9090"}', values: 0x10}
      - {series: 'offshift_levels_readable{reader="sessions"}', values: 1 0x10}
      - {series: 'offshift_levels_readable{reader="jetstream"}', values: 1 0 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="ServiceDown", service="slack"}', value: 1}
          - {labels: '{alertname="ServiceDown", instance="publisher:9090"}', value: 1}
          - {labels: '{alertname="StorageUnreachable", reader="sessions"}', value: 1}

  - name: answers wait or are given up
    interval: 1m
    input_series:
      - {series: 'offshift_oldest_job_seconds{service="slack", queue="replies"}', values: 0+60x20}
      - {series: 'offshift_oldest_job_seconds{service="linear", queue="replies"}', values: 30x20}
      - {series: 'offshift_job_attempts_total{service="gateway", queue="callbacks", result="given_up"}', values: 0x11 1x8}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="AnswersUndelivered", service="slack"}', value: 1}
          - {labels: '{alertname="AnswersUndelivered", service="gateway"}', value: 1}

  - name: consumers lag, fail and park
    interval: 1m
    input_series:
      - {series: 'offshift_consumer_lag_seconds{consumer="slack-prompt_settled"}', values: 0+60x20}
      - {series: 'offshift_event_deliveries_total{service="publisher", result="failed"}', values: 0+2x20}
      - {series: 'offshift_event_deliveries_total{service="gateway", result="failed"}', values: 0 5x20}
      - {series: 'offshift_parked_messages{service="github"}', values: 0x5 1x15}
      - {series: 'offshift_parked_messages{service="gateway"}', values: 0x5 1 1 0x13}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="ConsumerLag", consumer="slack-prompt_settled"}', value: 1}
          - {labels: '{alertname="EventsFailing", service="publisher"}', value: 1}
          - {labels: '{alertname="MessagesParked", service="github"}', value: 1}

  - name: disks fill, and a large one still has room
    interval: 1m
    input_series:
      - {series: 'offshift_disk_bytes{instance="small"}', values: 1e10x10}
      - {series: 'offshift_disk_free_bytes{instance="small"}', values: 1.5e9x10}
      - {series: 'offshift_disk_bytes{instance="usual"}', values: 2e11x10}
      - {series: 'offshift_disk_free_bytes{instance="usual"}', values: 1e10x10}
      - {series: 'offshift_disk_bytes{instance="large"}', values: 4e12x10}
      - {series: 'offshift_disk_free_bytes{instance="large"}', values: 3e11x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="DiskNearlyFull", instance="small"}', value: 1}
          - {labels: '{alertname="DiskNearlyFull", instance="usual"}', value: 1}
