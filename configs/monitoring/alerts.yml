# Prometheus's alerting rules for Tessel. Add this file to rule_files, and name the scrape job "tessel".
groups:
  - name: tessel
    rules:
      - alert: TesselControllerDown
        # Of several controllers, only the one that leads serves metrics.
        expr: max(up{job="tessel"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller answers. Running jobs go on, but none can start.
          remedy: Run `tessel doctor` on the controller's machine.

      - alert: TesselNodeDown
        expr: tessel_node_state{state=~"down|unknown"} == 1 unless on (node) tessel_node_maintenance == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} is {{ $labels.state }}.
          remedy: "`tessel nodes {{ $labels.node }}` gives the cause."

      - alert: TesselGPUDown
        expr: tessel_gpu_faulty == 1 unless on (node) tessel_node_maintenance == 1
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.model }} of {{ $labels.node }} has a fault, and takes no jobs.
          remedy: "`tessel nodes {{ $labels.node }}` gives the cause."

      - alert: TesselGPUErrors
        expr: increase(tessel_gpu_errors_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.model }} of {{ $labels.node }} has had many errors in an hour.
          remedy: "`tessel events --node {{ $labels.node }}` lists them. A job's own bugs cause some."

      - alert: TesselGPUHot
        expr: tessel_gpu_temperature_celsius > 87
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.model }} of {{ $labels.node }} is at {{ $value }} C.
          remedy: Check the machine's fans and air.

      - alert: TesselGPUHeldButUnused
        expr: tessel_gpu_held_ratio == 1 and on (uuid) max_over_time(tessel_gpu_utilization_ratio[10m]) < 0.01 and on () sum(tessel_jobs_waiting) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.user }} holds a GPU of {{ $labels.node }} without using it, while jobs wait."
          remedy: "`tessel report --waste` names the job. A queue's idle_after stops such jobs."

      - alert: TesselLongWait
        expr: tessel_oldest_wait_seconds > 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: A job has waited {{ $value | humanizeDuration }} in the queue {{ $labels.queue }}.
          remedy: "`tessel why ID` says what it waits for."

      - alert: TesselBudgetLow
        expr: tessel_budget_used_gpu_seconds / (tessel_budget_gpu_seconds > 0) >= 0.8
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.user }}{{ $labels.account }} has used {{ $value | humanizePercentage }} of its budget."
          remedy: "`tessel policy set` raises it."

      - alert: TesselSlowCommits
        expr: histogram_quantile(0.99, rate(tessel_commit_seconds_bucket[10m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The controller's commits take over a second.
          remedy: Check the disk or the database server.

      - alert: TesselMessagesFailing
        expr: increase(tessel_alert_failures_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Messages cannot be delivered to the webhook or the mail server.
          remedy: The controller's log gives the cause.
