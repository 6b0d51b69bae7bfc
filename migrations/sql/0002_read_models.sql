
-- What each row of a room was at the start of a stretch of its lineage, if the stretch changed it. A checkout goes back
-- by these, and not by the room's whole history.
CREATE TABLE roomlog_undo (
    part  BIGINT NOT NULL,
    build BIGINT NOT NULL,
    room  BIGINT NOT NULL,
    start BIGINT NOT NULL, -- the events before the stretch
    key   {key}  NOT NULL,
    data  TEXT   NOT NULL, -- empty if there was no such row
    PRIMARY KEY (part, build, room, start, key)
) {sqlite: WITHOUT ROWID};

-- The stretches from this count on are whole.
ALTER TABLE roomlog_checkpoints ADD COLUMN undo_from BIGINT NOT NULL DEFAULT 0;
-- Identifies the checkpoint that they lead up to. Version 1 moves a checkpoint and leaves this as it was.
ALTER TABLE roomlog_checkpoints ADD COLUMN undo_mark BIGINT NOT NULL DEFAULT 0;

-- The rest is for read models across rooms. Each room's rows give parts, and one combiner at a time takes them from
-- this queue.
CREATE TABLE roomlog_part_changes (
    part    BIGINT NOT NULL,
    build   BIGINT NOT NULL,
    serial  BIGINT NOT NULL, -- rises within a partition, and is about the time
    size    BIGINT NOT NULL, -- the number of changes
    changes TEXT   NOT NULL, -- JSON
    PRIMARY KEY (part, build, serial)
) {sqlite: WITHOUT ROWID};
-- The condition always holds. It keeps the planner from using the index for a statement that does not name it.
CREATE INDEX roomlog_part_changes_by_age ON roomlog_part_changes (build, serial) WHERE size > 0;

-- The parts that the combiner has taken. Like all else of its own, they are in partition 0.
CREATE TABLE roomlog_parts (
    part  BIGINT NOT NULL,
    build BIGINT NOT NULL,
    room  BIGINT NOT NULL,
    key   {key}  NOT NULL, -- of the room's row
    nth   BIGINT NOT NULL,
    place {blob} NOT NULL, -- the key of a total, or the row's place in a fold's order
    data  TEXT   NOT NULL,
    PRIMARY KEY (part, build, room, key, nth)
) {sqlite: WITHOUT ROWID};
-- So does this one.
CREATE INDEX roomlog_parts_by_place ON roomlog_parts (build, place) WHERE nth >= 0;

-- Its row is the combiner's lock.
CREATE TABLE roomlog_combiners (
    part        BIGINT NOT NULL,
    build       BIGINT NOT NULL,
    revision    BIGINT NOT NULL,
    folds       BIGINT NOT NULL, -- how many have been committed
    phase       TEXT   NOT NULL, -- settled, gathering, folding or failed
    refold_from {blob} NOT NULL, -- unless settled: the first place that has changed since the last fold
    failure     TEXT   NOT NULL, -- if failed: JSON of the row and the cause
    PRIMARY KEY (part, build)
) {sqlite: WITHOUT ROWID};

-- What each stretch of an ordered fold overwrote.
CREATE TABLE roomlog_fold_undo (
    part  BIGINT NOT NULL,
    build BIGINT NOT NULL,
    start {blob} NOT NULL, -- no place in the stretch is before this
    data  TEXT   NOT NULL, -- JSON: each key with its earlier row, or null
    PRIMARY KEY (part, build, start)
) {sqlite: WITHOUT ROWID};
