groups:
  - name: offshift
    rules:
      - alert: BootsFailing
        expr: |
          sum(increase(offshift_boots_total{result="failed"}[15m])) > 2.5
          and sum(increase(offshift_boots_total{result="failed"}[15m])) > 0.8 * sum(increase(offshift_boots_total[15m]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Nearly every boot fails
          runbook: docs/monitoring.md#bootsfailing

      - alert: ServiceDown
        expr: |
          (max by (service) (max_over_time(offshift_service_healthy[1d])) unless on (service) offshift_service_healthy == 1)
          or (up{job="offshift"} == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.service $labels.instance }} is down, or cannot reach NATS"
          runbook: docs/monitoring.md#servicedown

      - alert: StorageUnreachable
        expr: min by (reader) (offshift_levels_readable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "PostgreSQL or JetStream does not answer the reader {{ $labels.reader }}"
          runbook: docs/monitoring.md#storageunreachable

      - alert: FatalErrors
        expr: sum by (cause) (increase(offshift_fatal_errors_total[15m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "Sandboxes keep ending with {{ $labels.cause }}"
          runbook: docs/monitoring.md#fatalerrors

      - alert: PromptsWaiting
        expr: max by (status) (offshift_longest_wait_seconds{status=~"queued|publishing"}) > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A session has been {{ $labels.status }} for over 10 minutes"
          runbook: docs/monitoring.md#promptswaiting

      - alert: AnswersUndelivered
        expr: |
          max by (service) (offshift_oldest_job_seconds{queue=~"callbacks|replies"}) > 600
          or sum by (service) (increase(offshift_job_attempts_total{queue=~"callbacks|replies", result="given_up"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} service cannot deliver an answer"
          runbook: docs/monitoring.md#answersundelivered

      # Sandbox hosts leave requests in the stream while they are full, which PromptsWaiting covers.
      - alert: ConsumerLag
        expr: max by (consumer) (offshift_consumer_lag_seconds{consumer!="sandboxes-sandbox_requested"}) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} is over 5 minutes behind"
          runbook: docs/monitoring.md#consumerlag

      - alert: EventsFailing
        expr: sum by (service) (increase(offshift_event_deliveries_total{result="failed"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} service keeps failing to handle an event"
          runbook: docs/monitoring.md#eventsfailing

      - alert: MessagesParked
        expr: max by (service) (offshift_parked_messages) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.service }} service has parked events that it could not read"
          runbook: docs/monitoring.md#messagesparked

      - alert: DiskNearlyFull
        expr: offshift_disk_free_bytes < 2e9 or (offshift_disk_free_bytes < 50e9 and offshift_disk_free_bytes < 0.1 * offshift_disk_bytes)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full"
          runbook: docs/monitoring.md#disknearlyfull
