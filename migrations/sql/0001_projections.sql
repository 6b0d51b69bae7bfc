-- One set of rows for one version of a projection, or a subscription's progress. A dropped build's row stays, so that
-- its number is never used again.
CREATE TABLE roomlog_builds (
    build     BIGINT NOT NULL PRIMARY KEY,
    name      {key}  NOT NULL,
    version   BIGINT NOT NULL,
    state     TEXT   NOT NULL, -- building, live, standby or dropped
    successor BIGINT NOT NULL, -- 1 if it is to become the live one once it has caught up
    shape     TEXT   NOT NULL  -- JSON: its cartridge, fields and indexes, for binaries that have another version
);

CREATE TABLE roomlog_rows (
    part    BIGINT NOT NULL,
    build   BIGINT NOT NULL,
    room    BIGINT NOT NULL,
    key     {key}  NOT NULL,
    data    TEXT   NOT NULL, -- a JSON object
    index_0 {blob},          -- the indexed fields, as bytes that sort in their order
    index_1 {blob},
    index_2 {blob},
    index_3 {blob},
    PRIMARY KEY (part, build, room, key)
) {sqlite: WITHOUT ROWID};
CREATE INDEX roomlog_rows_by_0 ON roomlog_rows (build, index_0, room, key) WHERE index_0 IS NOT NULL;
CREATE INDEX roomlog_rows_by_1 ON roomlog_rows (build, index_1, room, key) WHERE index_1 IS NOT NULL;
CREATE INDEX roomlog_rows_by_2 ON roomlog_rows (build, index_2, room, key) WHERE index_2 IS NOT NULL;
CREATE INDEX roomlog_rows_by_3 ON roomlog_rows (build, index_3, room, key) WHERE index_3 IS NOT NULL;

-- How far each room's rows go.
CREATE TABLE roomlog_checkpoints (
    part     BIGINT NOT NULL,
    build    BIGINT NOT NULL,
    room     BIGINT NOT NULL,
    position BIGINT NOT NULL, -- with `hash`, `branch` and `seq`: the head that the rows were made towards
    hash     {blob} NOT NULL,
    branch   BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    done     BIGINT NOT NULL, -- records projected: of that head's lineage, or of the journal
    behind   BIGINT NOT NULL, -- records still to project to reach that head
    attempts BIGINT NOT NULL, -- failures in a row; above 0 the room is parked
    retry_at BIGINT,          -- when to look at the room even if it has not changed
    place    TEXT   NOT NULL, -- with `cause`: where and why it is parked; else empty
    cause    TEXT   NOT NULL,
    PRIMARY KEY (part, build, room)
) {sqlite: WITHOUT ROWID};
CREATE INDEX roomlog_parked ON roomlog_checkpoints (build, retry_at) WHERE retry_at IS NOT NULL;

-- How far each partition's feed has been dealt with.
CREATE TABLE roomlog_cursors (
    part  BIGINT NOT NULL,
    build BIGINT NOT NULL,
    feed  BIGINT NOT NULL,
    mark  BIGINT NOT NULL,
    PRIMARY KEY (part, build)
) {sqlite: WITHOUT ROWID};
