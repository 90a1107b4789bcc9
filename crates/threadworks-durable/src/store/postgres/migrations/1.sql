-- Format 1.

DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'threadworks') THEN
        CREATE SCHEMA threadworks;
    END IF;
END $$;

CREATE TYPE threadworks.job_state AS ENUM (
    'ready',
    'running',
    'orphaned',    -- Its consumer died. It runs ahead of the ready jobs.
    'delayed',     -- The program chose when it is due.
    'backing_off', -- It failed. It is brought forward if the clock was fast.
    'behind'       -- An earlier job has the same key.
);

CREATE TABLE threadworks.jobs (
    id                uuid PRIMARY KEY,
    seq               bigint GENERATED ALWAYS AS IDENTITY, -- The order within a key.
    stored_at         timestamptz NOT NULL,
    due_at            timestamptz NOT NULL,
    state             threadworks.job_state NOT NULL,
    attempts          integer NOT NULL DEFAULT 0,
    failures          integer NOT NULL DEFAULT 0,
    crashes           integer NOT NULL DEFAULT 0, -- in a row
    holder            uuid,                       -- the consumer that runs it
    undecodable_since timestamptz,
    queue             text COLLATE "C" NOT NULL,
    order_key         text COLLATE "C",
    payload           text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

CREATE INDEX jobs_in_turn ON threadworks.jobs (queue, state, due_at, seq);
CREATE INDEX jobs_by_key ON threadworks.jobs (queue, order_key, seq) WHERE order_key IS NOT NULL;
-- For every other job, jobs_in_turn is in order of age.
CREATE INDEX jobs_put_off ON threadworks.jobs (queue, stored_at) WHERE due_at <> stored_at;

-- The jobs of transactions that are still open. Each moves to `jobs` as its transaction commits.
CREATE UNLOGGED TABLE threadworks.arriving_jobs (
    id        uuid NOT NULL,
    queue     text NOT NULL,
    due_at    timestamptz,
    order_key text,
    payload   text NOT NULL
);

-- Keys whose first job may be in the state 'behind', for a consumer to look at.
CREATE TABLE threadworks.keys_to_advance (
    queue     text COLLATE "C" NOT NULL,
    order_key text COLLATE "C" NOT NULL,
    noted_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    seq       bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (queue, noted_at, seq)
) WITH (vacuum_truncate = false);

CREATE TABLE threadworks.dead_letters (
    id        uuid NOT NULL UNIQUE,
    seq       bigint GENERATED ALWAYS AS IDENTITY,
    died_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    attempts  integer NOT NULL,
    queue     text COLLATE "C" NOT NULL,
    order_key text COLLATE "C",
    cause     text NOT NULL,
    error     text NOT NULL,
    payload   text NOT NULL,
    PRIMARY KEY (queue, seq)
);

-- One lease covers all of a consumer's jobs.
CREATE TABLE threadworks.consumers (
    id            uuid PRIMARY KEY,
    queue         text COLLATE "C" NOT NULL,
    lease         interval NOT NULL,
    lease_until   timestamptz NOT NULL,
    is_leaving    boolean NOT NULL, -- It is shutting down, so its end is no crash.
    failed_rounds bigint NOT NULL   -- A round that knows of fewer has been given up on.
) WITH (vacuum_truncate = false);

CREATE TABLE threadworks.unique_keys (
    queue      text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    id         uuid NOT NULL, -- the job that took it
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (key, queue)
);

CREATE INDEX unique_keys_by_expiry ON threadworks.unique_keys (expires_at);

-- The last tick that was added of each recurring job.
CREATE TABLE threadworks.ticks (
    queue text COLLATE "C" NOT NULL,
    name  text COLLATE "C" NOT NULL,
    at    timestamptz NOT NULL,
    PRIMARY KEY (queue, name)
);

-- When each recurring job was first seen with its expression and zone.
CREATE TABLE threadworks.schedules (
    queue    text COLLATE "C" NOT NULL,
    schedule text COLLATE "C" NOT NULL,
    since    timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (queue, schedule)
);

-- A queue's counts are the sums of its rows here. A change adds a row, so that no writer waits for another.
CREATE TABLE threadworks.job_tallies (
    seq          bigint GENERATED ALWAYS AS IDENTITY,
    backlog      bigint NOT NULL DEFAULT 0,
    delayed      bigint NOT NULL DEFAULT 0,
    dead_letters bigint NOT NULL DEFAULT 0,
    queue        text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue, seq)
) WITH (vacuum_truncate = false);
