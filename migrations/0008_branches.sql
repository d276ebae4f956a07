-- Why a build ran. 0: scheduled; 1: forced; 2: forced, of a commit that was known on its branch; 3: a pull request or a patch.
ALTER TABLE builds ADD COLUMN purpose BIGINT NOT NULL DEFAULT 0;

-- Earlier versions did not store that. A scheduler asks for a commit that the master has seen, so any other was typed in.
UPDATE builds SET purpose = 1
    WHERE revision IS NOT NULL
    AND started_at >= (SELECT MIN(seen_at) FROM commits WHERE commits.source = builds.source)
    AND NOT EXISTS (SELECT 1 FROM commits WHERE commits.revision = builds.revision);

-- Nor did they store the branch of a build that had no revision, such as a forced build of someone's own branch. Where most
-- of a builder's builds do have one, such a build cannot be shown to be of a watched branch. If its machine failed it, it
-- may just not have got as far as a revision, and it counts for the builder's usual branch.
UPDATE builds
    SET purpose = CASE
        WHEN EXISTS (SELECT 1 FROM verdicts WHERE build = builds.id AND detail LIKE '{"cause":"infra"%') THEN 1
        ELSE 3
    END
    WHERE revision IS NULL AND finished_at IS NOT NULL
    AND (source, builder) IN (
        SELECT source, builder FROM builds GROUP BY source, builder HAVING 2 * COUNT(revision) > COUNT(*)
    );

CREATE TABLE totals_by_branch (
    source       BIGINT NOT NULL,
    day          BIGINT NOT NULL,
    builder      BIGINT NOT NULL,
    -- Empty for all watched branches together. A builder that builds only the main branch has no other row.
    branch       TEXT NOT NULL,
    builds       BIGINT NOT NULL,
    infra        BIGINT NOT NULL,
    undecided    BIGINT NOT NULL,
    by_commit    BIGINT NOT NULL,
    flaky        BIGINT NOT NULL,
    broken_secs  BIGINT NOT NULL,
    watched_secs BIGINT NOT NULL,
    passing_secs BIGINT NOT NULL,
    -- The parts of broken_secs by cause. The rest is undecided.
    infra_secs   BIGINT NOT NULL,
    commit_secs  BIGINT NOT NULL,
    flaky_secs   BIGINT NOT NULL,
    PRIMARY KEY (source, day, builder, branch)
);
INSERT INTO totals_by_branch
    SELECT source, day, builder, '', builds, infra, undecided, by_commit, flaky, broken_secs, watched_secs, passing_secs,
        infra_secs, commit_secs, flaky_secs
    FROM daily_totals;
DROP TABLE daily_totals;
ALTER TABLE totals_by_branch RENAME TO daily_totals;

-- More forms of credentials are known, so stored text is masked again.
UPDATE instance SET masked = 0;

-- For an incident's silence, the builders and workers that the incident had when it was set. Null covers any.
ALTER TABLE silences ADD COLUMN extent TEXT;

-- The builds that fleetwatch has asked a master for, or is about to.
CREATE TABLE rebuilds (
    id      BIGINT NOT NULL PRIMARY KEY,
    source  BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    detail  TEXT NOT NULL
);
