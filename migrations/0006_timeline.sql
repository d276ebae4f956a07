-- What was concluded, sent and said about each incident. Rows are only ever added.
CREATE TABLE timeline (
    id       BIGINT PRIMARY KEY,
    incident BIGINT NOT NULL,
    made_at  BIGINT NOT NULL,
    -- Empty for fleetwatch itself, and for a script that gave none.
    name     TEXT NOT NULL,
    note     TEXT NOT NULL,
    -- JSON.
    action   TEXT NOT NULL
);
CREATE INDEX timeline_by_incident ON timeline (incident);
INSERT INTO timeline (id, incident, made_at, name, note, action)
    SELECT ROW_NUMBER() OVER (ORDER BY incident), incident, made_at, name, note, '"claimed"' FROM claims;

CREATE TABLE incident_issues (
    incident BIGINT PRIMARY KEY,
    -- What a later incident must share with this one to be the same trouble again. Empty if nothing can.
    likeness TEXT NOT NULL,
    url      TEXT NOT NULL
);
