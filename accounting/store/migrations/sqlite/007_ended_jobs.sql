-- What a search looks at, for each job or array that has ended. A job that is requeued keeps its row.
CREATE TABLE ended_jobs (
    number  INTEGER PRIMARY KEY,
    uid     INTEGER NOT NULL,
    ended   INTEGER NOT NULL, -- in seconds
    name    TEXT    NOT NULL,
    account TEXT    NOT NULL,
    folder  TEXT    NOT NULL,
    nodes   TEXT    NOT NULL, -- each between commas, or * for an array
    command TEXT    NOT NULL  -- the first 12 digits of its hash
) STRICT;

INSERT INTO ended_jobs
SELECT number, uid, coalesce(unixepoch(record ->> 'ended_at'), 0), coalesce(record ->> '$.request.name', ''),
       coalesce(record ->> '$.request.account', ''), coalesce(record ->> '$.files.folder', ''),
       iif(record ->> 'members' IS NOT NULL, '*',
           ',' || coalesce((SELECT group_concat(DISTINCT part.value ->> 'node') || ','
                            FROM json_each(record, '$.attempts') AS attempt, json_each(attempt.value, '$.parts') AS part), '')),
       substr(coalesce(record ->> '$.program[0]', ''), 1, 12)
FROM jobs WHERE NOT live AND array_index < 0;
