-- A consumer's round. The steps that may wait for a row come first, and the rest skip what is locked, so that no two
-- rounds wait for each other.

-- Removes jobs that have succeeded. A success counts even after the lease was lost, whatever has become of the job
-- since.
CREATE OR REPLACE FUNCTION threadworks.complete_jobs(me uuid, job_ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    removed bigint;
BEGIN
    -- A job that another consumer runs again keeps its key busy until that run has ended.
    DELETE FROM threadworks.jobs WHERE id = ANY (job_ids) AND (holder = me OR holder IS NULL OR order_key IS NULL);
    GET DIAGNOSTICS removed = ROW_COUNT;
    IF removed < cardinality(job_ids) THEN
        UPDATE threadworks.jobs SET has_succeeded = true WHERE id = ANY (job_ids);
        DELETE FROM threadworks.jobs WHERE id = ANY (job_ids) AND holder IS NULL;
        DELETE FROM threadworks.dead_letters WHERE id = ANY (job_ids);
    END IF;
END $$;

-- Records what became of a job that did not succeed. One that was only in the consumer's memory comes with its payload.
CREATE OR REPLACE FUNCTION threadworks.settle_job(
    queue_name text, me uuid, job_id uuid, action text, runs integer, failed_runs integer, wait bigint,
    death_cause text, message text, unstored_payload text
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    job threadworks.jobs;
BEGIN
    IF unstored_payload IS NOT NULL AND NOT EXISTS (SELECT FROM threadworks.dead_letters WHERE id = job_id) THEN
        INSERT INTO threadworks.jobs (id, queue, stored_at, due_at, state, holder, payload)
        VALUES (job_id, queue_name, moment, moment, 'running', me, unstored_payload) ON CONFLICT (id) DO NOTHING;
    END IF;
    IF action <> 'dead-letter' THEN
        UPDATE threadworks.jobs SET
            state = CASE
                WHEN wait = 0 THEN 'ready' WHEN action = 'postpone' THEN 'delayed' ELSE 'backing_off'
            END::threadworks.job_state,
            due_at = CASE WHEN action = 'release' THEN due_at ELSE moment + wait * interval '1 ms' END,
            holder = NULL, attempts = runs, failures = failed_runs, crashes = 0,
            undecodable_since = CASE action
                WHEN 'retry-undecodable' THEN coalesce(undecodable_since, moment) WHEN 'release' THEN undecodable_since
            END
        WHERE id = job_id AND holder = me AND NOT has_succeeded;
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    DELETE FROM threadworks.jobs WHERE id = job_id AND holder = me RETURNING * INTO job;
    IF NOT job.has_succeeded THEN
        INSERT INTO threadworks.dead_letters (id, queue, attempts, cause, error, order_key, held_key, payload)
        VALUES (job_id, queue_name, runs, death_cause, message, job.order_key, job.held_key, job.payload);
    END IF;
END $$;

-- What is a consumer's without its knowing was claimed in a round whose reply was lost, and has not run.
CREATE OR REPLACE FUNCTION threadworks.release_unseen_claims(queue_name text, me uuid, held uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM threadworks.jobs
    WHERE queue = queue_name AND state = 'running' AND holder = me AND id <> ALL (held) AND has_succeeded;
    UPDATE threadworks.jobs SET
        state = CASE WHEN crashes > 0 THEN 'orphaned' ELSE 'ready' END::threadworks.job_state,
        holder = NULL, attempts = attempts - 1
    WHERE queue = queue_name AND state = 'running' AND holder = me AND id <> ALL (held);
END $$;

-- Frees the jobs of consumers whose lease ran out before a time. After a start of the server, each first has a lease to
-- renew in.
CREATE OR REPLACE FUNCTION threadworks.free_jobs_of_dead_consumers(queue_name text, me uuid, before timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone uuid;
    was_leaving boolean;
BEGIN
    FOR gone IN
        SELECT id FROM threadworks.consumers
        WHERE queue = queue_name AND id <> me AND greatest(lease_until, pg_postmaster_start_time() + lease) < before
    LOOP
        CONTINUE WHEN NOT pg_try_advisory_xact_lock(x'54574A43'::integer, hashtext(gone::text));
        DELETE FROM threadworks.consumers WHERE id = gone AND lease_until < before
        RETURNING is_leaving INTO was_leaving;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM threadworks.jobs WHERE queue = queue_name AND state = 'running' AND holder = gone AND has_succeeded;
        UPDATE threadworks.jobs SET
            state = CASE WHEN was_leaving THEN 'ready' ELSE 'orphaned' END::threadworks.job_state,
            crashes = CASE WHEN was_leaving THEN 0 ELSE crashes + 1 END, holder = NULL
        WHERE queue = queue_name AND state = 'running' AND holder = gone;
    END LOOP;
END $$;

-- A backoff that ends later than any can was begun while the clock was fast.
CREATE OR REPLACE FUNCTION threadworks.bring_backoffs_forward(queue_name text, longest interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    latest timestamptz := clock_timestamp() + longest;
BEGIN
    UPDATE threadworks.jobs SET due_at = latest - random() * longest / 3 WHERE id = ANY (ARRAY(
        SELECT id FROM threadworks.jobs WHERE queue = queue_name AND state = 'backing_off' AND due_at > latest
        ORDER BY due_at LIMIT 2000 FOR UPDATE SKIP LOCKED
    ));
END $$;

-- Makes ready the jobs that have come due since a time. Gives whether there may be more, and when the next is due.
CREATE OR REPLACE FUNCTION threadworks.promote_due_jobs(
    queue_name text, since timestamptz, OUT has_more boolean, OUT next_due timestamptz
) LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    waiting threadworks.job_state;
    first_due timestamptz;
    due uuid[];
BEGIN
    has_more := false;
    FOREACH waiting IN ARRAY '{delayed, backing_off}'::threadworks.job_state[] LOOP
        SELECT due_at INTO first_due FROM threadworks.jobs
        WHERE queue = queue_name AND state = waiting AND due_at >= since ORDER BY due_at LIMIT 1;
        IF first_due <= moment THEN
            due := ARRAY(
                SELECT id FROM threadworks.jobs
                WHERE queue = queue_name AND state = waiting AND due_at BETWEEN first_due AND moment
                ORDER BY due_at LIMIT 256 FOR UPDATE SKIP LOCKED
            );
            UPDATE threadworks.jobs SET state = 'ready' WHERE id = ANY (due);
            has_more := has_more OR cardinality(due) = 256;
            SELECT due_at INTO first_due FROM threadworks.jobs
            WHERE queue = queue_name AND state = waiting AND due_at > moment ORDER BY due_at LIMIT 1;
        END IF;
        next_due := least(next_due, first_due);
    END LOOP;
END $$;

-- Says that the queue has a consumer, unless another has just said so or is doing so.
CREATE OR REPLACE FUNCTION threadworks.send_heartbeat(queue_name text, keep_for interval, counts_for interval)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    IF NOT EXISTS (
        SELECT FROM threadworks.heartbeats
        WHERE queue = queue_name AND seen_at BETWEEN moment - counts_for / 3 AND moment AND keep_outcomes >= keep_for
    ) AND pg_try_advisory_xact_lock(x'54574A45'::integer, hashtext(queue_name)) THEN
        INSERT INTO threadworks.heartbeats VALUES (queue_name, moment, keep_for)
        ON CONFLICT (queue) DO UPDATE SET seen_at = moment, keep_outcomes = keep_for;
    END IF;
END $$;

-- Settles, renews, claims and looks ahead.
--
-- An index keeps the entries of jobs that are gone until the next vacuum, and they lie before those that wait. So most
-- rounds look for ready jobs from `ready_from`, which the last round gave, and for all else only in the last two
-- seconds. A round that is given no `ready_from` looks everywhere, and a round that has left work undone gives none.
--
-- It is a procedure so that it can commit before its reply is sent. A client that falls silent then holds no lock.
CREATE OR REPLACE PROCEDURE threadworks.consumer_round(
    queue_name text, me uuid, lease_millis bigint, leaving boolean, rounds_failed bigint, follows_failure boolean,
    sweeps boolean, take_over_before timestamptz, held uuid[], holds_jobs boolean, has_backlog boolean,
    want integer, most_bytes bigint, wants_poison boolean, poison_after integer, longest_wait bigint,
    count_up_to integer, keep_millis bigint, counts_for_millis bigint,
    completed uuid[], other_ids uuid[], actions text[], runs integer[], failed_runs integer[], waits bigint[],
    causes text[], errors text[], unstored_payloads text[],
    INOUT ready_from timestamptz, INOUT all_placed_in text,
    INOUT ids text[] = NULL, INOUT payloads text[] = NULL, INOUT keys text[] = NULL,
    INOUT earlier_attempts integer[] = NULL, INOUT earlier_failures integer[] = NULL,
    INOUT crash_counts integer[] = NULL, INOUT undecodable_millis bigint[] = NULL, INOUT lost text[] = NULL,
    INOUT ready bigint = NULL, INOUT poison bigint = NULL, INOUT next_due_millis bigint = NULL,
    INOUT moment timestamptz = NULL, INOUT is_paused boolean = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    recently timestamptz := clock_timestamp() - interval '2 seconds';
    since timestamptz := CASE WHEN ready_from IS NULL THEN '-infinity' ELSE recently END;
    own_lease interval := lease_millis * interval '1 ms';
    known threadworks.consumers;
    placed record;
    promoted record;
    has_more_keys boolean := false;
    orphans bigint;
    chosen_orphans uuid[] := '{}';
    claimed tid[];
    last_due timestamptz;
    first_due timestamptz;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    -- A procedure that commits can have no settings of its own, so it takes those of the functions here. It waits only
    -- briefly for a lock, since other queues may need its connection to renew their leases.
    PERFORM set_config('lock_timeout', least(greatest(lease_millis / 12, 100), 1000)::text, true),
        set_config('enable_seqscan', 'off', true),
        set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),
        set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
        set_config('max_parallel_workers_per_gather', '0', true),
        -- This keeps out a takeover of this consumer's jobs, and any other round of its own.
        pg_advisory_xact_lock(x'54574A43'::integer, hashtext(me::text));
    SELECT * INTO known FROM threadworks.consumers WHERE id = me;
    IF rounds_failed < known.failed_rounds THEN
        RAISE 'this round has been given up on';
    END IF;

    IF completed <> '{}' THEN
        PERFORM threadworks.complete_jobs(me, completed);
        IF keep_millis > 0 THEN
            PERFORM threadworks.keep_outcomes(queue_name, completed, 'succeeded', keep_millis * interval '1 ms');
        END IF;
    END IF;
    IF other_ids <> '{}' THEN
        PERFORM threadworks.settle_job(
            queue_name, me, id, action, run_count, failure_count, wait, cause, error, payload
        )
        FROM unnest(other_ids, actions, runs, failed_runs, waits, causes, errors, unstored_payloads)
            AS settlement (id, action, run_count, failure_count, wait, cause, error, payload);
    END IF;
    IF follows_failure THEN
        PERFORM threadworks.release_unseen_claims(queue_name, me, held);
    END IF;
    IF sweeps THEN
        lost := ARRAY(
            SELECT unnest(held) EXCEPT SELECT id FROM threadworks.jobs WHERE id = ANY (held) AND holder = me
        );
        IF take_over_before IS NOT NULL THEN
            PERFORM threadworks.free_jobs_of_dead_consumers(queue_name, me, least(take_over_before, clock_timestamp()));
        END IF;
        PERFORM threadworks.bring_backoffs_forward(queue_name, longest_wait * interval '1 ms');
        PERFORM threadworks.send_heartbeat(
            queue_name, keep_millis * interval '1 ms', counts_for_millis * interval '1 ms'
        );
    END IF;
    -- Behind a backlog, jobs with keys can wait for the next round that looks everywhere.
    IF ready_from IS NULL OR NOT has_backlog THEN
        placed := threadworks.place_jobs(queue_name, all_placed_in::pg_snapshot);
        all_placed_in := placed.all_placed_in;
        has_more_keys := threadworks.advance_noted_keys(queue_name, since) OR placed.has_more;
    END IF;
    promoted := threadworks.promote_due_jobs(queue_name, since);

    SELECT count(*) FILTER (WHERE crashes < poison_after), count(*) FILTER (WHERE crashes >= poison_after),
        EXISTS (SELECT FROM threadworks.pauses WHERE queue = queue_name AND resumed_at IS NULL)
    INTO orphans, poison, is_paused FROM threadworks.jobs WHERE queue = queue_name AND state = 'orphaned';
    IF is_paused THEN
        want := 0;
    END IF;
    IF want > 0 AND orphans + poison > 0 THEN
        chosen_orphans := ARRAY(
            SELECT id FROM threadworks.jobs
            WHERE queue = queue_name AND state = 'orphaned' AND (crashes >= poison_after) = wants_poison
            ORDER BY CASE WHEN wants_poison THEN crashes END DESC, seq LIMIT want FOR UPDATE SKIP LOCKED
        );
        IF wants_poison THEN
            poison := poison - cardinality(chosen_orphans);
        ELSE
            orphans := orphans - cardinality(chosen_orphans);
        END IF;
    END IF;
    ready_from := coalesce(ready_from, '-infinity');
    moment := clock_timestamp();
    IF want > 0 THEN
        SELECT array_agg(place), array_agg(id), array_agg(payload), array_agg(order_key), array_agg(attempts),
            array_agg(failures), array_agg(crashes),
            array_agg((extract(epoch FROM moment - undecodable_since) * 1000)::bigint),
            max(due_at) FILTER (WHERE state = 'ready')
        INTO claimed, ids, payloads, keys, earlier_attempts, earlier_failures, crash_counts, undecodable_millis,
            last_due
        FROM (
            SELECT *, sum(octet_length(payload)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
                SELECT ctid AS place, * FROM threadworks.jobs WHERE id = ANY (chosen_orphans)
                UNION ALL
                SELECT * FROM (
                    SELECT ctid, * FROM threadworks.jobs
                    WHERE queue = queue_name AND state = 'ready' AND due_at >= ready_from AND NOT wants_poison
                    ORDER BY due_at, seq LIMIT want - cardinality(chosen_orphans) FOR UPDATE SKIP LOCKED
                ) AS first
            ) AS in_turn
        ) AS sized
        WHERE bytes - octet_length(payload) < most_bytes;
    END IF;
    IF claimed IS NOT NULL THEN
        UPDATE threadworks.jobs SET state = 'running', holder = me, attempts = attempts + 1 WHERE ctid = ANY (claimed);
    END IF;

    -- The lease is written with a sixth to spare, so that most rounds need not write it.
    IF follows_failure OR (holds_jobs OR claimed IS NOT NULL) AND (
        known.lease_until BETWEEN moment + own_lease AND moment + own_lease * 2 AND known.is_leaving = leaving
    ) IS NOT TRUE THEN
        INSERT INTO threadworks.consumers VALUES (
            me, queue_name, own_lease, moment + own_lease * 7 / 6, leaving, rounds_failed
        ) ON CONFLICT (id) DO UPDATE
        SET lease_until = excluded.lease_until, is_leaving = leaving, failed_rounds = rounds_failed;
    END IF;

    SELECT count(*), min(due_at) INTO ready, first_due FROM (
        SELECT due_at FROM threadworks.jobs
        WHERE queue = queue_name AND state = 'ready' AND due_at >= coalesce(last_due, ready_from)
        ORDER BY due_at LIMIT count_up_to
    ) AS first;
    ready_from := CASE
        WHEN has_more_keys OR promoted.has_more THEN NULL
        -- A job whose commit was slow comes to light behind those that have been claimed meanwhile.
        WHEN ready < count_up_to THEN least(first_due, recently)
        ELSE first_due
    END;
    ready := ready + orphans;
    next_due_millis := CASE
        WHEN ready_from IS NULL THEN 0 ELSE ceil(extract(epoch FROM promoted.next_due - moment) * 1000)
    END;
    COMMIT;
END $$;
