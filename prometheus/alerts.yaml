# Alert rules for the metrics of queries.yaml. See docs/guide-monitoring.md.
groups:
  - name: tidemark
    rules:
      - alert: TidemarkJobFailing
        expr: tidemark_failures > 0 and tidemark_enabled == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.job_name }} is failing
          description: The column detail of tidemark.status has the error.

      - alert: TidemarkJobStale
        expr: tidemark_stale == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.job_name }} is not running
          description: The column detail of tidemark.status says why.

      # Set the limit above the longest time that you expect between two runs of a job.
      - alert: TidemarkJobBehind
        expr: tidemark_behind_seconds > 7200 and tidemark_enabled == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.job_name }} is over two hours behind its source
          description: tidemark.status shows its last run, and the progress of one that is under way.

      - alert: TidemarkCopyIncomplete
        expr: tidemark_rejected_rows + tidemark_gaps > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The copy of job {{ $labels.job_name }} is incomplete
          description: The column detail of tidemark.status says why.

      - alert: TidemarkDeadItems
        expr: tidemark_dead_items > 0
        labels:
          severity: warning
        annotations:
          summary: Queue {{ $labels.job_name }} has dead items
          description: tidemark.queue_item has their errors, and tidemark.retry_items() retries them.

      - alert: TidemarkPostFailing
        expr: tidemark_failed_posts > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An alert or the after_post of job {{ $labels.job_name }} is not delivered
          description: The column detail of tidemark.status says why.

      # Without this rule, a query that fails would silence all the others.
      - alert: TidemarkMetricsMissing
        expr: absent(tidemark_enabled)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No metrics of tidemark are being scraped
          description: Look in the exporter's log. Its role needs pg_monitor, in a database that has jobs.
