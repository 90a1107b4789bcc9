-- Format 1.

CREATE TABLE jobs (
    seq       INTEGER PRIMARY KEY,
    id        TEXT    NOT NULL,
    stored_at INTEGER NOT NULL,           -- milliseconds since 1970, as all times here
    state     INTEGER NOT NULL,           -- 0 running, 1 orphaned by a crash, 2 ready, 3 delayed
    due_at    INTEGER NOT NULL DEFAULT 0, -- when it is or was due again; 0 for a job that has not come round
    holder    INTEGER,                    -- the number of the lock file that its consumer holds, while running
    attempts  INTEGER NOT NULL DEFAULT 0,
    failures  INTEGER NOT NULL DEFAULT 0,
    crashes   INTEGER NOT NULL DEFAULT 0, -- in a row; -1 while its consumer shuts down
    payload   BLOB    NOT NULL
) STRICT;

CREATE INDEX jobs_in_turn ON jobs (state, due_at);

CREATE TABLE dead_letters (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT    NOT NULL,
    died_at  INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    cause    TEXT    NOT NULL,
    error    TEXT    NOT NULL,
    payload  BLOB    NOT NULL
) STRICT;

CREATE INDEX dead_letters_by_id ON dead_letters (id);

-- One row, kept by the triggers below, so that counting needs no scan.
CREATE TABLE totals (
    backlog      INTEGER NOT NULL,
    delayed      INTEGER NOT NULL,
    dead_letters INTEGER NOT NULL
) STRICT;

INSERT INTO totals VALUES (0, 0, 0);

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    UPDATE totals SET backlog = backlog + 1, delayed = delayed + (new.state = 3);
END;

CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE totals SET backlog = backlog - 1, delayed = delayed - (old.state = 3);
END;

CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs WHEN old.state = 3 OR new.state = 3 BEGIN
    UPDATE totals SET delayed = delayed + (new.state = 3) - (old.state = 3);
END;

CREATE TRIGGER dead_letter_added AFTER INSERT ON dead_letters BEGIN
    UPDATE totals SET dead_letters = dead_letters + 1;
END;

CREATE TRIGGER dead_letter_removed AFTER DELETE ON dead_letters BEGIN
    UPDATE totals SET dead_letters = dead_letters - 1;
END;
