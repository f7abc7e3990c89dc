-- Times are milliseconds since 1970. A record is JSON; the columns beside it serve lookups.

CREATE TABLE controller (
    epoch INTEGER NOT NULL
) STRICT;
INSERT INTO controller VALUES (0);

-- Rows are never deleted, so the highest number is the last one issued.
CREATE TABLE jobs (
    number      INTEGER NOT NULL,
    array_index INTEGER NOT NULL, -- -1 for a job that is no member of an array
    uid         INTEGER NOT NULL,
    request_key TEXT,
    live        INTEGER NOT NULL,
    record      TEXT    NOT NULL,
    PRIMARY KEY (number, array_index)
) STRICT;
CREATE INDEX live_jobs ON jobs (number, array_index) WHERE live;
CREATE UNIQUE INDEX request_keys ON jobs (uid, request_key) WHERE request_key IS NOT NULL;

-- AUTOINCREMENT keeps a sequence number from being used again after old events are dropped.
CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    at       INTEGER NOT NULL,
    job      INTEGER,
    record   TEXT    NOT NULL
) STRICT;
CREATE INDEX job_events ON events (job) WHERE job IS NOT NULL;

CREATE TABLE nodes (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;

-- Commands, environments and scripts. Users share none, so none can learn what another stored.
CREATE TABLE blobs (
    uid       INTEGER NOT NULL,
    hash      TEXT    NOT NULL,
    last_used INTEGER NOT NULL,
    data      BLOB    NOT NULL,
    PRIMARY KEY (uid, hash)
) STRICT;

CREATE TABLE blob_bytes (
    uid   INTEGER PRIMARY KEY,
    bytes INTEGER NOT NULL
) STRICT;

CREATE TRIGGER blob_added AFTER INSERT ON blobs BEGIN
    INSERT INTO blob_bytes VALUES (new.uid, length(new.data))
    ON CONFLICT (uid) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER blob_dropped AFTER DELETE ON blobs BEGIN
    UPDATE blob_bytes SET bytes = bytes - length(old.data) WHERE uid = old.uid;
END;

-- Spans run from began up to ended. One that is open has ended = 2^62.
-- A job is its number and its array_index, which is -1 unless it is a member of an array.

-- What each attempt held of each GPU. Most holds are short, and those are found by their end alone.
CREATE TABLE holds (
    job         INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    gpu         TEXT    NOT NULL,
    began       INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    long        INTEGER NOT NULL, -- open, or over a day
    share       REAL    NOT NULL,
    kind        TEXT    NOT NULL,
    user        TEXT    NOT NULL,
    account     TEXT    NOT NULL,
    queue       TEXT    NOT NULL,
    PRIMARY KEY (job, array_index, attempt, gpu)
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_end ON holds (long, ended, began);

-- What a GPU counts as while it has no tenant: idle, planned or down.
CREATE TABLE standings (
    gpu      TEXT    NOT NULL,
    node     TEXT    NOT NULL,
    position INTEGER NOT NULL,
    model    TEXT    NOT NULL,
    arch     TEXT    NOT NULL,
    standing TEXT    NOT NULL,
    began    INTEGER NOT NULL,
    ended    INTEGER NOT NULL,
    long     INTEGER NOT NULL
) STRICT;
CREATE INDEX standings_by_end ON standings (long, ended);
CREATE INDEX open_standings ON standings (node) WHERE ended = 4611686018427387904;

-- Each attempt's totals on each GPU, and with gpu = '' on its host. Durations are in nanoseconds.
CREATE TABLE totals (
    job          INTEGER NOT NULL,
    array_index  INTEGER NOT NULL,
    attempt      INTEGER NOT NULL,
    gpu          TEXT    NOT NULL,
    sm_busy      INTEGER NOT NULL,
    sm_known     INTEGER NOT NULL,
    memory_busy  INTEGER NOT NULL,
    memory_known INTEGER NOT NULL,
    peak         INTEGER,
    energy       REAL,
    estimated    INTEGER NOT NULL,
    missing      TEXT    NOT NULL,
    cpu          INTEGER,
    PRIMARY KEY (job, array_index, attempt, gpu)
) STRICT, WITHOUT ROWID;

-- Readings by the minute, and once they are old by the hour. Job 0 is the card itself.
CREATE TABLE history (
    bucket      INTEGER NOT NULL,
    gpu         TEXT    NOT NULL,
    job         INTEGER NOT NULL,
    array_index INTEGER NOT NULL,
    attempt     INTEGER NOT NULL,
    began       INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    sm_busy     INTEGER NOT NULL,
    sm_known    INTEGER NOT NULL,
    busy        REAL    NOT NULL,
    sampled     REAL    NOT NULL,
    energy      REAL,
    peak        INTEGER,
    metered     REAL    NOT NULL, -- the seconds that energy covers, since a row can have gaps
    PRIMARY KEY (bucket, gpu, job, array_index, attempt)
) STRICT, WITHOUT ROWID;
CREATE INDEX history_by_job ON history (job, array_index) WHERE job > 0;

-- The last reading that was stored from each node's spool, so that none counts twice.
CREATE TABLE spools (
    id   TEXT PRIMARY KEY,
    last INTEGER NOT NULL
) STRICT;

-- Sums over the days, and the recent hours, that are past. Any row may be dropped; it is worked out again.
CREATE TABLE sums (
    ended   INTEGER NOT NULL,
    began   INTEGER NOT NULL,
    names   BLOB    NOT NULL,
    entries BLOB    NOT NULL,
    uses    BLOB    NOT NULL,
    PRIMARY KEY (ended, began)
) STRICT;

-- The views are a promise to users: columns are only ever added. Their times are seconds since 1970.

CREATE VIEW job_list AS
SELECT record ->> 'id' AS job, record ->> '$.request.name' AS name, record ->> '$.owner.name' AS user, uid,
       record ->> '$.request.account' AS account, record ->> '$.request.queue' AS queue, record ->> 'state' AS state,
       record ->> '$.reason.code' AS reason, record ->> '$.attempts[#-1].exit.code' AS exit_code,
       unixepoch(record ->> 'submitted_at') AS submitted_at, unixepoch(record ->> '$.attempts[#-1].started_at') AS started_at,
       unixepoch(record ->> 'ended_at') AS ended_at
FROM jobs;

CREATE VIEW device_usage AS
SELECT job || iif(array_index < 0, '', '[' || array_index || ']') AS job,
       attempt, gpu AS gpu_uuid, kind, share, user, nullif(account, '') AS account, queue,
       began / 1000.0 AS began_at, nullif(ended, 1 << 62) / 1000.0 AS ended_at,
       share * (nullif(ended, 1 << 62) - began) / 1000.0 AS gpu_s,
       100.0 * sm_busy / nullif(sm_known, 0) AS sm_util_pct, 100.0 * memory_busy / nullif(memory_known, 0) AS mem_util_pct,
       peak AS peak_memory_bytes, energy AS energy_j, estimated AS energy_estimated
FROM holds LEFT JOIN totals USING (job, array_index, attempt, gpu);

CREATE VIEW usage_history AS
SELECT gpu AS gpu_uuid, nullif(job, 0) || iif(array_index < 0, '', '[' || array_index || ']') AS job, nullif(attempt, 0) AS attempt,
       began / 1000.0 AS began_at, ended / 1000.0 AS ended_at,
       100.0 * sm_busy / nullif(sm_known, 0) AS sm_util_pct, peak AS peak_memory_bytes, energy AS energy_j
FROM history;

-- Lists of jobs leave out the members of arrays, which can be most of the rows.
CREATE INDEX listed_jobs ON jobs (number) WHERE array_index < 0;

-- One row: the policy's overrides, the set-asides and their counters.
CREATE TABLE site (
    record TEXT NOT NULL
) STRICT;
INSERT INTO site VALUES ('{}');

-- GPU-seconds for fair share, as they stood at a time. They fade from then.
CREATE TABLE uses (
    user    TEXT    NOT NULL,
    account TEXT    NOT NULL,
    amount  REAL    NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (user, account)
) STRICT, WITHOUT ROWID;

-- Changes to the order, for as long as events are kept.
CREATE TABLE changes (
    id     INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    uid    INTEGER NOT NULL,
    record TEXT    NOT NULL
) STRICT;
CREATE INDEX changes_by_user ON changes (uid);
