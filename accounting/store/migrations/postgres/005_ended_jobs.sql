CREATE TABLE ended_jobs (
    number  bigint PRIMARY KEY,
    uid     bigint NOT NULL,
    ended   bigint NOT NULL,
    name    text   NOT NULL,
    account text   NOT NULL,
    folder  text   NOT NULL,
    nodes   text   NOT NULL,
    command text   NOT NULL
);

CREATE FUNCTION instr(whole text, part text) RETURNS integer IMMUTABLE RETURN strpos(whole, part);
CREATE FUNCTION instr(whole bytea, part bytea) RETURNS integer IMMUTABLE RETURN position(part IN whole);

INSERT INTO ended_jobs
SELECT number, uid, coalesce(unixepoch(r ->> 'ended_at'), 0), coalesce(r #>> '{request,name}', ''),
       coalesce(r #>> '{request,account}', ''), coalesce(r #>> '{files,folder}', ''),
       CASE WHEN r -> 'members' IS NOT NULL THEN '*'
            ELSE ',' || coalesce((SELECT string_agg(DISTINCT node #>> '{}', ',') || ','
                                  FROM jsonb_path_query(r, '$.attempts[*].parts[*].node') AS node), '') END,
       substr(coalesce(r #>> '{program,0}', ''), 1, 12)
FROM (SELECT number, uid, record::jsonb AS r FROM jobs WHERE NOT live AND array_index < 0 OFFSET 0) AS parsed;
