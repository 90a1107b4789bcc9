-- Adding a job in the application's own transaction. Nothing here can fail that transaction but a bad argument, and it
-- waits for other transactions only over equal unique keys, for about a tenth of a second in all.

-- A UUID of version 7: a time in milliseconds, and the rest of a random one.
CREATE OR REPLACE FUNCTION threadworks.id_at(moment timestamptz) RETURNS uuid LANGUAGE sql AS $$
    SELECT (
        lpad(to_hex((extract(epoch FROM moment) * 1000)::bigint), 12, '0') || '7'
        || right(replace(gen_random_uuid()::text, '-', ''), 19)
    )::uuid
$$;

-- Adds a job if the calling transaction commits. Returns its id, or for a duplicate the first job's.
CREATE OR REPLACE FUNCTION threadworks.add_on_commit(
    queue text, job text, run_at timestamptz, unique_key text, unique_for interval, order_key text, until_done boolean
) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    fault text := CASE
        WHEN queue IS NULL OR queue COLLATE "C" !~ '^[A-Za-z0-9_.:-]+$' OR length(queue) > 100
            THEN 'queue must be 1 to 100 ASCII letters, digits, "-", "_", "." or ":"'
        WHEN job IS NULL THEN 'job must be JSON, and is NULL'
        WHEN octet_length(job) > 67108864 THEN 'job must be at most 64 MiB'
        WHEN run_at > clock_timestamp() + interval '3650 days' THEN 'run_at must be at most 10 years ahead'
        WHEN until_done AND (unique_key IS NULL OR unique_for IS NOT NULL)
            THEN 'unique_until_done needs a unique_key, and takes the place of unique_for'
        WHEN until_done IS NOT TRUE AND (unique_key IS NULL) <> (unique_for IS NULL)
            THEN 'give both unique_key and unique_for, or neither; or give unique_key and unique_until_done'
        WHEN unique_for NOT BETWEEN '1 millisecond' AND '3650 days' THEN 'unique_for must be from 1 ms to 10 years'
        WHEN octet_length(unique_key) NOT BETWEEN 1 AND 512 THEN 'unique_key must be 1 to 512 bytes'
        WHEN octet_length(order_key) NOT BETWEEN 1 AND 512 THEN 'order_key must be 1 to 512 bytes'
    END;
    job_id uuid := threadworks.id_at(clock_timestamp());
    first_id uuid;
BEGIN
    IF fault IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'threadworks.enqueue: ' || fault;
    END IF;
    PERFORM json_typeof(job::json);
    IF unique_key IS NOT NULL THEN
        first_id := threadworks.ask_for_unique_key(queue, unique_key COLLATE "C", unique_for, job_id);
        IF first_id IS NULL THEN
            INSERT INTO threadworks.contested_keys VALUES (job_id, queue, unique_key, unique_for, run_at);
            run_at := clock_timestamp() + interval '3650 days';
        ELSIF first_id <> job_id THEN
            RETURN first_id;
        END IF;
    END IF;
    INSERT INTO threadworks.arriving_jobs
    VALUES (job_id, queue, run_at, order_key, job, CASE WHEN until_done THEN unique_key END);
    RETURN job_id;
END $$;

-- threadworks.enqueue, for each type of job. Grants and views depend on a function's arguments, so unique_until_done
-- has functions of its own. Their queue is a varchar, so that a call which fits both kinds is not ambiguous: text wins.
DO $$
DECLARE
    definition text := $definition$
        CREATE OR REPLACE FUNCTION threadworks.enqueue(
            queue %s, job %s, run_at timestamptz DEFAULT NULL,
            unique_key text DEFAULT NULL, unique_for interval DEFAULT NULL, order_key text DEFAULT NULL %s
        ) RETURNS uuid LANGUAGE sql AS 'SELECT threadworks.add_on_commit($1, $2::text, $3, $4, $5, $6, %s)'
    $definition$;
    job_type text;
BEGIN
    FOREACH job_type IN ARRAY '{text, json, jsonb}'::text[] LOOP
        EXECUTE format(definition, 'text', job_type, '', 'false');
        EXECUTE format(definition, 'varchar', job_type, ', unique_until_done boolean DEFAULT false', '$7');
    END LOOP;
END $$;

-- Runs for each job as its transaction commits, which gives the job its time and its order. By then the role that added
-- the job may have been left, as after a SECURITY DEFINER function, so this has its owner's rights.
CREATE OR REPLACE FUNCTION threadworks.admit_arriving_job() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_tidscan = on AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        -- This brings the job round again after the transaction's deferred constraints, which may wait for another.
        UPDATE threadworks.arriving_jobs SET id = id WHERE ctid = NEW.ctid;
        RETURN NULL;
    END IF;
    PERFORM threadworks.admit_job(NEW.queue, NEW.id, NEW.payload, NEW.due_at, NEW.order_key, NEW.held_key, 0, false);
    DELETE FROM threadworks.arriving_jobs WHERE ctid = NEW.ctid;
    RETURN NULL;
END $$;
