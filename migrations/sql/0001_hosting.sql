-- The latest things that happened to each room on its hosts. They are not history: nothing is derived from them.
CREATE TABLE roomlog_diagnostics (
    part   BIGINT NOT NULL,
    room   BIGINT NOT NULL,
    time   BIGINT NOT NULL,
    nth    BIGINT NOT NULL, -- orders those of one instant
    host   TEXT   NOT NULL,
    event  TEXT   NOT NULL,
    reason TEXT   NOT NULL,
    PRIMARY KEY (part, room, time, nth)
) {sqlite: WITHOUT ROWID};
