
-- A deleted room's row stays, with `archived = 2`, as the record of that. There are none until the upgrade is finished.
ALTER TABLE roomlog_rooms ADD COLUMN deleted_at BIGINT;
ALTER TABLE roomlog_rooms ADD COLUMN deleted_by TEXT;
ALTER TABLE roomlog_rooms ADD COLUMN deletion_id TEXT;
-- Null until its rows and their bytes are gone.
ALTER TABLE roomlog_rooms ADD COLUMN purged BIGINT;
