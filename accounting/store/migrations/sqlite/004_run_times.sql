-- The latest runs of each kind of job, from which run times are forecast. kind is a hash of the record's own.
CREATE TABLE run_times (
    kind   TEXT PRIMARY KEY,
    record TEXT NOT NULL
) STRICT, WITHOUT ROWID;
