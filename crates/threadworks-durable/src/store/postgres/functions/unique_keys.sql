-- Unique keys. One with no `unique_for` has no `expires_at`, and is deleted with its job.

-- Returns job_id, or the id of the job that has the key already. It waits if that job's transaction is still open.
CREATE OR REPLACE FUNCTION threadworks.take_unique_key(
    queue_name text, unique_key text, unique_for interval, job_id uuid, moment timestamptz DEFAULT clock_timestamp()
) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    owner uuid;
BEGIN
    -- At a stricter level a read may be out of date, and locks its part of the index against other transactions' keys.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT id INTO owner FROM threadworks.unique_keys
        WHERE key = unique_key AND queue = queue_name AND (expires_at - moment > interval '0') IS NOT FALSE;
        IF FOUND THEN
            RETURN owner;
        END IF;
    END IF;
    -- To return the first job's row this would have to write it, which would conflict with the key's other duplicates.
    -- So the id comes out through a setting.
    INSERT INTO threadworks.unique_keys AS taken VALUES (queue_name, unique_key, job_id, moment + unique_for)
    ON CONFLICT (key, queue) DO UPDATE SET id = job_id, expires_at = excluded.expires_at
    WHERE CASE
        WHEN taken.expires_at <= moment THEN true ELSE set_config('threadworks.key_owner', taken.id::text, true) IS NULL
    END;
    RETURN CASE WHEN FOUND THEN job_id ELSE current_setting('threadworks.key_owner')::uuid END;
END $$;

-- As take_unique_key, but it cannot fail its transaction. It returns NULL if the key is contested: another transaction
-- keeps it for longer than a millisecond, or has taken it since this one's snapshot.
CREATE OR REPLACE FUNCTION threadworks.try_unique_key(
    queue_name text, unique_key text, unique_for interval, job_id uuid,
    moment timestamptz DEFAULT clock_timestamp(), advisory_lock integer DEFAULT NULL
) RETURNS uuid LANGUAGE plpgsql SET lock_timeout = 1 AS $$
DECLARE
    owner uuid;
BEGIN
    IF NOT pg_try_advisory_xact_lock(x'54574A55'::integer, advisory_lock) THEN
        RETURN NULL;
    END IF;
    owner := threadworks.take_unique_key(queue_name, unique_key, unique_for, job_id, moment);
    IF owner <> job_id THEN
        -- Rolling back lets go of the first job's row, and of the lock.
        RAISE unique_violation;
    END IF;
    RETURN owner;
EXCEPTION WHEN unique_violation OR lock_not_available OR deadlock_detected OR serialization_failure THEN
    RETURN owner;
END $$;

-- As try_unique_key, for the application's transaction. To wait for a lock could close a deadlock, for which the server
-- may abort the other side. So this sleeps between tries, and an advisory lock says that a key is in another's hands.
-- A transaction sleeps 20 times at most, and then tries no more keys. The server has room for few locks, so it takes
-- 16.
CREATE OR REPLACE FUNCTION threadworks.ask_for_unique_key(
    queue_name text, unique_key text, unique_for interval, job_id uuid
) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    sleeps integer := '0' || coalesce(current_setting('threadworks.sleeps', true), '');
    keys_taken integer := '0' || coalesce(current_setting('threadworks.keys_taken', true), '');
    owner uuid;
BEGIN
    WHILE sleeps < 20 LOOP
        owner := threadworks.try_unique_key(
            queue_name, unique_key, unique_for, job_id,
            advisory_lock => CASE WHEN keys_taken < 16 THEN hashtext(queue_name || ' ' || unique_key) END
        );
        EXIT WHEN owner IS NOT NULL;
        sleeps := set_config('threadworks.sleeps', (sleeps + 1)::text, true);
        PERFORM pg_sleep(0.005);
    END LOOP;
    IF owner = job_id THEN
        keys_taken := set_config('threadworks.keys_taken', (keys_taken + 1)::text, true);
    END IF;
    RETURN owner;
END $$;

CREATE OR REPLACE FUNCTION threadworks.free_unique_keys(job_ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM threadworks.unique_keys WHERE id = ANY (job_ids) AND expires_at - clock_timestamp() > interval '0';
END $$;

-- Tries again for the keys that were contested, as of when each job was stored. A duplicate is deleted, and any other
-- job becomes due.
CREATE OR REPLACE FUNCTION threadworks.decide_contested_keys(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := clock_timestamp() + interval '200 ms';
    contested threadworks.contested_keys;
    stored timestamptz;
    owner uuid;
BEGIN
    FOR contested IN
        SELECT * FROM threadworks.contested_keys WHERE queue = queue_name ORDER BY tried_at LIMIT 2000
    LOOP
        EXIT WHEN clock_timestamp() > until;
        SELECT stored_at INTO stored FROM threadworks.jobs WHERE id = contested.job_id FOR UPDATE SKIP LOCKED;
        owner := CASE WHEN FOUND THEN
            threadworks.try_unique_key(queue_name, contested.key, contested.unique_for, contested.job_id, stored)
        END;
        -- An id begins with its time, which tells whether the key's owner came only after this job's window.
        IF owner = contested.job_id OR owner > threadworks.id_at(stored + contested.unique_for) THEN
            UPDATE threadworks.jobs SET due_at = greatest(contested.run_at, clock_timestamp())
            WHERE id = contested.job_id;
        ELSIF owner IS NOT NULL THEN
            DELETE FROM threadworks.jobs WHERE id = contested.job_id;
            -- Its caller was given its id.
            PERFORM threadworks.keep_outcomes(queue_name, ARRAY[contested.job_id], 'cancelled', keep_outcomes)
            FROM threadworks.heartbeats WHERE queue = queue_name;
        ELSIF EXISTS (SELECT FROM threadworks.jobs WHERE id = contested.job_id) THEN
            UPDATE threadworks.contested_keys SET tried_at = DEFAULT WHERE job_id = contested.job_id;
            CONTINUE;
        END IF;
        DELETE FROM threadworks.contested_keys WHERE job_id = contested.job_id;
    END LOOP;
END $$;
