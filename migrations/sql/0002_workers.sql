
-- Where a worker's process is, so that its successor can tell that it is gone.
ALTER TABLE roomlog_workers ADD COLUMN process TEXT NOT NULL DEFAULT '';

-- The schema version of the binary that wrote the row. Version 1 leaves it out, and finishing the upgrade refuses that.
ALTER TABLE roomlog_feed ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_leases ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_rooms ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_snapshots ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_diagnostics ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_builds ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;
ALTER TABLE roomlog_releases ADD COLUMN writer SMALLINT NOT NULL DEFAULT 1;

-- While the room has an owner this keeps step with `epoch`, unless that owner is of version 1.
ALTER TABLE roomlog_rooms ADD COLUMN claimed BIGINT NOT NULL DEFAULT -1;
