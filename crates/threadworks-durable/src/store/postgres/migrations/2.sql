-- Format 2: a transaction that adds a job takes no lock and reads nothing, and counts outlive a restore.

-- The functions of format 1 go, and their triggers with them, so that its consumers stop. The application's grants and
-- views may depend on threadworks.enqueue, so that is only replaced.
DROP FUNCTION IF EXISTS
    threadworks.add_jobs, threadworks.add_plain_jobs, threadworks.admit_arriving_job, threadworks.admit_job,
    threadworks.advance_key, threadworks.advance_noted_keys, threadworks.after_dead_letters_changed,
    threadworks.after_job_moved, threadworks.after_jobs_added, threadworks.after_jobs_removed,
    threadworks.backlog_after_tidying, threadworks.bring_backoffs_forward, threadworks.cancel_job,
    threadworks.dispose_of_dead_letters, threadworks.exchange, threadworks.free_jobs_of_dead_consumers,
    threadworks.from_millis, threadworks.job_status, threadworks.jobs_in_state, threadworks.list_jobs,
    threadworks.lock_keys, threadworks.lock_of_key, threadworks.promote_due_jobs, threadworks.queue_stats,
    threadworks.release_unseen_claims, threadworks.schedule_first_seen, threadworks.settle_job, threadworks.take_tick,
    threadworks.take_unique_key, threadworks.tidy_queue
CASCADE;

ALTER TABLE threadworks.jobs
    -- The transaction that added the job, for as long as the job has no place in the line of its key.
    ADD COLUMN unplaced_xid xid8,
    -- A consumer that had lost its lease has run it with success, while another still runs it.
    ADD COLUMN has_succeeded boolean NOT NULL DEFAULT false;

DROP INDEX threadworks.jobs_by_key;
CREATE INDEX jobs_by_key ON threadworks.jobs (queue, order_key, seq)
WHERE order_key IS NOT NULL AND unplaced_xid IS NULL;
CREATE INDEX jobs_unplaced ON threadworks.jobs (queue, seq) WHERE unplaced_xid IS NOT NULL;
CREATE INDEX jobs_unplaced_by_xid ON threadworks.jobs (queue, unplaced_xid) WHERE unplaced_xid IS NOT NULL;

-- No job of the key has this `seq` or a lower one.
CREATE TABLE threadworks.key_floors (
    queue     text COLLATE "C" NOT NULL,
    order_key text COLLATE "C" NOT NULL,
    seq       bigint NOT NULL,
    noted_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (queue, order_key, seq)
) WITH (vacuum_truncate = false);

CREATE INDEX key_floors_by_age ON threadworks.key_floors (noted_at);

-- Jobs whose unique key another transaction had in hand. Each is held back until it is known to be no duplicate.
CREATE TABLE threadworks.contested_keys (
    job_id     uuid PRIMARY KEY,
    queue      text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    unique_for interval NOT NULL,
    run_at     timestamptz,
    tried_at   timestamptz NOT NULL DEFAULT clock_timestamp()
) WITH (vacuum_truncate = false);

CREATE INDEX contested_keys_in_turn ON threadworks.contested_keys (queue, tried_at);
CREATE INDEX unique_keys_by_job ON threadworks.unique_keys (id);

ALTER TABLE threadworks.ticks ADD COLUMN job_id uuid;
-- The recurring job's name. It has one schedule at a time.
ALTER TABLE threadworks.schedules ADD COLUMN name text COLLATE "C";

-- One row of each queue is a full count. It is trusted only if `counted_by` is the transaction that wrote it, which is
-- not so in a copy. The key is no serial number, since a copy does not always bring the sequences along.
TRUNCATE threadworks.job_tallies;
ALTER TABLE threadworks.job_tallies
    DROP COLUMN seq,
    ADD COLUMN id uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD COLUMN counted_at timestamptz,
    ADD COLUMN counted_by xid8,
    ADD PRIMARY KEY (queue, id);

-- Whoever may use the tables that jobs are added to may use the new ones in the same way.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid IN ('threadworks.jobs'::regclass, 'threadworks.unique_keys'::regclass)
    LOOP
        EXECUTE format(
            'GRANT %s ON threadworks.key_floors, threadworks.contested_keys TO %s', granted.privilege_type, granted.role
        );
    END LOOP;
END $$;
