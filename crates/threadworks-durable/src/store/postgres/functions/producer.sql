-- What a Store does. Durations are in milliseconds, and times in milliseconds since 1970.

CREATE OR REPLACE FUNCTION threadworks.from_millis(millis bigint) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT timestamptz 'epoch' + millis * interval '1 millisecond'
$$;

CREATE OR REPLACE FUNCTION threadworks.backlog_after_tidying(queue_name text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM threadworks.stand_in_for_consumer(queue_name);
    RETURN (threadworks.counts(queue_name)).backlog;
END $$;

CREATE OR REPLACE FUNCTION threadworks.add_plain_jobs(queue_name text, ids uuid[], payloads text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadworks.jobs (id, queue, stored_at, due_at, state, payload)
    SELECT id, queue_name, moment, moment, 'ready', payload
    FROM (SELECT *, clock_timestamp() AS moment FROM unnest(ids, payloads) AS job (id, payload)) AS timed;
END $$;

-- Says whether this tick of a recurring job gets a job: it is new, and the last tick's job does not still wait.
CREATE OR REPLACE FUNCTION threadworks.take_tick(
    queue_name text, schedule text, tick timestamptz, new_job uuid, clock_was_wrong interval
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    last threadworks.ticks;
    gets_job boolean;
BEGIN
    INSERT INTO threadworks.ticks VALUES (queue_name, schedule, 'epoch') ON CONFLICT DO NOTHING;
    SELECT * INTO last FROM threadworks.ticks WHERE queue = queue_name AND name = schedule FOR UPDATE;
    gets_job := last.at < tick
        AND NOT EXISTS (SELECT FROM threadworks.jobs WHERE id = last.job_id AND state <> 'running');
    IF last.at < tick OR last.at > clock_timestamp() + clock_was_wrong THEN
        UPDATE threadworks.ticks SET at = tick, job_id = CASE WHEN gets_job THEN new_job ELSE job_id END
        WHERE queue = queue_name AND name = schedule;
    END IF;
    RETURN gets_job;
END $$;

-- Stores up to `room` jobs. Gives a word for each: 'stored', 'full', 'contested', or the id of the job that it is a
-- duplicate of.
--
-- A unique key that another transaction has in hand soon fails them all, or on the last try only its own job. That
-- takes a subtransaction for each key, which is why it is not done on every try.
CREATE OR REPLACE FUNCTION threadworks.add_jobs(
    queue_name text, room bigint, is_last_try boolean, ids uuid[], payloads text[], delays bigint[], times bigint[],
    order_keys text[], unique_keys text[], windows bigint[], schedules text[], ticks bigint[], clock_was_wrong bigint,
    INOUT all_placed_in text, OUT outcomes text[]
) LANGUAGE plpgsql AS $$
DECLARE
    job record;
    owner uuid;
    is_placed boolean := false;
BEGIN
    PERFORM set_config('lock_timeout', '50ms', true);
    outcomes := array_fill('full'::text, ARRAY[cardinality(ids)]);
    -- If all fit, unique keys are taken in order, so that two batches cannot wait for each other.
    FOR job IN
        SELECT id, unique_key, unique_millis * interval '1 ms' AS unique_for, schedule, tick, place
        FROM unnest(ids, unique_keys, windows, schedules, ticks)
            WITH ORDINALITY AS job (id, unique_key, unique_millis, schedule, tick, place)
        ORDER BY CASE WHEN room >= cardinality(ids) THEN unique_key END COLLATE "C", place
    LOOP
        IF room <= 0 THEN
            outcomes[job.place] := coalesce((
                SELECT id::text FROM threadworks.unique_keys
                WHERE key = job.unique_key AND queue = queue_name
                    AND (expires_at - clock_timestamp() > interval '0') IS NOT FALSE
            ), 'full');
            CONTINUE;
        END IF;
        IF job.schedule IS NOT NULL AND NOT threadworks.take_tick(
            queue_name, job.schedule, threadworks.from_millis(job.tick), job.id, clock_was_wrong * interval '1 ms'
        ) THEN
            -- No caller needs the job of an earlier offer, so this one's id stands for it.
            outcomes[job.place] := job.id;
            CONTINUE;
        END IF;
        owner := CASE
            WHEN job.unique_key IS NULL THEN job.id
            WHEN is_last_try THEN threadworks.try_unique_key(queue_name, job.unique_key, job.unique_for, job.id)
            ELSE threadworks.take_unique_key(queue_name, job.unique_key, job.unique_for, job.id)
        END;
        IF owner = job.id THEN
            outcomes[job.place] := 'stored';
            room := room - 1;
        ELSE
            outcomes[job.place] := coalesce(owner::text, 'contested');
        END IF;
    END LOOP;

    IF array_remove(order_keys, NULL) <> '{}' AND threadworks.may_place_jobs(queue_name) THEN
        all_placed_in := (threadworks.place_jobs(queue_name, all_placed_in::pg_snapshot)).all_placed_in;
        is_placed := all_placed_in IS NOT NULL;
    END IF;
    FOR job IN
        SELECT * FROM unnest(outcomes, ids, payloads, delays, times, order_keys, unique_keys, windows)
            AS job (outcome, id, payload, delay, at, key, unique_key, unique_millis)
        WHERE outcome = 'stored'
    LOOP
        PERFORM threadworks.admit_job(
            queue_name, job.id, job.payload,
            coalesce(clock_timestamp() + job.delay * interval '1 ms', threadworks.from_millis(job.at)),
            job.key, CASE WHEN job.unique_millis IS NULL THEN job.unique_key END, 0, is_placed
        );
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION threadworks.keep_outcomes(queue_name text, job_ids uuid[], outcome text, keep_for interval)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadworks.outcomes
    SELECT id, clock_timestamp() + keep_for, queue_name, outcome FROM (SELECT DISTINCT unnest(job_ids) AS id) AS ended
    WHERE keep_for > interval '0'
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, status = outcome;
END $$;

CREATE OR REPLACE FUNCTION threadworks.cancel_job(queue_name text, job_id uuid, keep_millis bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM threadworks.jobs WHERE id = job_id AND queue IS NOT DISTINCT FROM queue_name AND holder IS NULL;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM threadworks.free_unique_keys(ARRAY[job_id]);
    PERFORM threadworks.keep_outcomes(queue_name, ARRAY[job_id], 'cancelled', greatest(
        keep_millis * interval '1 ms', (SELECT keep_outcomes FROM threadworks.heartbeats WHERE queue = queue_name)
    ));
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION threadworks.set_paused(queue_name text, is_paused boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT is_paused THEN
        UPDATE threadworks.pauses SET resumed_at = clock_timestamp() WHERE queue = queue_name AND resumed_at IS NULL;
        RETURN;
    END IF;
    INSERT INTO threadworks.pauses VALUES (queue_name, NULL) ON CONFLICT (queue) DO UPDATE SET resumed_at = NULL;
    -- A queue with a tally is in the list of queues, even if it has never had a job.
    INSERT INTO threadworks.job_tallies (queue) VALUES (queue_name);
END $$;

-- Retries or purges one dead letter, or else the oldest `most` of those up to last_seq. Returns how many.
CREATE OR REPLACE FUNCTION threadworks.dispose_of_dead_letters(
    queue_name text, retries boolean, job_id uuid, last_seq bigint, most bigint
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    chosen uuid[] := ARRAY[job_id];
    letters threadworks.dead_letters[];
    letter threadworks.dead_letters;
BEGIN
    IF job_id IS NULL THEN
        chosen := ARRAY(
            SELECT id FROM threadworks.dead_letters WHERE queue = queue_name AND seq <= last_seq
            ORDER BY seq LIMIT most FOR UPDATE
        );
    END IF;
    WITH taken AS (
        DELETE FROM threadworks.dead_letters AS dead WHERE id = ANY (chosen) AND queue IS NOT DISTINCT FROM queue_name
        RETURNING dead, seq
    )
    SELECT coalesce(array_agg(dead ORDER BY seq), '{}') INTO letters FROM taken;
    IF retries THEN
        FOREACH letter IN ARRAY letters LOOP
            PERFORM threadworks.admit_job(
                queue_name, letter.id, letter.payload, NULL, letter.order_key, letter.held_key, letter.attempts, false
            );
            IF letter.held_key IS NOT NULL THEN
                PERFORM threadworks.try_unique_key(queue_name, letter.held_key, NULL, letter.id);
            END IF;
        END LOOP;
        PERFORM threadworks.place_jobs(queue_name, NULL);
    ELSE
        PERFORM threadworks.free_unique_keys(ARRAY(SELECT id FROM unnest(letters)));
    END IF;
    RETURN cardinality(letters);
END $$;

-- Makes this the schedule of a recurring job, and returns since when it has been.
CREATE OR REPLACE FUNCTION threadworks.adopt_schedule(queue_name text, job_name text, new_schedule text)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    has_changed boolean;
    adopted_at timestamptz;
BEGIN
    DELETE FROM threadworks.schedules WHERE queue = queue_name AND name = job_name AND schedule <> new_schedule;
    has_changed := FOUND;
    INSERT INTO threadworks.schedules AS known (queue, schedule, name) VALUES (queue_name, new_schedule, job_name)
    ON CONFLICT (queue, schedule) DO UPDATE
    SET name = job_name, since = CASE WHEN has_changed THEN excluded.since ELSE known.since END
    RETURNING since INTO adopted_at;
    RETURN adopted_at;
END $$;
