CREATE TABLE steps (
    job         bigint  NOT NULL,
    array_index bigint  NOT NULL,
    attempt     bigint  NOT NULL,
    step        bigint  NOT NULL,
    ended       boolean NOT NULL,
    record      text    NOT NULL,
    PRIMARY KEY (job, array_index, attempt, step)
);
