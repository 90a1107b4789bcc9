-- What is done for a queue now and then, by one transaction at a time. Nobody waits for a turn.

CREATE OR REPLACE FUNCTION threadworks.may_keep_house(queue_name text) RETURNS boolean LANGUAGE sql AS $$
    SELECT pg_try_advisory_xact_lock(x'54574A48'::integer, hashtext(queue_name))
$$;

-- Sums up the tallies, decides contested keys and removes what has expired. Says whether a recount is due: the longer
-- that takes, the less often.
CREATE OR REPLACE FUNCTION threadworks.tidy_queue(queue_name text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    sums record;
BEGIN
    IF NOT threadworks.may_keep_house(queue_name) THEN
        RETURN false;
    END IF;
    PERFORM threadworks.decide_contested_keys(queue_name);
    sums := threadworks.sum_tallies(queue_name);
    IF sums.tallies > 20 THEN
        WITH summed AS (
            DELETE FROM threadworks.job_tallies WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM threadworks.job_tallies WHERE queue = queue_name AND counted_at IS NULL LIMIT 100000
            )) RETURNING *
        )
        INSERT INTO threadworks.job_tallies (queue, backlog, delayed, dead_letters)
        SELECT queue, sum(backlog), sum(delayed), sum(dead_letters) FROM summed GROUP BY queue;
    END IF;
    DELETE FROM threadworks.key_floors WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM threadworks.key_floors WHERE noted_at < moment - interval '5 minutes'
        ORDER BY noted_at LIMIT 20000 FOR UPDATE SKIP LOCKED
    ));
    DELETE FROM threadworks.unique_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM threadworks.unique_keys WHERE expires_at <= moment
            AND key NOT IN (SELECT key FROM threadworks.contested_keys)
        ORDER BY expires_at LIMIT 20000 FOR UPDATE SKIP LOCKED
    ));
    DELETE FROM threadworks.outcomes WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM threadworks.outcomes WHERE expires_at <= moment
        ORDER BY expires_at LIMIT 100000 FOR UPDATE SKIP LOCKED
    ));
    RETURN (abs(extract(epoch FROM moment - sums.counted_at)) < 10 + least(sums.backlog * 0.0003, 3600)) IS NOT TRUE;
END $$;

-- Reads all of a queue, and mends what a restore, or a change with triggers off, has left wrong.
CREATE OR REPLACE FUNCTION threadworks.recount(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    job threadworks.arriving_jobs;
BEGIN
    IF NOT threadworks.may_keep_house(queue_name) THEN
        RETURN;
    END IF;
    -- Here, a job that another transaction can see is one that no trigger has moved on.
    FOR job IN DELETE FROM threadworks.arriving_jobs WHERE queue = queue_name RETURNING * LOOP
        PERFORM threadworks.admit_job(
            queue_name, job.id, job.payload, job.due_at, job.order_key, job.held_key, 0, false
        );
    END LOOP;

    DELETE FROM threadworks.unique_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM threadworks.unique_keys AS held
        WHERE expires_at IS NULL AND queue = queue_name AND NOT EXISTS (SELECT FROM threadworks.jobs WHERE id = held.id)
        FOR UPDATE SKIP LOCKED
    ));

    INSERT INTO threadworks.keys_to_advance (queue, order_key)
    SELECT queue_name, line.order_key FROM (
        SELECT DISTINCT order_key FROM threadworks.jobs WHERE queue = queue_name AND state = 'behind'
    ) AS line, LATERAL (
        SELECT state FROM threadworks.jobs
        WHERE queue = queue_name AND order_key = line.order_key AND unplaced_xid IS NULL
        ORDER BY seq LIMIT 1
    ) AS first
    WHERE first.state = 'behind';

    -- In one snapshot, the tallies that go are those of exactly the changes that are counted.
    WITH replaced AS (DELETE FROM threadworks.job_tallies WHERE queue = queue_name)
    INSERT INTO threadworks.job_tallies (queue, backlog, delayed, dead_letters, counted_at, counted_by)
    SELECT queue_name, *, clock_timestamp(), pg_current_xact_id() FROM threadworks.count_rows(queue_name, NULL);
END $$;

-- What a producer or a reader does for a queue that may have no consumer. Someone waits for it, so it recounts a long
-- queue only if that must be counted anyway.
CREATE OR REPLACE FUNCTION threadworks.stand_in_for_consumer(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM threadworks.place_jobs(queue_name, NULL), threadworks.advance_noted_keys(queue_name, '-infinity');
    IF threadworks.tidy_queue(queue_name) THEN
        PERFORM threadworks.recount(queue_name) FROM threadworks.sum_tallies(queue_name)
        WHERE counted_at IS NULL OR backlog + dead_letters <= 100000;
    END IF;
END $$;

-- Brings a queue up to date before it is read, if it has jobs or tallies that no consumer sees to, and this user may.
CREATE OR REPLACE FUNCTION threadworks.catch_up(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_read_only') = 'off'
        AND has_table_privilege('threadworks.jobs', 'UPDATE')
        AND has_table_privilege('threadworks.job_tallies', 'DELETE')
        AND (
            threadworks.unplaced_jobs(queue_name, NULL) <> '{}'
            OR EXISTS (SELECT FROM threadworks.contested_keys WHERE queue = queue_name)
            OR EXISTS (SELECT FROM threadworks.job_tallies WHERE queue = queue_name OFFSET 10000)
            OR (threadworks.sum_tallies(queue_name)).counted_at < clock_timestamp() - interval '15 seconds'
        )
    THEN
        PERFORM threadworks.stand_in_for_consumer(queue_name);
    END IF;
END $$;
