-- Format 3: a pause, kept outcomes, and unique keys that last until their job has ended.

-- The routines whose arguments change go, so that consumers of format 2 stop. So do the triggers, which are made anew.
DROP ROUTINE IF EXISTS
    threadworks.add_jobs, threadworks.admit_arriving_job, threadworks.admit_job, threadworks.advance_sequence,
    threadworks.after_dead_letters_changed, threadworks.after_job_moved, threadworks.after_jobs_added,
    threadworks.after_jobs_removed, threadworks.cancel_job, threadworks.consumer_round, threadworks.queue_stats,
    threadworks.try_unique_key
CASCADE;

-- The unique key that a job keeps until it has ended. It has no `expires_at`, and no `unique_for`.
ALTER TABLE threadworks.jobs ADD COLUMN held_key text COLLATE "C";
ALTER TABLE threadworks.arriving_jobs ADD COLUMN held_key text;
ALTER TABLE threadworks.dead_letters ADD COLUMN held_key text COLLATE "C";
ALTER TABLE threadworks.unique_keys ALTER expires_at DROP NOT NULL;
ALTER TABLE threadworks.contested_keys ALTER unique_for DROP NOT NULL;

-- Each queue's latest pause.
CREATE TABLE threadworks.pauses (
    queue      text COLLATE "C" PRIMARY KEY,
    resumed_at timestamptz -- NULL while it lasts
);

-- When a consumer of each queue last said that it is there, and for how long that one keeps outcomes.
CREATE TABLE threadworks.heartbeats (
    queue         text COLLATE "C" PRIMARY KEY,
    seen_at       timestamptz NOT NULL,
    keep_outcomes interval NOT NULL
) WITH (vacuum_truncate = false);

CREATE TABLE threadworks.outcomes (
    id         uuid PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    queue      text COLLATE "C" NOT NULL,
    status     text NOT NULL -- succeeded or cancelled
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

CREATE INDEX outcomes_by_expiry ON threadworks.outcomes (expires_at);

-- Whoever may use the table of jobs may use the new ones in the same way.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl) WHERE oid = 'threadworks.jobs'::regclass
    LOOP
        EXECUTE format(
            'GRANT %s ON threadworks.pauses, threadworks.heartbeats, threadworks.outcomes TO %s',
            granted.privilege_type, granted.role
        );
    END LOOP;
END $$;
