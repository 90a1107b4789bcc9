-- Format 2: keys, with the state 4 for a job that is behind another; unique keys; and recurring jobs.

CREATE TABLE IF NOT EXISTS undecodable (
    seq   INTEGER PRIMARY KEY, -- a row of `jobs`
    since INTEGER NOT NULL     -- when a consumer first failed to decode it
) STRICT;

CREATE TRIGGER IF NOT EXISTS undecodable_job_removed AFTER DELETE ON jobs BEGIN
    DELETE FROM undecodable WHERE seq = old.seq;
END;

ALTER TABLE jobs ADD COLUMN order_key TEXT;
ALTER TABLE dead_letters ADD COLUMN order_key TEXT;
CREATE INDEX jobs_by_key ON jobs (order_key) WHERE order_key NOT NULL;

-- 1 if the program chose `due_at`. Otherwise that is the end of a backoff, and is brought forward if the clock was
-- fast.
ALTER TABLE jobs ADD COLUMN pinned INTEGER;
CREATE INDEX jobs_backing_off ON jobs (due_at) WHERE state = 3 AND pinned IS NULL;

CREATE TABLE unique_keys (
    key        TEXT    PRIMARY KEY,
    id         TEXT    NOT NULL, -- the job that took it
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX unique_keys_by_expiry ON unique_keys (expires_at);

-- The last tick that was added of each recurring job.
CREATE TABLE ticks (
    name TEXT    PRIMARY KEY,
    at   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- When each recurring job was first seen with its expression and zone.
CREATE TABLE schedules (
    schedule TEXT    PRIMARY KEY,
    since    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
