-- What may be asked by a user who can only read.

-- The jobs in one state that are due between two times, earliest first.
CREATE OR REPLACE FUNCTION threadworks.jobs_in_state(
    queue_name text, wanted threadworks.job_state, due_after timestamptz, due_by timestamptz, most bigint
) RETURNS SETOF threadworks.jobs LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM threadworks.jobs
    WHERE queue = queue_name AND state = wanted AND due_at > due_after AND due_at <= due_by
    ORDER BY due_at, seq LIMIT most;
END $$;

CREATE OR REPLACE FUNCTION threadworks.list_jobs(queue_name text, status text, most bigint)
RETURNS SETOF threadworks.jobs LANGUAGE sql STABLE AS $$
    SELECT job.* FROM (VALUES
        ('waiting', 1, 'orphaned', timestamptz '-infinity', timestamptz 'infinity'),
        ('waiting', 2, 'ready', '-infinity', 'infinity'),
        ('waiting', 2, 'delayed', '-infinity', statement_timestamp()),
        ('waiting', 2, 'backing_off', '-infinity', statement_timestamp()),
        ('waiting', 3, 'behind', '-infinity', 'infinity'),
        ('delayed', 1, 'delayed', statement_timestamp(), 'infinity'),
        ('delayed', 1, 'backing_off', statement_timestamp(), 'infinity'),
        ('running', 1, 'running', '-infinity', 'infinity')
    ) AS part (of_status, rank, state, due_after, due_by),
    threadworks.jobs_in_state(queue_name, part.state::threadworks.job_state, due_after, due_by, most) AS job
    WHERE of_status = status ORDER BY rank, job.due_at, job.seq LIMIT most
$$;

CREATE OR REPLACE FUNCTION threadworks.job_status(queue_name text, job_id uuid) RETURNS text LANGUAGE sql AS $$
    SELECT threadworks.catch_up(queue_name) FROM threadworks.jobs WHERE id = job_id AND unplaced_xid IS NOT NULL;
    SELECT CASE
        WHEN state = 'running' THEN 'running'
        WHEN state IN ('delayed', 'backing_off') AND due_at > statement_timestamp() THEN 'delayed'
        ELSE 'waiting'
    END FROM threadworks.jobs WHERE id = job_id AND queue IS NOT DISTINCT FROM queue_name
    UNION ALL
    SELECT 'dead' FROM threadworks.dead_letters WHERE id = job_id AND queue IS NOT DISTINCT FROM queue_name
    UNION ALL
    SELECT status FROM threadworks.outcomes
    WHERE id = job_id AND queue = queue_name AND expires_at - statement_timestamp() > interval '0'
$$;

CREATE OR REPLACE FUNCTION threadworks.queue_stats(
    queue_name text, OUT backlog bigint, OUT running bigint, OUT delayed bigint, OUT dead_letters bigint,
    OUT moment timestamptz, OUT oldest timestamptz, OUT oldest_due timestamptz, OUT last_death timestamptz,
    OUT is_paused boolean, OUT resumed_at timestamptz, OUT consumer_seen_at timestamptz
) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM threadworks.catch_up(queue_name);
    SELECT pause.resumed_at INTO resumed_at FROM threadworks.pauses AS pause WHERE queue = queue_name;
    is_paused := FOUND AND resumed_at IS NULL;
    SELECT seen_at INTO consumer_seen_at FROM threadworks.heartbeats WHERE queue = queue_name;
    moment := clock_timestamp();
    -- It is one statement, so that the figures are those of one moment.
    WITH held AS (
        SELECT count(*) AS jobs, min(stored_at) AS stored_at, min(lease_until) AS lease_until
        FROM threadworks.jobs AS job LEFT JOIN threadworks.consumers AS consumer ON consumer.id = holder
        WHERE job.queue = queue_name AND state = 'running'
    ), firsts AS (
        SELECT state, stored_at, due_at
        FROM unnest('{ready, orphaned, delayed, backing_off, behind}'::threadworks.job_state[]) AS wanted,
            threadworks.jobs_in_state(queue_name, wanted, '-infinity', 'infinity', 1)
    ), due AS (
        SELECT due_at FROM firsts WHERE state <> 'behind' AND (due_at <= moment OR state IN ('ready', 'orphaned'))
        -- A job is due again once its lease has run out, even if no consumer is left to take it over.
        UNION ALL SELECT lease_until FROM held WHERE lease_until <= moment
        -- An unplaced job may be the first of its key, and it waits for a consumer either way.
        UNION ALL SELECT due_at FROM threadworks.jobs
        WHERE id = ANY (ARRAY(SELECT unnest(threadworks.unplaced_jobs(queue_name, NULL)))) AND due_at <= moment
    )
    SELECT counts.backlog, held.jobs, counts.delayed, counts.dead_letters,
        least(held.stored_at, (SELECT min(stored_at) FROM firsts), (
            SELECT stored_at FROM threadworks.jobs WHERE queue = queue_name AND due_at <> stored_at
            ORDER BY stored_at LIMIT 1
        )),
        (SELECT min(due_at) FROM due),
        (SELECT died_at FROM threadworks.dead_letters WHERE queue = queue_name ORDER BY seq DESC LIMIT 1)
    INTO backlog, running, delayed, dead_letters, oldest, oldest_due, last_death
    FROM threadworks.counts(queue_name) AS counts, held;
END $$;
