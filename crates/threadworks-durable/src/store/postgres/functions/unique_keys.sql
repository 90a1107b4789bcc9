-- Unique keys.

-- Returns job_id, or the id of the job that has the key already. It waits if that job's transaction is still open.
CREATE OR REPLACE FUNCTION threadworks.take_unique_key(queue_name text, unique_key text, unique_for interval, job_id uuid)
RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    owner uuid;
BEGIN
    -- At a stricter level a read may be out of date, and locks its part of the index against other transactions' keys.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT id INTO owner FROM threadworks.unique_keys
        WHERE key = unique_key AND queue = queue_name AND expires_at - moment > interval '0';
        IF FOUND THEN
            RETURN owner;
        END IF;
    END IF;
    -- To return the first job's row this would have to write it, which would conflict with the key's other duplicates. So
    -- the id comes out through a setting.
    INSERT INTO threadworks.unique_keys AS taken VALUES (queue_name, unique_key, job_id, moment + unique_for)
    ON CONFLICT (key, queue) DO UPDATE SET id = job_id, expires_at = excluded.expires_at
    WHERE CASE
        WHEN taken.expires_at <= moment THEN true ELSE set_config('threadworks.key_owner', taken.id::text, true) IS NULL
    END;
    RETURN CASE WHEN FOUND THEN job_id ELSE current_setting('threadworks.key_owner')::uuid END;
END $$;

-- As take_unique_key, but it cannot fail its transaction. It returns NULL if the key is contested: another transaction
-- keeps it for longer than `wait` milliseconds, or has taken it since this one's snapshot.
CREATE OR REPLACE FUNCTION threadworks.try_unique_key(
    queue_name text, unique_key text, unique_for interval, job_id uuid, wait bigint
) RETURNS uuid LANGUAGE plpgsql SET lock_timeout = 1 AS $$
DECLARE
    owner uuid;
BEGIN
    PERFORM set_config('lock_timeout', wait::text, true);
    owner := threadworks.take_unique_key(queue_name, unique_key, unique_for, job_id);
    IF owner <> job_id THEN
        -- Rolling back lets go of the first job's row.
        RAISE unique_violation;
    END IF;
    RETURN owner;
EXCEPTION WHEN unique_violation OR lock_not_available OR deadlock_detected OR serialization_failure THEN
    RETURN owner;
END $$;

CREATE OR REPLACE FUNCTION threadworks.free_unique_keys(job_ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM threadworks.unique_keys WHERE id = ANY (job_ids) AND expires_at - clock_timestamp() > interval '0';
END $$;

-- Tries again for the keys that were contested. A job that gets its key becomes due, and a duplicate is deleted.
CREATE OR REPLACE FUNCTION threadworks.decide_contested_keys(queue_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    until timestamptz := clock_timestamp() + interval '200 ms';
    contested threadworks.contested_keys;
    owner uuid;
BEGIN
    FOR contested IN
        SELECT * FROM threadworks.contested_keys WHERE queue = queue_name ORDER BY tried_at LIMIT 2000
    LOOP
        EXIT WHEN clock_timestamp() > until;
        IF EXISTS (SELECT FROM threadworks.jobs WHERE id = contested.job_id) THEN
            owner := threadworks.try_unique_key(queue_name, contested.key, contested.unique_for, contested.job_id, 1);
            IF owner IS NULL THEN
                UPDATE threadworks.contested_keys SET tried_at = DEFAULT WHERE job_id = contested.job_id;
                CONTINUE;
            ELSIF owner = contested.job_id THEN
                UPDATE threadworks.jobs SET due_at = greatest(contested.run_at, clock_timestamp()) WHERE id = owner;
            ELSE
                DELETE FROM threadworks.jobs WHERE id = contested.job_id;
            END IF;
        END IF;
        DELETE FROM threadworks.contested_keys WHERE job_id = contested.job_id;
    END LOOP;
END $$;
