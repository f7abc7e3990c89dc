-- The latest runs of each kind of job, from which run times are forecast. kind is a hash of the record's own.
CREATE TABLE run_times (
    kind   text COLLATE "C" PRIMARY KEY,
    record text NOT NULL
);
