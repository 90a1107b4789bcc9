-- These two run with their owner's rights, so nobody else may put them on a table.
REVOKE ALL ON FUNCTION threadworks.admit_arriving_job, threadworks.advance_sequence FROM PUBLIC;

-- Where functions are not open to all, a role that may call threadworks.enqueue must be able to call the new ones too.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT DISTINCT routine.oid::regprocedure AS routine, grantee::regrole AS role
        FROM pg_proc AS enqueue JOIN pg_proc AS routine USING (pronamespace), aclexplode(enqueue.proacl)
        WHERE pronamespace = 'threadworks'::regnamespace AND enqueue.proname = 'enqueue' AND grantee <> 0
            AND NOT routine.prosecdef
    LOOP
        EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s', granted.routine, granted.role);
    END LOOP;
END $$;

-- A queue's tables swell and shrink faster than their statistics follow, and a plan that was made for an empty table
-- would read all of a full one. So the functions that others call first use their indexes, whatever the statistics say.
-- Where one finds a row by its id, it compares the queue with IS NOT DISTINCT FROM, which keeps the planner off the
-- indexes that begin with the queue.
DO $$
DECLARE
    entry regprocedure;
BEGIN
    FOR entry IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'threadworks'::regnamespace AND proname IN (
            'add_jobs', 'admit_arriving_job', 'after_jobs_removed', 'backlog_after_tidying', 'cancel_job',
            'dispose_of_dead_letters', 'job_status', 'list_jobs', 'queue_stats', 'recount', 'tidy_queue',
            'try_unique_key'
        )
    LOOP
        EXECUTE format(
            'ALTER FUNCTION %s SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off '
            'SET jit = off SET plan_cache_mode = force_generic_plan SET max_parallel_workers_per_gather = 0', entry
        );
    END LOOP;
END $$;
