-- 0 until the credentials in text that was stored by earlier versions have been masked.
ALTER TABLE instance ADD COLUMN masked BIGINT NOT NULL DEFAULT 0;

CREATE TABLE sessions (
    -- A signature of the cookie, from which the cookie cannot be made.
    id      TEXT PRIMARY KEY,
    ends_at BIGINT NOT NULL
);
