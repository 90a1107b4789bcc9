-- The job store of threadworks. This makes it, or brings it up to date. It is one statement, and safe to run again.
--
-- Applications call threadworks.enqueue. Every other function is the library's own.
DO $install$
DECLARE
    stored_format integer := 0;
    stored_revision integer := 0;
    former_role text := current_setting('role');
    former_lock_timeout text := current_setting('lock_timeout');
    former_messages text := current_setting('client_min_messages');
BEGIN
    -- Replicas that start together take turns, and all but the first find nothing to do.
    PERFORM set_config('lock_timeout', '0', true), pg_advisory_xact_lock(x'54574A53'::integer, 0);
    PERFORM set_config('lock_timeout', '200ms', true), set_config('client_min_messages', 'warning', true);
    IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('threadworks') AND proname = 'job_format') THEN
        stored_format := threadworks.job_format();
    END IF;
    IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('threadworks') AND proname = 'job_revision')
    THEN
        stored_revision := threadworks.job_revision();
    END IF;
    IF stored_format > {FORMAT} THEN
        RAISE 'the job store has format version %, and this SQL knows none after {FORMAT}', stored_format;
    END IF;

    IF stored_revision < {REVISION} THEN
        IF stored_format > 0 THEN
            -- What is new belongs to the store's owner, whoever runs this.
            PERFORM set_config('role', pg_get_userbyid(relowner), true) FROM pg_class
            WHERE oid = 'threadworks.jobs'::regclass;
        END IF;
        IF stored_format BETWEEN 1 AND {FORMAT} - 1 THEN
            -- The application's transactions queue up behind a wait for a lock, so each wait is short.
            FOR attempt IN 1..60 LOOP
                BEGIN
                    LOCK threadworks.unique_keys, threadworks.arriving_jobs, threadworks.jobs, threadworks.job_tallies,
                        threadworks.dead_letters, threadworks.ticks, threadworks.schedules;
                    IF stored_format >= 2 THEN
                        LOCK threadworks.contested_keys;
                    END IF;
                    EXIT;
                EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
                    IF attempt = 60 THEN
                        RAISE;
                    END IF;
                    PERFORM pg_sleep(0.3 + random() / 2);
                END;
            END LOOP;
            -- The consumers that are alive stop here, and that is no crash.
            UPDATE threadworks.consumers SET is_leaving = true WHERE lease_until > now();
        END IF;

{MIGRATIONS}
{FUNCTIONS}
        IF stored_format < {FORMAT} THEN

{TRIGGERS}
        END IF;
        CREATE OR REPLACE FUNCTION threadworks.job_format() RETURNS integer LANGUAGE sql STABLE AS 'SELECT {FORMAT}';
        CREATE OR REPLACE FUNCTION threadworks.job_revision() RETURNS integer
        LANGUAGE sql STABLE AS 'SELECT {REVISION}';
    END IF;
    PERFORM set_config('role', former_role, true), set_config('lock_timeout', former_lock_timeout, true),
        set_config('client_min_messages', former_messages, true);
END $install$;
