CREATE TABLE slowdowns (
    source BIGINT NOT NULL,
    -- Its place in the source's list, which is rewritten whole.
    place  BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (source, place)
);

-- The parts of broken_secs by cause. The rest is undecided, as all of it is until history has been judged again.
ALTER TABLE daily_totals ADD COLUMN infra_secs BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_totals ADD COLUMN commit_secs BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_totals ADD COLUMN flaky_secs BIGINT NOT NULL DEFAULT 0;

-- When the build ended, if its verdict is a flake.
ALTER TABLE test_failures ADD COLUMN flaked_at BIGINT;
CREATE INDEX test_failures_flaked ON test_failures (flaked_at) WHERE flaked_at IS NOT NULL;

CREATE INDEX timeline_claims ON timeline (made_at) WHERE action = '"claimed"';

-- The ids that each of a source's latest batches changed, for replicas.
CREATE TABLE journal (
    source     BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    detail     TEXT NOT NULL,
    PRIMARY KEY (source, generation)
);
