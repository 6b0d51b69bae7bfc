
-- A room's shared documents. They are not history: no hash covers them, and no checkout rewinds them.
CREATE TABLE roomlog_documents (
    part    BIGINT NOT NULL,
    room    BIGINT NOT NULL,
    name    {key}  NOT NULL,
    mark    BIGINT NOT NULL, -- that of its last update
    time    BIGINT NOT NULL,
    writers TEXT   NOT NULL, -- an actor on each line
    PRIMARY KEY (part, room, name)
) {sqlite: WITHOUT ROWID};

CREATE TABLE roomlog_document_updates (
    part     BIGINT NOT NULL,
    room     BIGINT NOT NULL,
    name     {key}  NOT NULL,
    serial   BIGINT NOT NULL,
    mark     BIGINT NOT NULL, -- random: a restored database reuses serials
    previous BIGINT NOT NULL, -- the mark of the update before
    bytes    {blob} NOT NULL,
    PRIMARY KEY (part, room, name, serial)
);

-- The hosts that have any of a room's documents open, and so want to hear of changes.
CREATE TABLE roomlog_document_hosts (
    part BIGINT NOT NULL,
    room BIGINT NOT NULL,
    host {key}  NOT NULL,
    PRIMARY KEY (part, room, host)
) {sqlite: WITHOUT ROWID};

-- Of an archived room: when its documents were last written. They change without its head.
ALTER TABLE roomlog_rooms ADD COLUMN documents_written BIGINT;
