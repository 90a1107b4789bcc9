-- Format 3: states have names, and a job's row holds all that is known of it.

CREATE TABLE new_jobs (
    seq               INTEGER PRIMARY KEY,
    id                TEXT    NOT NULL,
    stored_at         INTEGER NOT NULL,           -- milliseconds since 1970, as all times here
    -- ready
    -- running
    -- orphaned     Its consumer died. It runs ahead of the ready jobs.
    -- delayed      The program chose when it is due.
    -- backing_off  It failed. It is brought forward if the clock was fast.
    -- behind       A job with a lower `seq` has the same key.
    state             TEXT    NOT NULL,
    due_at            INTEGER NOT NULL DEFAULT 0, -- 0 for a job that was due as soon as it was stored
    holder            INTEGER,                    -- the number of the lock file that its consumer holds, while running
    is_leaving        INTEGER NOT NULL DEFAULT 0, -- 1 if that consumer is shutting down, so that its end is no crash
    attempts          INTEGER NOT NULL DEFAULT 0,
    failures          INTEGER NOT NULL DEFAULT 0,
    crashes           INTEGER NOT NULL DEFAULT 0, -- in a row
    undecodable_since INTEGER,                    -- when a consumer first failed to decode it
    order_key         TEXT,
    payload           BLOB    NOT NULL
) STRICT;

INSERT INTO new_jobs
SELECT
    seq, id, stored_at,
    CASE state
        WHEN 0 THEN 'running' WHEN 1 THEN 'orphaned' WHEN 3 THEN iif(pinned, 'delayed', 'backing_off')
        WHEN 4 THEN 'behind' ELSE 'ready'
    END,
    due_at, holder, crashes < 0, attempts, failures, max(crashes, 0), since, order_key, payload
FROM jobs LEFT JOIN undecodable USING (seq) ORDER BY seq;

DROP TABLE jobs;
DROP TABLE undecodable;
ALTER TABLE new_jobs RENAME TO jobs;

-- In this order the running jobs lie just before the next ready ones, so a claim writes one page of it.
CREATE INDEX jobs_in_turn ON jobs (state DESC, due_at);
CREATE INDEX jobs_by_key ON jobs (order_key) WHERE order_key NOT NULL;
CREATE INDEX unique_keys_by_job ON unique_keys (id);

-- The recurring job's name. It has one schedule at a time.
ALTER TABLE schedules ADD COLUMN name TEXT;

-- Any error rolls the whole transaction back. With OR FAIL, SQLite keeps no journal to undo each statement by.
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    UPDATE OR FAIL totals SET backlog = backlog + 1, delayed = delayed + (new.state IN ('delayed', 'backing_off'));
END;

CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE OR FAIL totals SET backlog = backlog - 1, delayed = delayed - (old.state IN ('delayed', 'backing_off'));
END;

CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs
WHEN (old.state IN ('delayed', 'backing_off')) <> (new.state IN ('delayed', 'backing_off')) BEGIN
    UPDATE OR FAIL totals SET delayed = delayed + iif(new.state IN ('delayed', 'backing_off'), 1, -1);
END;

-- Lets the next job of a key go. It is a trigger so that jobs may be deleted by hand.
CREATE TRIGGER key_freed AFTER DELETE ON jobs WHEN old.order_key NOT NULL BEGIN
    UPDATE OR FAIL jobs SET
        state = iif(due_at > (julianday() - 2440587.5) * 86400000, 'delayed', 'ready'),
        due_at = max(due_at, CAST((julianday() - 2440587.5) * 86400000 AS INTEGER))
    WHERE seq = (SELECT min(seq) FROM jobs WHERE order_key = old.order_key) AND state = 'behind';
END;
