-- Written with each verdict, so it fills when history is judged again.
CREATE TABLE test_failures (
    test  TEXT NOT NULL,
    build BIGINT NOT NULL,
    PRIMARY KEY (test, build)
);
CREATE INDEX test_failures_by_build ON test_failures (build);

CREATE TABLE test_issues (
    test TEXT PRIMARY KEY,
    url  TEXT NOT NULL
);
