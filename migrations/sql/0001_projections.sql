-- One set of rows for one version of a projection.
CREATE TABLE roomlog_builds (
    build   BIGINT NOT NULL PRIMARY KEY,
    name    {key}  NOT NULL,
    version BIGINT NOT NULL,
    UNIQUE (name, version)
);

CREATE TABLE roomlog_rows (
    part  BIGINT NOT NULL,
    build BIGINT NOT NULL,
    room  BIGINT NOT NULL,
    key   {key}  NOT NULL,
    data  TEXT   NOT NULL, -- a JSON object
    PRIMARY KEY (part, build, room, key)
) {sqlite: WITHOUT ROWID};

-- How far each room's rows go.
CREATE TABLE roomlog_checkpoints (
    part     BIGINT NOT NULL,
    build    BIGINT NOT NULL,
    room     BIGINT NOT NULL,
    position BIGINT NOT NULL, -- with `hash` and `branch`: the head that the rows were made towards
    hash     {blob} NOT NULL,
    branch   BIGINT NOT NULL,
    done     BIGINT NOT NULL, -- records projected: of that head's lineage, or of the journal
    behind   BIGINT NOT NULL, -- records still to project to reach that head
    attempts BIGINT NOT NULL, -- failures in a row; above 0 the room is parked
    retry_at BIGINT,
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
