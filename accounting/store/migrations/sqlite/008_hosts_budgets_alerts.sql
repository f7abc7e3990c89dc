-- What each attempt held of each node, beside its GPUs. The columns are as in holds.
CREATE TABLE host_holds (
    job         INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    node        TEXT    NOT NULL,
    began       INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    long        INTEGER NOT NULL,
    cpus        REAL    NOT NULL,
    licenses    TEXT    NOT NULL, -- as --license takes them
    user        TEXT    NOT NULL,
    account     TEXT    NOT NULL,
    queue       TEXT    NOT NULL,
    PRIMARY KEY (job, array_index, attempt, node)
) STRICT, WITHOUT ROWID;

INSERT INTO host_holds
SELECT number, array_index, attempt, node, began, max(ended, began), ended - began > 86400000, cpus, '', user, account, queue
FROM (SELECT number, array_index, attempt.value ->> 'number' AS attempt, part.value ->> 'node' AS node, (part.value ->> 'cpus') / 1000.0 AS cpus,
             CAST(round(unixepoch(attempt.value ->> 'assigned_at', 'subsec') * 1000) AS INTEGER) AS began,
             coalesce(CAST(round(unixepoch(attempt.value ->> '$.exit.at', 'subsec') * 1000) AS INTEGER), 4611686018427387904) AS ended,
             coalesce(record ->> '$.owner.name', '') AS user, coalesce(record ->> '$.request.account', '') AS account,
             coalesce(record ->> '$.request.queue', '') AS queue
      FROM jobs, json_each(record, '$.attempts') AS attempt, json_each(attempt.value, '$.parts') AS part);

CREATE INDEX host_holds_by_end ON host_holds (long, ended, began);

-- The CPU time that each attempt used on each node, by the hour.
CREATE TABLE cpu_history (
    bucket      INTEGER NOT NULL,
    job         INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    node        TEXT    NOT NULL,
    began       INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    seconds     REAL    NOT NULL,
    PRIMARY KEY (bucket, job, array_index, attempt, node)
) STRICT, WITHOUT ROWID;

-- Of earlier use only the totals are known. Each counts at its attempt's end, or at the start of one that still runs.
INSERT INTO cpu_history
SELECT at - at % 3600000, job, array_index, attempt, node, at, at + 1, cpu / 1e9
FROM (SELECT job, array_index, attempt, node, cpu, iif(ended = 4611686018427387904, began, max(ended - 1, began)) AS at
      FROM host_holds JOIN totals USING (job, array_index, attempt) WHERE gpu = 'host ' || node AND cpu > 0);

-- The GPU time of the attempts that have ended, for budgets. A month is its year times 12, plus its number from 0.
CREATE TABLE spending (
    user    TEXT    NOT NULL,
    account TEXT    NOT NULL,
    month   INTEGER NOT NULL,
    model   TEXT    NOT NULL,
    seconds REAL    NOT NULL,
    PRIMARY KEY (user, account, month, model)
) STRICT, WITHOUT ROWID;

-- Earlier holds are divided at the months of UTC.
WITH RECURSIVE months(began, ended) AS (
    SELECT unixepoch(min(began) / 1000, 'unixepoch', 'start of month'), unixepoch(min(began) / 1000, 'unixepoch', 'start of month', '+1 month') FROM holds
    UNION ALL SELECT ended, unixepoch(ended, 'unixepoch', '+1 month') FROM months WHERE ended < unixepoch()
), models AS MATERIALIZED (SELECT gpu, max(model) AS model FROM standings GROUP BY gpu)
INSERT INTO spending
SELECT user, account, strftime('%Y', months.began, 'unixepoch') * 12 + strftime('%m', months.began, 'unixepoch') - 1, coalesce(model, ''),
       sum(share * (min(holds.ended, months.ended * 1000) - max(holds.began, months.began * 1000))) / 1000
FROM holds LEFT JOIN models USING (gpu) JOIN months ON holds.began < months.ended * 1000 AND holds.ended > months.began * 1000
WHERE holds.ended < 4611686018427387904 GROUP BY 1, 2, 3, 4;

-- The messages that have yet to be delivered.
CREATE TABLE alerts (
    recipient TEXT    NOT NULL,
    id        INTEGER NOT NULL,
    record    TEXT    NOT NULL,
    PRIMARY KEY (recipient, id)
) STRICT, WITHOUT ROWID;

-- Their format has changed, and they are worked out again.
DELETE FROM sums;
ALTER TABLE sums RENAME COLUMN uses TO pieces;
