# Example Prometheus alert rules. docs/operations/monitoring.md has the metrics and the scrape job.
# Every API process reports for the whole service, so the rules take `max`, never `sum`, across them.

groups:
  - name: rainfront-service
    rules:
      - alert: RainfrontDown
        expr: absent(rainfront_database_up)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No API process can be scraped. Check the service and the scraper's key.

      - alert: RainfrontDatabaseDown
        expr: min(rainfront_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database does not answer, so uploads are refused.

      - alert: RainfrontDiskFull
        expr: max(max_over_time(rainfront_database_refuses_writes[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: The database refuses writes. Check its disk.

      - alert: RainfrontRedisDown
        expr: min(rainfront_queue_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis does not answer. Uploads are kept, but no nowcast is made.

      - alert: RainfrontWorkerMissing
        expr: max by (kind) (rainfront_worker_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.kind }} worker is running.

      - alert: RainfrontWorkerFailing
        expr: max by (kind) (max_over_time(rainfront_worker_failing[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.kind }} worker cannot store its work. Check its log and the disks.

      - alert: RainfrontServerErrors
        expr: sum(max by (route, status) (rate(rainfront_http_requests_total{status=~"5.."}[5m]))) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests are failing. The API's log has the cause.

      - alert: RainfrontThrottling
        expr: max by (route) (rate(rainfront_http_requests_total{status="429"}[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Callers of {{ $labels.route }} keep meeting a limit on rate or queue depth.

  - name: rainfront-domains
    rules:
      - alert: RainfrontNowcastStale
        expr: max by (domain) (rainfront_domain_stale * rainfront_domain_live) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Domain {{ $labels.domain }} has no current nowcast.

      # One source can stop while the other keeps the nowcast current.
      - alert: RainfrontFeedStopped
        expr: >-
          max by (domain, source) (rainfront_observation_age_seconds)
          > on (domain) group_left max by (domain) (rainfront_domain_stale_after_seconds)
          and on (domain) rainfront_domain_live == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing has come from the {{ $labels.source }} of domain {{ $labels.domain }}.

      - alert: RainfrontWatchesBlind
        expr: max by (domain) (rainfront_watches{state="blind"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} watches in domain {{ $labels.domain }} cannot see, and would not alert."

      - alert: RainfrontNowcastSlow
        expr: max by (domain) (rainfront_upload_to_nowcast_seconds * rainfront_domain_live) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nowcasts of domain {{ $labels.domain }} come over a minute after their data.

      - alert: RainfrontBacklog
        expr: max by (domain, kind) (rainfront_queue_wait_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} jobs of domain {{ $labels.domain }} wait over 5 minutes.

      - alert: RainfrontQueueNearlyFull
        expr: >-
          max by (domain) (rainfront_queue_depth{kind="ingest"})
          > 0.8 * scalar(min(rainfront_queue_limit))
        labels: {severity: critical}
        annotations:
          summary: Domain {{ $labels.domain }} will soon refuse uploads.

      - alert: RainfrontJobsFailing
        expr: max by (domain, kind) (rainfront_jobs_failed_last_hour) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} jobs of domain {{ $labels.domain }} failed within an hour."

      - alert: RainfrontFallingBack
        expr: >-
          sum by (domain) (max by (domain, model) (rainfront_nowcasts_last_hour{fallback="true"}))
          > 0.5 * sum by (domain) (max by (domain, model, fallback) (rainfront_nowcasts_last_hour))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most nowcasts of domain {{ $labels.domain }} fall back. See their fallback_reason.

      # With few events a score is noise.
      - alert: RainfrontNoSkill
        expr: >-
          max by (domain, model) (rainfront_skill_ets{truth="grid", threshold_mm="1", model!="persistence"})
          < on (domain) group_left
          max by (domain) (rainfront_skill_ets{truth="grid", threshold_mm="1", model="persistence"})
          and on (domain, model) rainfront_skill_events{truth="grid", threshold_mm="1"} > 1000
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: Model {{ $labels.model }} trails persistence in domain {{ $labels.domain }}.
