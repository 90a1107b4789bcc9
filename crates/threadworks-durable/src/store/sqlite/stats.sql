-- A store's counts at the time ?1. No part reads the jobs that wait, beyond the first of each line.
SELECT
    backlog,
    (SELECT count(*) FROM jobs WHERE state = 'running'),
    delayed,
    dead_letters,
    (SELECT stored_at FROM jobs ORDER BY seq LIMIT 1),
    (SELECT min(due_since) FROM (
        SELECT (SELECT stored_at FROM jobs WHERE state = 'ready' AND due_at = 0 ORDER BY seq LIMIT 1) AS due_since
        UNION ALL SELECT min(due_at) FROM jobs WHERE state = 'ready' AND due_at > 0
        UNION ALL SELECT min(due_at) FROM jobs WHERE state = 'delayed' AND due_at <= ?1
        UNION ALL SELECT min(due_at) FROM jobs WHERE state = 'backing_off' AND due_at <= ?1
        UNION ALL SELECT min(max(due_at, stored_at)) FROM jobs WHERE state = 'orphaned'
    )),
    (SELECT died_at FROM dead_letters ORDER BY seq DESC LIMIT 1),
    is_paused,
    resumed_at
FROM totals, queue
