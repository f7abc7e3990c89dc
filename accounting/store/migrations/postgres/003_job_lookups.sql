CREATE TABLE aliases (
    alias       bigint PRIMARY KEY,
    number      bigint NOT NULL,
    array_index bigint NOT NULL
);

CREATE TABLE job_ends (
    long        boolean NOT NULL,
    ended       bigint  NOT NULL,
    number      bigint  NOT NULL,
    array_index bigint  NOT NULL,
    submitted   bigint  NOT NULL,
    uid         bigint  NOT NULL,
    PRIMARY KEY (long, ended, number, array_index)
);

INSERT INTO job_ends
SELECT ended - submitted > 86400, ended, number, array_index, submitted, uid
FROM (SELECT number, array_index, uid, coalesce(unixepoch(record::json ->> 'ended_at'), 0) AS ended,
             coalesce(unixepoch(record::json ->> 'submitted_at'), 0) AS submitted FROM jobs WHERE NOT live OFFSET 0) AS parsed;
