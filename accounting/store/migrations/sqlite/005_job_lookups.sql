-- The numbers that members of arrays have beside their ids. They are issued with those of jobs.
CREATE TABLE aliases (
    alias       INTEGER PRIMARY KEY,
    number      INTEGER NOT NULL,
    array_index INTEGER NOT NULL
) STRICT;

-- Each end of a job, for finding those of a period. Times are in seconds. Most jobs are short, and those are found by their end alone.
CREATE TABLE job_ends (
    long        INTEGER NOT NULL, -- over a day from its submission
    ended       INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    submitted   INTEGER NOT NULL,
    uid         INTEGER NOT NULL,
    PRIMARY KEY (long, ended, number, array_index)
) STRICT, WITHOUT ROWID;

INSERT INTO job_ends
SELECT ended - submitted > 86400, ended, number, array_index, submitted, uid
FROM (SELECT number, array_index, uid, coalesce(unixepoch(record ->> 'ended_at'), 0) AS ended,
             coalesce(unixepoch(record ->> 'submitted_at'), 0) AS submitted FROM jobs WHERE NOT live);
