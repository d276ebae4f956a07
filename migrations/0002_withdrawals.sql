-- What a build fetched from a second repository, such as a test suite's.
ALTER TABLE builds ADD COLUMN other_revision TEXT;

ALTER TABLE incidents ADD COLUMN withdrawn BIGINT NOT NULL DEFAULT 0;

-- A build can hold several breakages, and each can be corrected.
CREATE TABLE breakage_corrections (
    build     BIGINT NOT NULL,
    -- If the build has no breakage with this signature, its main one is meant.
    signature TEXT NOT NULL,
    -- NULL once the correction has been taken back.
    cause     TEXT,
    culprit   TEXT,
    note      TEXT NOT NULL,
    -- The notes_version that it last changed with.
    version   BIGINT NOT NULL,
    PRIMARY KEY (build, signature)
);
INSERT INTO breakage_corrections (build, signature, cause, note, version)
    SELECT build, '', cause, note, version FROM corrections;
DROP TABLE corrections;
ALTER TABLE breakage_corrections RENAME TO corrections;
