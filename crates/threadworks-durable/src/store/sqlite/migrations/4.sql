-- Format 4: a pause, kept outcomes, and unique keys that last until their job has ended.

-- One row.
CREATE TABLE queue (
    is_paused     INTEGER NOT NULL,
    resumed_at    INTEGER,
    keep_outcomes INTEGER NOT NULL -- for how many milliseconds the latest consumer keeps them
) STRICT;

INSERT INTO queue VALUES (0, NULL, 0);

CREATE TABLE outcomes (
    id         TEXT    PRIMARY KEY,
    status     TEXT    NOT NULL, -- succeeded or cancelled
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX outcomes_by_expiry ON outcomes (expires_at);

-- The unique key that a job keeps until it has ended. Its `expires_at` is the largest integer.
ALTER TABLE jobs ADD COLUMN held_key TEXT;
ALTER TABLE dead_letters ADD COLUMN held_key TEXT;

CREATE TRIGGER unique_key_freed AFTER DELETE ON jobs WHEN old.held_key NOT NULL BEGIN
    DELETE FROM unique_keys WHERE key = old.held_key AND id = old.id;
END;
