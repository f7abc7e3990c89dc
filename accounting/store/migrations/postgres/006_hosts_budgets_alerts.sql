CREATE TABLE host_holds (
    job         bigint  NOT NULL,
    array_index bigint  NOT NULL,
    attempt     bigint  NOT NULL,
    node        text    COLLATE "C" NOT NULL,
    began       bigint  NOT NULL,
    ended       bigint  NOT NULL,
    long        boolean NOT NULL,
    cpus        float8  NOT NULL,
    licenses    text    NOT NULL,
    "user"      text    NOT NULL,
    account     text    NOT NULL,
    queue       text    NOT NULL,
    PRIMARY KEY (job, array_index, attempt, node)
);

INSERT INTO host_holds
SELECT number, array_index, attempt, node, began, greatest(ended, began), ended - began > 86400000, cpus, '', "user", account, queue
FROM (SELECT number, array_index, (attempt ->> 'number')::bigint AS attempt, part ->> 'node' AS node, (part ->> 'cpus')::float8 / 1000 AS cpus,
             (extract(epoch FROM (attempt ->> 'assigned_at')::timestamptz) * 1000)::bigint AS began,
             coalesce((extract(epoch FROM (attempt #>> '{exit,at}')::timestamptz) * 1000)::bigint, 4611686018427387904) AS ended,
             coalesce(r #>> '{owner,name}', '') AS "user", coalesce(r #>> '{request,account}', '') AS account, coalesce(r #>> '{request,queue}', '') AS queue
      FROM (SELECT number, array_index, record::jsonb AS r FROM jobs OFFSET 0) AS parsed,
           jsonb_path_query(r, '$.attempts[*]') AS attempt, jsonb_path_query(attempt, '$.parts[*]') AS part) AS parts;

CREATE INDEX host_holds_by_end ON host_holds (long, ended, began);

CREATE TABLE cpu_history (
    bucket      bigint NOT NULL,
    job         bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt     bigint NOT NULL,
    node        text   COLLATE "C" NOT NULL,
    began       bigint NOT NULL,
    ended       bigint NOT NULL,
    seconds     float8 NOT NULL,
    PRIMARY KEY (bucket, job, array_index, attempt, node)
);

INSERT INTO cpu_history
SELECT at - at % 3600000, job, array_index, attempt, node, at, at + 1, cpu / 1e9
FROM (SELECT job, array_index, attempt, node, cpu, CASE WHEN ended = 4611686018427387904 THEN began ELSE greatest(ended - 1, began) END AS at
      FROM host_holds JOIN totals USING (job, array_index, attempt) WHERE gpu = 'host ' || node AND cpu > 0) AS used;

CREATE TABLE spending (
    "user"  text   COLLATE "C" NOT NULL,
    account text   COLLATE "C" NOT NULL,
    month   bigint NOT NULL,
    model   text   COLLATE "C" NOT NULL,
    seconds float8 NOT NULL,
    PRIMARY KEY ("user", account, month, model)
);

WITH months AS (
    SELECT (extract(year FROM first) * 12 + extract(month FROM first) - 1)::bigint AS number,
           (extract(epoch FROM first) * 1000)::bigint AS began, (extract(epoch FROM first + interval '1 month') * 1000)::bigint AS ended
    FROM generate_series(date_trunc('month', to_timestamp((SELECT min(began) FROM holds) / 1000) AT TIME ZONE 'UTC'), now() AT TIME ZONE 'UTC', interval '1 month') AS first
), models AS (SELECT gpu, max(model) AS model FROM standings GROUP BY gpu)
INSERT INTO spending
SELECT "user", account, number, coalesce(model, ''), sum(share * (least(holds.ended, months.ended) - greatest(holds.began, months.began))) / 1000
FROM holds LEFT JOIN models USING (gpu) JOIN months ON holds.began < months.ended AND holds.ended > months.began
WHERE holds.ended < 4611686018427387904 GROUP BY 1, 2, 3, 4;

CREATE TABLE alerts (
    recipient text   COLLATE "C" NOT NULL,
    id        bigint NOT NULL,
    record    text   NOT NULL,
    PRIMARY KEY (recipient, id)
);

DELETE FROM sums;
ALTER TABLE sums RENAME COLUMN uses TO pieces;
