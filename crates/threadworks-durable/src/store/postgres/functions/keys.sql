-- Order by key.
--
-- 1. A job with a key is stored as 'behind' and unplaced. Its `seq` is drawn as its transaction commits. That takes no
--    lock and reads nothing, so the application's transaction waits for no other and conflicts with none.
-- 2. The library's own transactions place such jobs, in the order of `seq`, at the end of their key's line. One does so
--    at a time in a queue, and it draws each `seq` anew. So a line's jobs become visible in the order of their `seq`.
-- 3. Only the first visible job of a line is ever in a state other than 'behind'.
-- 4. Whoever deletes that job lets the next one go. It cannot see a job that is just being placed, so each job that is
--    placed behind another transaction's leaves a note in keys_to_advance.
-- 5. A note is dropped only by someone who has locked the line's first job. Whoever deletes that job later sees all
--    that the note was about.
--
-- While any transaction is open, an index keeps the entries of all jobs that have ended since it began. So no search
-- here starts at the beginning: a line is searched from its floor, and unplaced jobs from the last snapshot that showed
-- none.

-- Numbers keep up with the clock, in microseconds. So they still rise in a copy that was made without its sequences, as
-- by replication. Only one transaction at a time moves a sequence, or it could go back.
CREATE OR REPLACE FUNCTION threadworks.advance_sequence() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    micros bigint := date_part('epoch', clock_timestamp()) * 1000000;
BEGIN
    IF nextval(TG_ARGV[0]) < micros - 1000000 THEN
        PERFORM setval(TG_ARGV[0], micros) WHERE CASE
            WHEN pg_try_advisory_xact_lock(x'54574A51'::integer, TG_RELID::integer)
            THEN nextval(TG_ARGV[0]) < micros - 1000000
        END;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION threadworks.floor_of_line(queue_name text, job_key text) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((
        SELECT seq FROM threadworks.key_floors WHERE queue = queue_name AND order_key = job_key
        ORDER BY seq DESC LIMIT 1
    ), 0);
END $$;

CREATE OR REPLACE FUNCTION threadworks.state_when_first(due timestamptz, moment timestamptz)
RETURNS threadworks.job_state LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN due > moment THEN 'delayed'::threadworks.job_state ELSE 'ready' END
$$;

-- Says whether this transaction has the sole right to place a queue's jobs. Nobody waits for it.
CREATE OR REPLACE FUNCTION threadworks.may_place_jobs(queue_name text) RETURNS boolean LANGUAGE sql AS $$
    SELECT pg_try_advisory_xact_lock(x'54574A4B'::integer, hashtext(queue_name))
$$;

-- Gives the state for a job that is about to be placed at the end of its line.
CREATE OR REPLACE FUNCTION threadworks.join_line(queue_name text, job_key text, due timestamptz)
RETURNS threadworks.job_state LANGUAGE plpgsql AS $$
DECLARE
    floor_seq bigint := threadworks.floor_of_line(queue_name, job_key);
    follows_own_job boolean;
BEGIN
    SELECT xmin = pg_current_xact_id()::xid INTO follows_own_job FROM threadworks.jobs
    WHERE queue = queue_name AND order_key = job_key AND unplaced_xid IS NULL AND seq > floor_seq
    ORDER BY seq DESC LIMIT 1;
    IF NOT FOUND THEN
        RETURN threadworks.state_when_first(due, clock_timestamp());
    END IF;
    IF NOT follows_own_job THEN
        INSERT INTO threadworks.keys_to_advance (queue, order_key) VALUES (queue_name, job_key);
    END IF;
    RETURN 'behind';
END $$;

-- Adds a job to the end of the backlog. It may be placed at once only if `place_jobs` has left none unplaced.
--
-- This can run with the owner's rights. A variable's type is looked up once in a session, on the first caller's path,
-- so each names its schema.
CREATE OR REPLACE FUNCTION threadworks.admit_job(
    queue_name text, job_id uuid, job text, due timestamptz, job_key text, job_held_key text, runs integer,
    is_placed boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment pg_catalog.timestamptz := clock_timestamp();
    first_state threadworks.job_state := threadworks.state_when_first(due, moment);
    unplaced pg_catalog.xid8;
BEGIN
    IF job_key IS NOT NULL AND is_placed THEN
        first_state := threadworks.join_line(queue_name, job_key, due);
    ELSIF job_key IS NOT NULL THEN
        first_state := 'behind';
        unplaced := pg_current_xact_id();
    END IF;
    INSERT INTO threadworks.jobs (
        id, queue, stored_at, due_at, state, attempts, order_key, held_key, unplaced_xid, payload
    ) VALUES (
        job_id, queue_name, moment, greatest(due, moment), first_state, runs, job_key, job_held_key, unplaced, job
    );
END $$;

-- The first 500 unplaced jobs, of those that were not yet committed in a snapshot if one is given.
CREATE OR REPLACE FUNCTION threadworks.unplaced_jobs(queue_name text, since pg_snapshot) RETURNS uuid[]
LANGUAGE plpgsql AS $$
BEGIN
    IF since IS NULL THEN
        RETURN ARRAY(
            SELECT id FROM threadworks.jobs WHERE queue = queue_name AND unplaced_xid IS NOT NULL ORDER BY seq LIMIT 500
        );
    END IF;
    RETURN ARRAY(
        WITH new AS MATERIALIZED (
            (
                SELECT id, seq FROM threadworks.jobs
                WHERE queue = queue_name AND unplaced_xid >= pg_snapshot_xmax(since)
                ORDER BY unplaced_xid
            )
            UNION ALL
            SELECT id, seq FROM pg_snapshot_xip(since) AS was_open, LATERAL (
                SELECT id, seq FROM threadworks.jobs WHERE queue = queue_name AND unplaced_xid = was_open OFFSET 0
            ) AS added
        )
        SELECT id FROM new ORDER BY seq LIMIT 500
    );
END $$;

-- Places some unplaced jobs. `all_placed_in` is a snapshot whose jobs have all been placed, or NULL if none is known.
CREATE OR REPLACE FUNCTION threadworks.place_jobs(
    queue_name text, INOUT all_placed_in pg_snapshot, OUT has_more boolean
) LANGUAGE plpgsql AS $$
DECLARE
    snapshot pg_snapshot := pg_current_snapshot();
    unplaced uuid[] := threadworks.unplaced_jobs(queue_name, all_placed_in);
    job_id uuid;
    job record;
    held_up text[] := '{}';
    placed_state threadworks.job_state;
BEGIN
    has_more := false;
    IF unplaced <> '{}' THEN
        IF NOT threadworks.may_place_jobs(queue_name) THEN
            RETURN;
        END IF;
        -- Whoever had the right before may have placed them.
        unplaced := threadworks.unplaced_jobs(queue_name, all_placed_in);
    END IF;
    FOREACH job_id IN ARRAY unplaced LOOP
        SELECT order_key, due_at INTO job FROM threadworks.jobs WHERE id = job_id FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            held_up := held_up || ARRAY(SELECT order_key FROM threadworks.jobs WHERE id = job_id);
        ELSIF job.order_key <> ALL (held_up) THEN
            placed_state := threadworks.join_line(queue_name, job.order_key, job.due_at);
            UPDATE threadworks.jobs SET seq = DEFAULT, unplaced_xid = NULL, state = placed_state WHERE id = job_id;
        END IF;
    END LOOP;
    has_more := cardinality(unplaced) = 500 AND held_up = '{}';
    all_placed_in := CASE WHEN cardinality(unplaced) < 500 AND held_up = '{}' THEN snapshot END;
END $$;

-- Lets the first job of a line go, if it is behind. It waits for no lock, and leaves a note instead.
CREATE OR REPLACE FUNCTION threadworks.advance_key(queue_name text, job_key text, after_seq bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    first_id uuid;
    first_state threadworks.job_state;
BEGIN
    SELECT id INTO first_id FROM threadworks.jobs
    WHERE queue = queue_name AND order_key = job_key AND unplaced_xid IS NULL AND seq > after_seq ORDER BY seq LIMIT 1;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT state INTO first_state FROM threadworks.jobs WHERE id = first_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO threadworks.keys_to_advance (queue, order_key) VALUES (queue_name, job_key);
    ELSIF first_state = 'behind' THEN
        UPDATE threadworks.jobs
        SET state = threadworks.state_when_first(due_at, moment), due_at = greatest(due_at, moment)
        WHERE id = first_id;
    END IF;
END $$;

-- Acts on the notes that were made since a time, and says whether there may be more.
CREATE OR REPLACE FUNCTION threadworks.advance_noted_keys(queue_name text, since timestamptz) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    notes tid[] := ARRAY(
        SELECT ctid FROM threadworks.keys_to_advance WHERE queue = queue_name AND noted_at >= since
        ORDER BY noted_at LIMIT 500 FOR UPDATE SKIP LOCKED
    );
    job_key text;
BEGIN
    IF notes <> '{}' THEN
        FOR job_key IN
            WITH taken AS (DELETE FROM threadworks.keys_to_advance WHERE ctid = ANY (notes) RETURNING order_key)
            SELECT DISTINCT order_key FROM taken
        LOOP
            PERFORM threadworks.advance_key(queue_name, job_key, threadworks.floor_of_line(queue_name, job_key));
        END LOOP;
    END IF;
    RETURN cardinality(notes) = 500;
END $$;

-- It is a trigger so that jobs may be deleted by hand.
CREATE OR REPLACE FUNCTION threadworks.after_jobs_removed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadworks.job_tallies (queue, backlog, delayed)
    SELECT queue, -count(*), -count(*) FILTER (WHERE state IN ('delayed', 'backing_off')) FROM changed GROUP BY queue;
    IF NOT EXISTS (SELECT FROM changed WHERE held_key IS NOT NULL OR order_key IS NOT NULL AND state <> 'behind') THEN
        RETURN NULL;
    END IF;
    IF EXISTS (SELECT FROM changed WHERE held_key IS NOT NULL) THEN
        DELETE FROM threadworks.unique_keys WHERE id = ANY (ARRAY(SELECT id FROM changed WHERE held_key IS NOT NULL));
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- This transaction would miss the jobs that were placed since it began.
        INSERT INTO threadworks.keys_to_advance (queue, order_key)
        SELECT queue, order_key FROM changed WHERE order_key IS NOT NULL AND state <> 'behind';
        RETURN NULL;
    END IF;
    PERFORM threadworks.advance_key(gone.queue, gone.order_key, gone.seq)
    FROM changed AS gone, LATERAL (
        SELECT FROM threadworks.jobs
        WHERE queue = gone.queue AND order_key = gone.order_key AND unplaced_xid IS NULL AND seq > gone.seq
        ORDER BY seq LIMIT 1
    ) AS next
    WHERE gone.order_key IS NOT NULL AND gone.state <> 'behind';
    -- A key in steady use soon has a recent floor, and a key that is used once seldom pays for one.
    INSERT INTO threadworks.key_floors (queue, order_key, seq)
    SELECT queue, order_key, seq FROM changed WHERE order_key IS NOT NULL AND state <> 'behind' AND random() < 1 / 32.0
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
