# Prometheus alert rules for threadworks pools. List this file under rule_files, and fit the thresholds to your load.
groups:
  - name: threadworks
    rules:
      - alert: ThreadworksTasksRefused
        expr: >-
          increase(threadworks_tasks_rejected_total[5m])
          + ignoring(outcome) increase(threadworks_tasks_ended_total{outcome="discarded"}[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.pool }} is rejecting or discarding tasks
          description: Add threads, or find what has slowed its tasks.

      - alert: ThreadworksQueueWaitHigh
        expr: threadworks_oldest_queued_seconds > 5
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Tasks in pool {{ $labels.pool }} wait {{ $value | humanizeDuration }}
          description: Callers may time out before their tasks start. Add threads or shorten the queue.

      - alert: ThreadworksQueueNearlyFull
        expr: threadworks_queued_tasks / (threadworks_queue_capacity > 0) >= 0.8
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The queue of pool {{ $labels.pool }} is {{ $value | humanizePercentage }} full
          description: Once it is full and every thread is busy, the rejection policy applies.

      - alert: ThreadworksMaxThreadsHidden
        expr: >-
          (deriv(threadworks_queued_tasks[5m]) > 0)
          and (min_over_time(threadworks_queued_tasks[5m]) > threadworks_threads)
          and (threadworks_threads < threadworks_max_threads)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} queues more and more tasks while below max_threads
          description: Set growth to threads-first, or raise core_threads. Lowering queue_capacity works too, but rejects new tasks until the backlog has drained.

      - alert: ThreadworksThreadsBusy
        expr: threadworks_active_threads / threadworks_max_threads >= 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} uses {{ $value | humanizePercentage }} of its threads
          description: It has no room for a burst.

      - alert: ThreadworksTaskRunsLong
        expr: threadworks_longest_running_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: A task in pool {{ $labels.pool }} has run for {{ $value | humanizeDuration }}
          description: The console shows its name, and whether its thread is blocked.

      - alert: ThreadworksTasksPanic
        expr: increase(threadworks_tasks_ended_total{outcome="panicked"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Tasks in pool {{ $labels.pool }} are panicking
          description: The pool has lost no thread. The program's log has the messages.

      - alert: ThreadworksConfigNotApplied
        expr: threadworks_config_ok == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The config of {{ $labels.instance }} is rejected or cannot be read
          description: The last good settings hold, but a restart may fail. See /api/config.

      - alert: ThreadworksNoticesLost
        expr: increase(threadworks_alarm_notices_undelivered_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Alarm notices from {{ $labels.instance }} are not arriving
          description: The program's log names the webhook and what it answered.

      - alert: ThreadworksWatcherPanics
        expr: increase(threadworks_ops_panics_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A thread that watches the pools of {{ $labels.instance }} has panicked
          description: It carries on. The program's log has the message.

      - alert: ThreadworksFleetStoreDown
        expr: min by (job) (threadworks_fleet_store_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replica of {{ $labels.job }} cannot use its fleet's store
          description: Its pools keep their settings, but a restart loses those of the fleet. See /api/instance.

      - alert: ThreadworksFleetChangeRefused
        expr: max by (job, pool) (threadworks_fleet_changes_refused) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A replica cannot take a change of the fleet to pool {{ $labels.pool }}
          description: It keeps its earlier settings. See /api/fleet/changes for the cause.

      # Replicas share a job queue, so the rules below give one alert for each queue of each scrape job.
      - alert: ThreadworksJobQueueDown
        expr: min by (job, queue) (threadworks_job_queue_up) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Job queue {{ $labels.queue }} cannot be read
          description: One replica or more cannot read it. See /api/job-queues for the error.

      - alert: ThreadworksJobQueueStalled
        expr: max by (job, queue) (threadworks_job_queue_oldest_due_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A due job in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}
          description: Its workers are stopped or too few.

      # A queue that says when its newest dead letter died is taken at its word. For any other, the count must be above
      # its lowest of the last 15 minutes, or above the last that was seen before those, which is 0 for a new queue.
      - alert: ThreadworksDeadLetters
        expr: >-
          time() - max by (job, queue) (threadworks_job_queue_last_dead_letter_timestamp_seconds) < 900
          or (
            max by (job, queue) (threadworks_job_queue_dead_letters)
              > min_over_time((max by (job, queue) (threadworks_job_queue_dead_letters))[15m:1m])
            or max by (job, queue) (threadworks_job_queue_dead_letters) > (
              last_over_time((max by (job, queue) (threadworks_job_queue_dead_letters))[1d:5m] offset 15m)
              or 0 * max by (job, queue) (threadworks_job_queue_dead_letters)
            )
          ) unless max by (job, queue) (threadworks_job_queue_last_dead_letter_timestamp_seconds)
        labels:
          severity: warning
        annotations:
          summary: Job queue {{ $labels.queue }} has new dead letters
          description: Jobs have used up their attempts.
