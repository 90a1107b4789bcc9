-- A queue's counts. Each change adds a tally, so that no writer waits for another, and the counts are their sums. A
-- restore or a change with triggers off makes those wrong. So a short list is counted outright, and a long one again
-- now and then.

-- As admit_job, this can run with the owner's rights.
CREATE OR REPLACE FUNCTION threadworks.after_jobs_added() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    queue_name pg_catalog.text;
BEGIN
    FOR queue_name IN
        INSERT INTO threadworks.job_tallies (queue, backlog, delayed)
        SELECT queue, count(*), count(*) FILTER (WHERE state IN ('delayed', 'backing_off')) FROM changed GROUP BY queue
        RETURNING queue
    LOOP
        -- Transactions that notify commit one at a time. So only one does at any moment, and a consumer that it has
        -- woken looks again soon for the jobs of the others. One that has notified could not be prepared.
        IF current_setting('max_prepared_transactions') = '0'
            AND pg_try_advisory_xact_lock(x'54574A4E'::integer, hashtext(queue_name))
        THEN
            PERFORM pg_notify('threadworks_jobs', queue_name);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION threadworks.after_job_moved() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadworks.job_tallies (queue, delayed)
    VALUES (NEW.queue, CASE WHEN NEW.state IN ('delayed', 'backing_off') THEN 1 ELSE -1 END);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION threadworks.after_dead_letters_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadworks.job_tallies (queue, dead_letters)
    SELECT queue, count(*) * CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END FROM changed GROUP BY queue;
    RETURN NULL;
END $$;

-- Counts up to `most` jobs and as many dead letters, or all if that is NULL.
CREATE OR REPLACE FUNCTION threadworks.count_rows(
    queue_name text, most bigint, OUT backlog bigint, OUT delayed bigint, OUT dead_letters bigint
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT count(*), count(*) FILTER (WHERE state IN ('delayed', 'backing_off')) INTO backlog, delayed
    FROM (
        SELECT state FROM threadworks.jobs WHERE queue = queue_name ORDER BY state DESC, due_at DESC LIMIT most
    ) AS jobs;
    SELECT count(*) INTO dead_letters
    FROM (SELECT FROM threadworks.dead_letters WHERE queue = queue_name ORDER BY seq DESC LIMIT most) AS letters;
END $$;

-- `counted_at` is the time of the full count that the sums start from, and NULL if they cannot be trusted.
CREATE OR REPLACE FUNCTION threadworks.sum_tallies(
    queue_name text, OUT backlog bigint, OUT delayed bigint, OUT dead_letters bigint, OUT tallies bigint,
    OUT counted_at timestamptz
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT sum(tally.backlog), sum(tally.delayed), sum(tally.dead_letters), count(*),
        CASE WHEN bool_and(counted_by::xid = xmin) THEN max(tally.counted_at) END
    INTO backlog, delayed, dead_letters, tallies, counted_at
    FROM threadworks.job_tallies AS tally WHERE queue = queue_name;
END $$;

CREATE OR REPLACE FUNCTION threadworks.counts(
    queue_name text, OUT backlog bigint, OUT delayed bigint, OUT dead_letters bigint
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    sums record := threadworks.sum_tallies(queue_name);
    most bigint := CASE WHEN sums.counted_at IS NOT NULL THEN 1000 END;
BEGIN
    SELECT * INTO backlog, delayed, dead_letters FROM threadworks.count_rows(queue_name, most);
    IF backlog = most THEN
        backlog := greatest(sums.backlog, most);
        delayed := greatest(sums.delayed, delayed);
    END IF;
    IF dead_letters = most THEN
        dead_letters := greatest(sums.dead_letters, most);
    END IF;
END $$;
