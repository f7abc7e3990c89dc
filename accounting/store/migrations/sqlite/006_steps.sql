-- The steps of each attempt. A row is replaced once, when its step ends.
CREATE TABLE steps (
    job         INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    step        INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    record      TEXT    NOT NULL,
    PRIMARY KEY (job, array_index, attempt, step)
) STRICT, WITHOUT ROWID;
