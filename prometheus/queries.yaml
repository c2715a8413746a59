# Queries for the Prometheus exporter for PostgreSQL: --extend.query-path=queries.yaml
# Its role needs pg_monitor. See docs/guide-monitoring.md.

# A mirror's row counts its members too, so they are left out.
tidemark:
  query: >-
    SELECT current_database() AS datname, job_name, behind_seconds, failures, rejected_rows,
      dead_items, waiting_items, gaps, failed_posts, enabled, stale,
      extract(epoch FROM succeeded_at)::float8 AS last_success_timestamp_seconds,
      runs_total, failed_runs_total, rows_read_total, rows_inserted_total, rows_updated_total,
      rows_deleted_total, rows_rejected_total
    FROM tidemark.metrics WHERE mirror IS NULL
  metrics:
    - datname:
        usage: LABEL
        description: The database
    - job_name:
        usage: LABEL
        description: The job, mirror or queue
    - behind_seconds:
        usage: GAUGE
        description: The age of the newest state of the source that the copy holds
    - failures:
        usage: GAUGE
        description: Failed runs since the last success
    - rejected_rows:
        usage: GAUGE
        description: Rows that were set aside and have not loaded
    - dead_items:
        usage: GAUGE
        description: Items of a queue that have used up their attempts
    - waiting_items:
        usage: GAUGE
        description: Items of a queue that are neither done nor dead
    - gaps:
        usage: GAUGE
        description: Known reasons why the copy may be incomplete until a repair
    - failed_posts:
        usage: GAUGE
        description: How many of notify and after_post failed at their last attempt
    - enabled:
        usage: GAUGE
        description: 1 if the job is enabled
    - stale:
        usage: GAUGE
        description: 1 if it is past stale_after, or should be polled and is not, or has no owner
    - last_success_timestamp_seconds:
        usage: GAUGE
        description: When a run last succeeded
    - runs_total:
        usage: COUNTER
        description: Runs that have ended
    - failed_runs_total:
        usage: COUNTER
        description: Runs that have failed
    - rows_read_total:
        usage: COUNTER
        description: Rows read, or claimed by a queue
    - rows_inserted_total:
        usage: COUNTER
        description: Rows inserted
    - rows_updated_total:
        usage: COUNTER
        description: Rows updated, or handled by a queue
    - rows_deleted_total:
        usage: COUNTER
        description: Rows deleted
    - rows_rejected_total:
        usage: COUNTER
        description: Rows rejected, or items that died
