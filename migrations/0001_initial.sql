-- One schema for SQLite and PostgreSQL. Times are Unix seconds and flags are 0 or 1.
-- A `detail` column holds JSON that no query looks into.

CREATE TABLE instance (
    -- Raised by each process that takes the lease, so that an earlier holder can write no more.
    term          BIGINT NOT NULL,
    last_incident BIGINT NOT NULL,
    last_message  BIGINT NOT NULL,
    notes_version BIGINT NOT NULL
);
INSERT INTO instance VALUES (0, 0, 0, 0);

CREATE TABLE sources (
    id         BIGINT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    -- Raised with each change to the source's rows, so that replicas know when to reload.
    generation BIGINT NOT NULL,
    progress   TEXT NOT NULL
);

-- Facts.

CREATE TABLE builders (
    source BIGINT NOT NULL,
    id     BIGINT NOT NULL,
    name   TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (source, id)
);

CREATE TABLE workers (
    source BIGINT NOT NULL,
    id     BIGINT NOT NULL,
    name   TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (source, id)
);

-- The ids of commits and builds are source << 48 | epoch << 32 | Buildbot's id.
CREATE TABLE commits (
    id           BIGINT PRIMARY KEY,
    source       BIGINT NOT NULL,
    revision     TEXT NOT NULL,
    pull_request BIGINT,
    seen_at      BIGINT NOT NULL,
    detail       TEXT NOT NULL
);
CREATE INDEX commits_by_time ON commits (source, seen_at);
CREATE INDEX commits_by_revision ON commits (revision);
CREATE INDEX commits_by_pull_request ON commits (pull_request);

CREATE TABLE builds (
    id          BIGINT PRIMARY KEY,
    source      BIGINT NOT NULL,
    builder     BIGINT NOT NULL,
    epoch       BIGINT NOT NULL,
    number      BIGINT NOT NULL,
    worker      BIGINT,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT,
    -- Buildbot's result code.
    outcome     BIGINT,
    revision    TEXT,
    branch      TEXT,
    -- 0: nothing to fetch; 1: its steps and logs are wanted; 2: they have been fetched.
    inspection  BIGINT NOT NULL
);
CREATE INDEX builds_by_time ON builds (source, finished_at);
CREATE INDEX builds_by_number ON builds (source, builder, epoch, number);
CREATE INDEX builds_to_inspect ON builds (id) WHERE inspection = 1;

CREATE TABLE reports (
    build  BIGINT PRIMARY KEY,
    detail TEXT NOT NULL
);

CREATE TABLE excerpts (
    build       BIGINT PRIMARY KEY,
    finished_at BIGINT NOT NULL,
    -- Deflated JSON: one list of numbered lines for each log in the build's report.
    body        BYTEA NOT NULL
);
CREATE INDEX excerpts_by_time ON excerpts (finished_at);

-- Judgements, which can be made again from the facts. Only the ids of incidents must last.

CREATE TABLE verdicts (
    build       BIGINT PRIMARY KEY,
    finished_at BIGINT NOT NULL,
    detail      TEXT NOT NULL
);
CREATE INDEX verdicts_by_time ON verdicts (finished_at, build);

CREATE TABLE incidents (
    id          BIGINT PRIMARY KEY,
    source      BIGINT NOT NULL,
    cause       TEXT NOT NULL,
    opened_at   BIGINT NOT NULL,
    resolved_at BIGINT,
    merged_into BIGINT,
    detail      TEXT NOT NULL
);
CREATE INDEX incidents_by_time ON incidents (opened_at, id);

CREATE TABLE daily_totals (
    source       BIGINT NOT NULL,
    day          BIGINT NOT NULL,
    builder      BIGINT NOT NULL,
    builds       BIGINT NOT NULL,
    infra        BIGINT NOT NULL,
    undecided    BIGINT NOT NULL,
    by_commit    BIGINT NOT NULL,
    flaky        BIGINT NOT NULL,
    broken_secs  BIGINT NOT NULL,
    watched_secs BIGINT NOT NULL,
    passing_secs BIGINT NOT NULL,
    PRIMARY KEY (source, day, builder)
);

-- What people said.

CREATE TABLE corrections (
    build       BIGINT PRIMARY KEY,
    finished_at BIGINT NOT NULL,
    cause       TEXT NOT NULL,
    note        TEXT NOT NULL,
    -- The notes_version that it came with.
    version     BIGINT NOT NULL
);

CREATE TABLE claims (
    incident BIGINT PRIMARY KEY,
    name     TEXT NOT NULL,
    note     TEXT NOT NULL,
    made_at  BIGINT NOT NULL
);

CREATE TABLE silences (
    -- JSON: an incident, or a builder of a source.
    subject  TEXT PRIMARY KEY,
    ends_at  BIGINT NOT NULL
);

-- Alerts. A webhook appears by its name alone: URLs and secrets are never stored.

CREATE TABLE alert_records (
    webhook TEXT NOT NULL,
    -- JSON: what the record is about, such as an incident or a source.
    topic   TEXT NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (webhook, topic)
);

CREATE TABLE outbox (
    id         BIGINT PRIMARY KEY,
    webhook    TEXT NOT NULL,
    state      TEXT NOT NULL,
    attempts   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- The last attempt, and the earliest time for the next.
    tried_at   BIGINT,
    due_at     BIGINT NOT NULL,
    error      TEXT,
    message    TEXT NOT NULL
);
CREATE INDEX outbox_by_webhook ON outbox (webhook, state, id);
