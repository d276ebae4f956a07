-- A silence has a reason and a start, and stays after its end, since report cards leave maintenance out.
CREATE TABLE planned_silences (
    -- The notes_version that it came with.
    id        BIGINT PRIMARY KEY,
    -- JSON: an incident, or a builder or worker of a source.
    subject   TEXT NOT NULL,
    reason    TEXT NOT NULL,
    name      TEXT NOT NULL,
    -- NULL where it is not known.
    starts_at BIGINT,
    ends_at   BIGINT NOT NULL
);
INSERT INTO planned_silences (id, subject, reason, name, ends_at)
    SELECT ROW_NUMBER() OVER (ORDER BY subject), subject, '', '', ends_at FROM silences;
DROP TABLE silences;
ALTER TABLE planned_silences RENAME TO silences;
